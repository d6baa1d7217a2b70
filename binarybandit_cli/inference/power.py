"""Hold a design's test against a required power, and against its level wherever D is no better."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..design import Design
from ..evidence.decisions import Decision, decide, z_of
from ..forward.layer import Block
from ..model import Requirement
from ..runtime.progress import Progress, between
from ..runtime.workers import Workers
from .boundaries import allowances, with_boundaries
from .space import Space, Stages
from .surface import Extreme, Surface, d_better, d_no_better
from .tests import P_SLACK


class Assessment(NamedTuple):
    design: Design  # with its boundaries
    troughs: list[Extreme]  # of the power, the lowest first
    peaks: list[list[Extreme]]  # of the type I error so far, by analysis, the highest first

    @property
    def power(self) -> float:
        return self.troughs[0].chance

    @property
    def weakest(self) -> tuple[float, float]:
        return self.troughs[0][1:]

    @property
    def type_one_error(self) -> float:
        return self.peaks[-1][0].chance

    @property
    def excesses(self) -> list[tuple[int, Extreme]]:
        """The peaks that are over their allowance, each with the number of its analysis."""
        limits = allowances(self.design.stopping, self.design.problem.horizon)
        peaks = ((at, x) for at, found in enumerate(self.peaks) for x in found)
        return [(at, x) for at, x in peaks if x.chance > limits[at] * P_SLACK**2]


def _deciding(design: Design, stages: Stages, at: int, *ways: Decision) -> Iterator[Block]:
    for x, _ in list(stages.values())[at]:
        z = z_of(x.nC, x.nD, x.sC, x.sD[:, None])
        decisions = decide(design.stopping, at, z.view, z.view)
        yield x._replace(mass=x.mass * np.isin(decisions, ways))


def _alike(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return d_no_better(u, np.ones_like(u))


def assess(
    design: Design, requirement: Requirement, workers: Workers, progress: Progress
) -> Assessment:
    """Boundaries that are not yet set are made exact. Type I error ignores futility."""
    design = with_boundaries(design, workers, between(progress, 0, 0.5))
    space, horizon = Space(design, workers, between(progress, 0.5, 1)), design.problem.horizon
    errors, power, peaks = Surface(horizon), Surface(horizon), []
    one_sided, same = design.stopping.one_sided, design.stopping.futility is None
    for at in range(len(design.stopping.look) + 1):
        errors.add(_deciding(design, space.ignoring, at, Decision.C, Decision.D), workers)
        peaks.append(errors.extremes(d_no_better if one_sided else _alike, 1))
        if not (one_sided and same):
            power.add(_deciding(design, space.obeying, at, Decision.D), workers)
    troughs = (errors if one_sided and same else power).extremes(d_better(requirement), -1)
    return Assessment(design, troughs, peaks)
