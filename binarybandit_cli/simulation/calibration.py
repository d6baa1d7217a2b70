"""Boundaries from a spending function: exact if the schedule allows, and otherwise by simulation.

A design's allocations do not depend on its stops. So trials at each common rate are played to the
end once, and each boundary in turn is then put as low as keeps the share of trials that have
rejected within the spending function, at every rate.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from math import ceil, floor
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..arrays import Floats, Ints
from ..design import PHASED
from ..errors import InputError, TooLargeError
from ..evidence.decisions import z_in
from ..inference.boundaries import allowances, with_boundaries
from ..runtime.progress import Progress, shares_of
from ..runtime.workers import Workers
from .runs import MAX_RUNS, Game

RATES = 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99
REJECTIONS = 500  # that alpha allows at each rate, which sets the number of runs
FIRST_SEED = 2**64  # above any that a user can give
STEP = 1000  # boundaries have three decimals


class Extremes(NamedTuple):
    """At one rate: the runs with the largest statistics, falling, in a row for each look."""

    z: Floats
    runs: Ints

    def merged(self, other: "Extremes") -> "Extremes":
        z, runs = np.hstack([self.z, other.z]), np.hstack([self.runs, other.runs])
        order = np.argsort(-z, kind="stable")[:, : REJECTIONS + 1]
        return Extremes(np.take_along_axis(z, order, 1), np.take_along_axis(runs, order, 1))


def _recorded(game: Game, workers: Workers, runs: range, progress: Progress) -> Extremes:
    rows = []
    for rounds, position in game.stretches(runs):
        if rounds.stop in game.looks:
            rows.append(z_in(position.seen))
        workers.check()
        progress(rounds.stop / game.world.horizon)
    z = np.array([*rows, z_in(position.complete)])
    return Extremes(z if game.design.stopping.one_sided else abs(z), np.tile(runs, (len(z), 1)))


def simulated_boundaries(game: Game, workers: Workers, progress: Progress) -> list[float]:
    stopping = game.design.stopping
    if (runs := ceil(REJECTIONS / stopping.alpha)) > MAX_RUNS:
        raise InputError(
            f"This trial is too large for exact boundaries, and --alpha {stopping.alpha:g} is too "
            "small for simulated ones. Give them with --efficacy."
        )
    rows, by_rate = len(game.looks) + 1, []
    for at, stage in enumerate(shares_of(progress, [1] * len(RATES))):
        null = replace(game, means=(RATES[at], RATES[at]), seed=FIRST_SEED + at)
        batches = null.in_batches(partial(_recorded, null, workers), runs, workers, stage)
        none = Extremes(np.empty((rows, 0)), np.empty((rows, 0), int))
        by_rate.append(reduce(Extremes.merged, batches, none))

    boundaries, rejected = [], [np.empty(0, int)] * len(RATES)
    for at, allowance in enumerate(allowances(stopping, game.world.horizon)):
        allowed, kept = floor(allowance * runs), 0.0
        for (z, numbers), gone in zip(by_rate, rejected, strict=True):
            kept = max(kept, z[at, ~np.isin(numbers[at], gone)][allowed - len(gone)])
        if not allowed:  # the runs cannot measure so small a chance
            kept = max(kept, -ndtri(allowance / (1 if stopping.one_sided else 2)))
        boundaries.append(boundary := float(np.floor(kept * STEP + 1e-6) + 1) / STEP)
        rejected = [
            np.union1d(gone, numbers[at, z[at] >= boundary])
            for (z, numbers), gone in zip(by_rate, rejected, strict=True)
        ]
    return boundaries


def calibrated(game: Game, workers: Workers, progress: Progress) -> Game:
    """With any boundaries that its design still needs."""
    design = game.design
    if not design.stopping.needs_boundaries:
        return game
    if design.scoring.kind != PHASED:
        with suppress(TooLargeError):
            return replace(game, design=with_boundaries(design, workers, progress))
    found = replace(design.stopping, efficacy=tuple(simulated_boundaries(game, workers, progress)))
    return replace(game, design=design.but(stopping=found), exact=False)
