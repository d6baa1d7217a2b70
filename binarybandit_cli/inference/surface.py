"""The chance of a set of states as a function of both success rates, and its extremes.

It is a polynomial, kept as its Bernstein coefficients of degree T in each rate: the set's chance
given how many of the T subjects would succeed on D, and how many on C.
"""

from collections.abc import Callable, Iterable
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Floats, Ints
from ..forward.layer import Block
from ..model import Requirement
from ..runtime.workers import Workers
from .tests import log_factorials

PEAKS, ZOOMS = 12, 9

Region = Callable[[Floats, Floats], tuple[Floats, Floats]]  # from the unit square to θC and θD


class Extreme(NamedTuple):
    chance: float
    c: float
    d: float


def binomials(n: int, s: Ints, rates: Floats) -> Floats:
    """By rate and s."""
    f, rate = log_factorials(n), rates[:, None]
    won, lost = np.log(np.maximum([rate, 1 - rate], 1e-300))
    return _exp(f[n] - f[s] - f[n - s] + s * won + (n - s) * lost)


def _exp(logs: Floats) -> Floats:
    return np.asarray(np.exp(np.maximum(logs, -200)) * (logs > -200))  # denormals would be slow


def _drawn(n: int, s: Ints, horizon: int) -> Floats:
    """By s and total: the chance of s successes in n subjects, given the total among all."""
    f, total = log_factorials(horizon), np.arange(horizon + 1)
    rest = np.pad(
        f[horizon - n] - f[: horizon - n + 1] - f[horizon - n :: -1], n, constant_values=-1e9
    )
    own = f[n] - f[s] - f[n - s]
    return _exp(
        own[:, None] + rest[total - s[:, None] + n] - (f[horizon] - f[total] - f[horizon - total])
    )


def _bunched(share: Floats) -> Floats:
    """Even shares crowd towards 0 and 1, where laws change fastest."""
    return np.asarray(np.sin(share * np.pi / 2) ** 2)


def d_no_better(u: Floats, v: Floats) -> tuple[Floats, Floats]:
    return _bunched(u), _bunched(u * v)


def d_better(requirement: Requirement) -> Region:
    """Where the power is required."""
    (low, high), difference = requirement.rates, requirement.difference

    def region(u: Floats, v: Floats) -> tuple[Floats, Floats]:
        c = low + (high - low) * _bunched(u)
        return c, c + difference + (1 - c - difference) * _bunched(v)

    return region


class Surface:
    def __init__(self, horizon: int) -> None:
        """Of the empty set."""
        self.horizon, self.coefficients = horizon, np.zeros((horizon + 1, horizon + 1))

    def add(self, blocks: Iterable[Block], workers: Workers) -> None:
        """The states whose reach is in these blocks."""

        def raised(x: Block) -> Any:
            by_d, by_c = _drawn(x.nD, x.sD, self.horizon), _drawn(x.nC, x.sC, self.horizon)
            return np.linalg.multi_dot([by_d.T, x.mass, by_c])

        self.coefficients += sum(workers.map(raised, [x for x in blocks if x.mass.any()]))

    def at(self, c: Floats, d: Floats) -> Floats:
        """The rates broadcast. Each of C's costs a product with all the coefficients."""
        total = np.arange(self.horizon + 1)
        by_c, by_d = (binomials(self.horizon, total, x.ravel()) for x in (c, d))
        given_c = (by_c @ self.coefficients.T).reshape(*c.shape, -1)
        return np.asarray(np.vecdot(given_c, by_d.reshape(*d.shape, -1)))

    def extremes(self, region: Region, sign: int) -> list[Extreme]:
        """The highest peaks or, with a sign of -1, the lowest troughs, with the furthest first.

        The grid has about three points to a standard error, and each peak is followed to its top.
        """
        places, spacing = np.linspace(0, 1, 16 + int(8 * sqrt(self.horizon)), retstep=True)
        rows = [self.at(*region(u, places)) for u in places[:, None]]
        heights = sign * np.broadcast_to(rows, (len(places), len(places)))
        around = sliding_window_view(np.pad(heights, 1, constant_values=-np.inf), (3, 3))
        peaks = np.argwhere(heights >= around.max(axis=(2, 3)))
        # A region may be a line, and many places then stand for the same rates.
        peaks = peaks[np.unique(np.round(region(*places[peaks.T]), 12), True, axis=1)[1]]
        points = places[peaks[np.argsort(-heights[*peaks.T], kind="stable")[:PEAKS]]]
        steps = np.reshape(np.meshgrid(*[np.arange(-3, 4)] * 2), (2, -1)).T
        for zoom in range(1, ZOOMS):
            near = np.clip(points[:, None] + steps * spacing / 3**zoom, 0, 1)
            best = (sign * self.at(*region(near[..., 0], near[..., 1]))).argmax(axis=1)
            points = near[np.arange(len(points)), best]
        c, d = region(*points.T)
        found = np.stack([self.at(c, d), c, d], axis=1).tolist()
        return sorted((Extreme(*x) for x in found), reverse=sign > 0)
