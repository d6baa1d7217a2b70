"""A problem as the recursion sees it: from its starting state on, and one half at a time."""

import hashlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..model import MAX_REWARD, Prior, Problem, State
from ..policy import WIDTH
from ..usercode import call_on_states
from ..workers import Progress, Workers, unwatched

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
    finale_low: float = 0.0
    finale_range: float = 0.0
    finale_symmetric: bool = False

    def __post_init__(self) -> None:
        if self.precision not in (32, 64):
            raise InputError(f"The precision must be 64 or 32, not {self.precision!r}.")
        if self.precision == 32 and self.problem.min_per_arm:
            raise InputError(
                "A minimum's penalty is too large for 32 bits to keep the value right. "
                "Leave out --precision 32."
            )
        if self.problem.randomize == 1 and sum(arm.owed for arm in self.arms(0)) > self.horizon:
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
        return problem.horizon + problem.after + self.finale_range if problem.min_per_arm else 0.0

    @property
    def scale(self) -> float:
        """The range of the terminal reward, and at least 1."""
        return max(self.problem.after + self.finale_range + self.penalty, 1.0)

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
    problem = plan.problem
    if not problem.finale:
        return plan
    np.empty(2**24, np.uint8)  # once malloc has freed this, it recycles the finale's temporaries
    # The penalty must be the stored design's, so it depends on every final state.
    scope = replace(plan, start=State()) if problem.min_per_arm else plan

    def survey(n: int) -> tuple[float, float, bool, bytes]:
        low, high, symmetric, digest = np.inf, -np.inf, True, hashlib.sha256()
        for first in range(0, n + 1, WIDTH):
            workers.check()
            pair = scope.rewards(0, n, first), scope.rewards(1, n, first)
            symmetric &= np.array_equal(*pair)
            for values in pair:
                low, high = min(low, values.min()), max(high, values.max())
                digest.update(values.data)
        return low, high, symmetric, digest.digest()

    blocks = workers.map(survey, range(scope.horizon // 2 + 1), lambda done: progress(done**2))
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
