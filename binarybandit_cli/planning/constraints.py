"""Limits on the chance of rejecting at some success rates, as rewards for ending in each state.

With m(x) the prior probability of a path to x, and L(x) its likelihood at some rates,

    P(reject) = E_prior[ 1{x rejects} L(x) / m(x) ]

so a multiplier on that chance is a terminal reward. See Baas and others, Annals of Operations
Research (2025).
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln

from ..arrays import Floats
from ..design import Design
from ..evidence.decisions import Decision
from ..forward.endings import Course, Ending
from ..forward.outcomes import for_reweighting
from ..inference.boundaries import allowances
from ..inference.surface import binomials
from ..model import CohortProblem, Prior, Requirement
from ..runtime.progress import unwatched
from ..runtime.workers import Workers

WAYS = Decision.D, Decision.C
POWER = -1  # in place of the number of an analysis


class Limit(NamedTuple):
    at: int  # the analysis by which type I error is limited, or POWER
    c: float
    d: float

    def is_near(self, other: "Limit") -> bool:
        return self.at == other.at and abs(self.c - other.c) + abs(self.d - other.d) < 2e-3


def first_limits(problem: CohortProblem, requirement: Requirement) -> Iterator[Limit]:
    """On the edges of the two regions, about a standard error apart.

    A design that is hardly randomised can drop C where D is far better, so it is held there too.
    """

    def spread(low: float, high: float, density: float) -> list[float]:
        a, b = np.arcsin(np.sqrt([low, high]))
        return list(np.sin(np.linspace(a, b, 1 + int(np.ceil((b - a) * density)))) ** 2)

    for at, t in enumerate([*problem.stopping.look, problem.horizon]):
        yield from (Limit(at, x, x) for x in spread(0, 1, 2 * sqrt(t))[1:-1])
    for c in spread(*requirement.rates, 2 * sqrt(problem.horizon)):
        yield Limit(POWER, c, min(c + requirement.difference, 1))
    for c in spread(*requirement.rates, 0.3 * sqrt(problem.horizon)) * (problem.randomize > 0.95):
        further = spread(min(c + requirement.difference, 1), 1, 0.8 * sqrt(problem.horizon))
        yield from (Limit(POWER, c, d) for d in further[1:])


def _predicted(prior: Prior, n: int) -> Floats:
    """The prior probability of each number of successes among n subjects."""
    s = np.arange(n + 1)
    logs = betaln(prior.a + s, prior.b + (n - s)) - betaln(*prior) - betaln(s + 1, n - s + 1)
    return np.asarray(np.exp(np.maximum(logs, -250)) / (n + 1))


class Constraints:
    """Each is that a chance, times its sign, is at least its goal times its sign."""

    def __init__(self, problem: CohortProblem, limits: Sequence[Limit]) -> None:
        assert problem.requirement
        self.problem, self.limits = problem, limits
        self.analyses = [*problem.stopping.look, problem.horizon]
        ats = np.array([x.at for x in limits])
        self.is_power, self.signs = ats == POWER, np.where(ats == POWER, 1, -1)
        goals = *allowances(problem.stopping, problem.horizon), problem.requirement.required_power
        self.goals = np.array(goals)[ats]
        by_then = np.arange(len(self.analyses))[:, None] <= ats
        self._counted = np.stack([by_then | self.is_power, by_then], 1)  # by analysis, way, limit
        rates = np.array([x[1:] for x in limits]).T
        self._laws = cache(lambda arm, n: binomials(n, np.arange(n + 1), rates[arm]))
        self._ratios = cache(lambda arm, n: self._laws(arm, n) / _predicted(problem.priors[arm], n))

    def rewards(self, multipliers: Floats, t: int, nD: int, decisions: NDArray[np.int8]) -> Floats:
        """For ending in the states of a block, by sD and sC."""
        total = np.zeros(decisions.shape)
        for way, counted in zip(WAYS, self._counted[self.analyses.index(t)], strict=True):
            if (chosen := decisions == way.value).any():
                used = np.flatnonzero(counted * multipliers)
                by_d = self._ratios(1, nD)[used].T * (self.signs * multipliers)[used]
                total += chosen * (by_d @ self._ratios(0, t - nD)[used])
        return total

    def chances(self, design: Design, workers: Workers) -> Floats:
        total, outcomes = np.zeros(len(self.limits)), for_reweighting(self.problem.horizon)
        endings = Course(design, outcomes._replace(cut=outcomes.cut * 1e10), workers).endings(
            unwatched
        )
        for counted, (_, found) in zip(self._counted, endings, strict=True):
            total += sum(map(partial(self._chances_in, counted), found))
        return total

    def _chances_in(self, counted: NDArray[np.bool_], ending: Ending) -> Floats:
        (nC, nD, sC, sD, mass), total = ending.block, np.zeros(len(self.limits))
        by_c, by_d = (
            self._laws(0, nC)[:, sC[0] : sC[-1] + 1],
            self._laws(1, nD)[:, sD[0] : sD[-1] + 1],
        )
        for way, some in zip(WAYS, counted, strict=True):
            if np.any(chosen := ending.decisions == way.value):
                total += some * np.vecdot(by_d @ (mass * chosen), by_c)
        return total * ((nC + 1) * (nD + 1))
