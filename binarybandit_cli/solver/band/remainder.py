"""What remains of a problem from its starting state on, seen one half at a time."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import InputError
from ...model import MAX_REWARD, Prior, Problem, State
from ...runtime.progress import Progress, shares_of
from ...runtime.workers import Workers
from ..finale import survey_finale
from .means import Posterior

CUT = 1e-15  # relative to the scale
WIDE_CUT = 2e-13  # relative to the lower prior mean, up to T = 2000


@dataclass(frozen=True)
class Remainder:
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
        if self.problem.randomize == 1 and sum(self.owed()) > self.horizon:
            raise InputError(
                f"From this state, the {self.horizon} subjects left can no longer give each arm "
                f"{self.problem.min_per_arm}. Lower the minimum."
            )

    @property
    def horizon(self) -> int:
        """The subjects still to allocate."""
        return self.problem.horizon - sum(self.start)

    @property
    def penalty(self) -> float:
        """The cost of missing the minimum: more than could be gained by it."""
        problem = self.problem
        return problem.horizon + problem.after + self.penalty_range if problem.min_per_arm else 0.0

    @cached_property
    def spread(self) -> float:
        """The range of the larger mean over the final states, rounded up to a power of ten."""
        (c, d), n = self.priors(), np.arange(self.horizon + 1)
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
        at_stake = 0 < sum(self.owed()) <= self.horizon and not self.strong
        later = self.problem.after * self.spread
        return max(later + self.finale_range + self.penalty * at_stake, 1.0)

    @property
    def cut(self) -> float:
        """The excess that may be dropped. More is, where its effect was measured to be small.

        That is in the problem with uniform priors, and so in those that are parts of it. The effect
        grows as T^2.3, and the value is at least T times the lower mean.
        """
        priors, problem = self.priors(), self.problem
        if problem.finale or problem.min_per_arm or min(map(min, priors)) < 1:
            return CUT * self.scale
        whole = self.horizon + sum(map(sum, priors)) - 4
        wide = WIDE_CUT * min(a / (a + b) for a, b in priors) * min(2000 / whole, 1) ** 2.3
        return max(CUT * self.scale, min(wide, WIDE_CUT / 2))

    @property
    def survey_starts(self) -> list[State]:
        """The states after which the finale must be known.

        A penalty that may be paid must be the stored design's, so it depends on every final state.
        """
        paid = any(self.owed()) and self.problem.randomize < 1
        return [self.start, State()] if paid and any(self.start) else [self.start]

    @property
    def survey_sizes(self) -> list[float]:
        return [(self.problem.horizon - sum(start)) ** 3 / 6 for start in self.survey_starts]

    def with_survey(self, workers: Workers, progress: Progress) -> "Remainder":
        stages = zip(self.survey_starts, shares_of(progress, self.survey_sizes), strict=True)
        found = [survey_finale(self.problem, start, workers, stage) for start, stage in stages]
        problem, low, span, symmetric = found[0]
        return Remainder(problem, self.start, self.precision, low, span, symmetric, found[-1].range)

    @property
    def halves(self) -> int:
        """1 if swapping the arms leaves the problem as it is, so that half 1 mirrors half 0."""
        (c, d), (owed_c, owed_d) = self.priors(), self.owed()
        alike = self.finale_symmetric and self.start[:2] == self.start[2:]
        return 1 if c == d and owed_c == owed_d and (alike or not self.problem.finale) else 2

    def posteriors(self, half: int) -> tuple[Posterior, Posterior]:
        """Those of the major arm and the minor arm, at the start."""
        problem, start = self.problem, self.start
        c, d = Posterior(*problem.prior_c, *start[:2]), Posterior(*problem.prior_d, *start[2:])
        return (d, c) if half else (c, d)

    def priors(self, half: int = 0) -> list[Prior]:
        """Each arm's, updated with what was seen before the start."""
        return [Prior(a + s, b + f) for a, b, s, f in self.posteriors(half)]

    def owed(self, half: int = 0) -> list[int]:
        """The subjects that each arm still needs for the minimum."""
        return [max(self.problem.min_per_arm - s - f, 0) for _, _, s, f in self.posteriors(half)]

    def twins(self, half: int) -> tuple[int, int] | None:
        """The major arm's lead in observations and in successes at which both arms are alike."""
        (c, d), (owed_c, owed_d) = self.priors(half), self.owed(half)
        successes, failures = d.a - c.a, d.b - c.b
        if not (successes.is_integer() and failures.is_integer()):
            return None
        if self.problem.finale and self.halves == 2:
            return None
        if (owed_c or owed_d) and owed_c - owed_d != successes + failures:
            return None
        return int(successes + failures), int(successes)
