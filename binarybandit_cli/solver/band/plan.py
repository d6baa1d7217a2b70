"""A problem as the recursion sees it: from its starting state on, and one half at a time."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...errors import InputError
from ...model import MAX_REWARD, Prior, Problem, State
from ...runtime.progress import Progress, shares_of, unwatched
from ...runtime.usercode import call_on_states
from ...runtime.workers import Workers
from ...store.strips.shape import WIDTH
from .means import Posterior

CUT = 1e-15  # these two are relative to the scale
TIE = 1e-13


class Arm(NamedTuple):
    prior: Prior  # updated with what was seen before the start
    successes: int
    failures: int
    owed: int  # subjects still needed for the minimum


@dataclass(frozen=True)
class Plan:
    problem: Problem
    start: State = State()
    precision: int = 64
    finale_low: float = 0.0  # these three are over the final states that follow the start
    finale_range: float = 0.0
    finale_symmetric: bool = False
    penalty_range: float = 0.0  # the finale's part in the penalty

    def __post_init__(self) -> None:
        if self.precision not in (32, 64):
            raise InputError(f"The precision must be 64 or 32, not {self.precision!r}.")
        if self.precision == 32 and self.problem.min_per_arm:
            raise InputError(
                "A minimum's penalty is too large for 32 bits to keep the value right. "
                "Leave out --precision 32."
            )
        if self.problem.randomize == 1 and self.owed > self.horizon:
            raise InputError(
                f"From this state, the {self.horizon} subjects left can no longer give each arm "
                f"{self.problem.min_per_arm}. Lower the minimum."
            )

    @property
    def horizon(self) -> int:
        """The subjects still to allocate."""
        return self.problem.horizon - sum(self.start)

    @property
    def owed(self) -> int:
        """The subjects still needed for the minimum, on both arms."""
        return sum(arm.owed for arm in self.arms(0))

    @property
    def penalty(self) -> float:
        """The cost of missing the minimum: more than could be gained by it."""
        problem = self.problem
        return problem.horizon + problem.after + self.penalty_range if problem.min_per_arm else 0.0

    @cached_property
    def spread(self) -> float:
        """The range of the larger mean over the final states, rounded up to a power of ten."""
        (c, d), n = (arm.prior for arm in self.arms(0)), np.arange(self.horizon + 1)
        low = np.maximum(c.a / (sum(c) + n), d.a / (sum(d) + n[::-1])).min()
        high = max((arm.a + self.horizon) / (sum(arm) + self.horizon) for arm in (c, d))
        return 10.0 ** math.ceil(math.log10(max(high - low, 1 / MAX_REWARD)))

    @property
    def strong(self) -> bool:
        """Whether the priors hold the larger mean within a tenth."""
        return self.spread < 1

    @property
    def scale(self) -> float:
        """The range of the terminal reward, and at least 1.

        The penalty counts only while it is at stake. Under strong priors it never does, since it
        would drown their small advantages in all the states where the minimum does not bind.
        """
        at_stake = 0 < self.owed <= self.horizon and not self.strong
        later = self.problem.after * self.spread
        return max(later + self.finale_range + self.penalty * at_stake, 1.0)

    @property
    def surveys(self) -> list["Plan"]:
        """The plans on whose final states the finale must be known.

        A penalty that may be paid must be the stored design's, so it depends on all of them.
        """
        if not self.problem.finale:
            return []
        paid = self.owed and self.problem.randomize < 1
        return [self, replace(self, start=State())] if paid and any(self.start) else [self]

    @property
    def halves(self) -> int:
        """1 if swapping the arms leaves the problem as it is, so that half 1 mirrors half 0."""
        c, d = self.arms(0)
        if self.problem.finale:
            return 1 if c == d and self.finale_symmetric else 2
        return 1 if (c.prior, c.owed) == (d.prior, d.owed) else 2

    def arms(self, half: int) -> tuple[Arm, Arm]:
        """The major arm and the minor arm."""
        problem, start = self.problem, self.start
        c, d = (
            Arm(Prior(a + s, b + f), s, f, max(problem.min_per_arm - s - f, 0))
            for (a, b), (s, f) in ((problem.prior_c, start[:2]), (problem.prior_d, start[2:]))
        )
        return (d, c) if half else (c, d)

    def posteriors(self, half: int) -> tuple[Posterior, Posterior]:
        """Those of the major arm and the minor arm, at the start."""
        problem, start = self.problem, self.start
        c, d = Posterior(*problem.prior_c, *start[:2]), Posterior(*problem.prior_d, *start[2:])
        return (d, c) if half else (c, d)

    def twins(self, half: int) -> tuple[int, int] | None:
        """The major arm's lead in observations and in successes at which both arms are alike."""
        major, minor = self.arms(half)
        successes, failures = minor.prior.a - major.prior.a, minor.prior.b - major.prior.b
        if not (successes.is_integer() and failures.is_integer()):
            return None
        if self.problem.finale and self.halves == 2:
            return None
        if (major.owed or minor.owed) and major.owed - minor.owed != successes + failures:
            return None
        return int(successes + failures), int(successes)

    def rewards(self, half: int, n: int, first: int) -> Floats:
        """The finale, by row from `first` to `first` + WIDTH and by cell, in a final block."""
        finale = self.problem.finale
        assert finale
        assert finale.function
        major, minor = self.arms(half)
        rows, cells = np.arange(first, min(first + WIDTH, n) + 1), np.arange(self.horizon - n + 1)
        along = [
            np.tile(x, len(rows)) for x in (major.successes + cells, major.failures + cells[::-1])
        ]
        across = [x.repeat(len(cells)) for x in (minor.successes + rows, minor.failures + n - rows)]
        counts = across + along if half else along + across
        values = call_on_states(f"The finale {finale.name}", finale.function, counts)
        return values.reshape(len(rows), len(cells))


def surveyed(plan: Plan, workers: Workers, progress: Progress = unwatched) -> Plan:
    """The plan, with what must be known of its finale: range, symmetry and digest."""
    if not plan.problem.finale:
        return plan
    np.empty(2**24, np.uint8)  # once malloc has freed this, it recycles the finale's temporaries
    stages = shares_of(progress, [scope.horizon**3 for scope in plan.surveys])
    found = [_survey(x, workers, stage) for x, stage in zip(plan.surveys, stages, strict=True)]
    return replace(found[0], penalty_range=found[-1].finale_range)


def _survey(plan: Plan, workers: Workers, progress: Progress) -> Plan:
    problem = plan.problem
    assert problem.finale

    def survey(n: int) -> tuple[float, float, bool, bytes]:
        low, high, symmetric, digest = np.inf, -np.inf, True, hashlib.sha256()
        for first in range(0, n + 1, WIDTH):
            workers.check()
            pair = plan.rewards(0, n, first), plan.rewards(1, n, first)
            symmetric &= np.array_equal(*pair)
            for values in pair:
                low, high = min(low, values.min()), max(high, values.max())
                digest.update(values.data)
        return low, high, symmetric, digest.digest()

    blocks = workers.map(survey, range(plan.horizon // 2 + 1), lambda done: progress(done**2))
    lows, highs, symmetries, digests = zip(*blocks, strict=True)
    low, span = float(min(lows)), float(max(highs)) - float(min(lows))
    if span > MAX_REWARD:
        raise InputError(
            f"The finale {problem.finale.name} has a range of {span:g}, and the limit is "
            f"{MAX_REWARD:g}: beyond it, rounding would hide single successes. Scale it down."
        )
    finale = replace(problem.finale, digest=hashlib.sha256(b"".join(digests)).hexdigest())
    problem = replace(problem, finale=finale)
    return Plan(problem, plan.start, plan.precision, low, span, all(symmetries))
