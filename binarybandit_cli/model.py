"""The problem and its answer, as values that validate themselves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from .checks import items, listed, real, whole
from .errors import InputError
from .schedule import Schedule, Stopping

MAX_HORIZON, MAX_THREE_ARM_HORIZON = 20_000, 400  # for solving and evaluating
MAX_ROUNDS = 10**8  # for following a rule
MIN_PRIOR, MODEST_PRIOR, MAX_PRIOR = 1e-12, 1e6, 1e12
MAX_REWARD = 10**8  # ties are judged against the terminal reward's range, so it must stay modest


def arm_names(mask: int, arms: int) -> str:
    """An action as it is printed."""
    if arms == 2:
        return ("C", "D", "either")[mask - 1]
    return ",".join(str(arm + 1) for arm in range(arms) if mask >> arm & 1)


class Action(IntEnum):
    """The arm to prefer next, as a bit mask."""

    C = 1
    D = 2
    EITHER = 3

    @property
    def arm(self) -> str:
        return arm_names(self, 2)


class Prior(NamedTuple):
    """A Beta(a, b) belief about an arm's probability of success."""

    a: float = 1.0
    b: float = 1.0


class State(NamedTuple):
    """The successes and failures seen on each arm."""

    sC: int = 0
    fC: int = 0
    sD: int = 0
    fD: int = 0


@dataclass(frozen=True)
class Finale:
    """A terminal reward. A design file keeps its name and digest, never the function."""

    name: str
    function: Callable[..., Any] | None = field(default=None, compare=False)
    digest: str = ""  # of its values on every final state, once they are known


@dataclass(frozen=True)
class Problem:
    """What to optimise: see `solve` for the fields."""

    horizon: int
    prior_c: Prior = Prior()
    prior_d: Prior = Prior()
    after: int = 0
    finale: Finale | None = None
    randomize: float = 1.0
    min_per_arm: int = 0

    counts: ClassVar = State._fields

    def __post_init__(self) -> None:
        vars(self).update(
            horizon=whole("The horizon T", self.horizon, 1, MAX_ROUNDS),
            prior_c=checked_prior("arm C's prior", self.prior_c),
            prior_d=checked_prior("arm D's prior", self.prior_d),
            after=whole("The number treated after the trial", self.after, 0, MAX_REWARD),
            randomize=real("The preferred arm's probability", self.randomize, 0.5, 1),
            min_per_arm=whole("The minimum per arm", self.min_per_arm, 0, MAX_HORIZON),
        )
        if 2 * self.min_per_arm > self.horizon:
            raise InputError(
                f"{self.horizon} subjects cannot give each arm {self.min_per_arm}. "
                f"The minimum per arm can be {self.horizon // 2} at most."
            )

    @property
    def priors(self) -> tuple[Prior, ...]:
        return self.prior_c, self.prior_d

    def state(self, counts: Any) -> State:
        return State(*_checked_state(self, counts))

    def prob_c(self, action: Action) -> float:
        """The probability that the next subject gets C."""
        other = round(1 - self.randomize, 15)  # 1 - 0.9 should read 0.1
        return {Action.C: self.randomize, Action.D: other, Action.EITHER: 0.5}[action]


@dataclass(frozen=True)
class Requirement:
    """A power, wherever θC is in the control range and θD is at least the difference above it."""

    required_power: float
    difference: float
    control: tuple[float, float] = (0.0, 1.0)

    def __post_init__(self) -> None:
        if self.required_power is None or self.difference is None:
            raise InputError("A required power needs both --power and --difference.")
        control = items("--control", (0, 1) if self.control is None else self.control, 2)
        vars(self).update(
            required_power=real("--power", self.required_power, 0.01, 0.9999),
            difference=real("--difference", self.difference, 1e-3, 1),
            control=tuple(real("Each rate of --control", x, 0, 1) for x in control),
        )
        if self.control[0] > self.control[1]:
            raise InputError("Give --control its lower rate first.")
        if self.control[0] + self.difference > 1 + 1e-12:
            raise InputError(
                f"A rate of {self.control[0]:g} on C leaves no room for D to be "
                f"{self.difference:g} higher. Lower --control or --difference."
            )

    @property
    def rates(self) -> tuple[float, float]:
        """The control range, as far as it leaves room for the difference."""
        low, high = (min(x, 1 - self.difference) for x in self.control)
        return low, high


@dataclass(frozen=True)
class CohortProblem(Problem):
    """A problem whose design is solved for a schedule, or for its stops."""

    schedule: Schedule = Schedule()
    stopping: Stopping = Stopping()
    requirement: Requirement | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.stopping.check(self.horizon, self.schedule)


@dataclass(frozen=True)
class ManyArmProblem:
    """With more than two arms, there are no variants."""

    horizon: int
    priors: tuple[Prior, ...]

    after: ClassVar[int] = 0
    finale: ClassVar[None] = None
    randomize: ClassVar[float] = 1.0
    min_per_arm: ClassVar[int] = 0

    def __post_init__(self) -> None:
        vars(self).update(
            horizon=whole("The horizon T", self.horizon, 1, MAX_ROUNDS),
            priors=arm_priors(self.priors, len(self.priors)),
        )

    @property
    def counts(self) -> tuple[str, ...]:
        return tuple(f"{x}{arm + 1}" for arm in range(len(self.priors)) for x in "sf")

    @property
    def symmetric(self) -> bool:
        return len(set(self.priors)) == 1

    def state(self, counts: Any) -> tuple[int, ...]:
        return _checked_state(self, counts)


AnyProblem = Problem | ManyArmProblem


def problem_of(horizon: int, priors: tuple[Prior, ...]) -> AnyProblem:
    if len(priors) == 2:
        return Problem(horizon, priors[0], priors[1])
    return ManyArmProblem(horizon, priors)


def require_solvable(horizon: Any, arms: int) -> None:
    name = "With three arms, the horizon T" if arms == 3 else "The horizon T"
    whole(name, horizon, 1, MAX_THREE_ARM_HORIZON if arms == 3 else MAX_HORIZON)


def require_arms(label: str, wanted: tuple[int, ...], arms: int) -> None:
    if arms not in wanted:
        raise InputError(f"{label} is for {' or '.join(map(str, wanted))} arms, not {arms}.")


def require_modest(*priors: Prior) -> None:
    """The sums for P(best) have about sqrt(a + b) terms."""
    if max(map(max, priors)) > MODEST_PRIOR:
        raise InputError(f"P(best) is computed for prior parameters up to {MODEST_PRIOR:g}.")


def _checked_state(problem: AnyProblem, counts: Any) -> tuple[int, ...]:
    """The counts, if a subject is still to be allocated in that state."""
    named = zip(problem.counts, items("A state", counts, len(problem.counts)), strict=True)
    state = tuple(whole(name, count, 0, 10**18) for name, count in named)
    if sum(state) >= problem.horizon:
        raise InputError(
            f"The trial is over: the state {' '.join(map(str, state))} has {sum(state)} "
            f"subjects, and the horizon is {problem.horizon}."
        )
    return state


def arm_priors(values: Any, arms: int) -> tuple[Prior, ...]:
    """Each arm's prior, from none, one for all, or one for each."""
    priors = tuple(checked_prior("an arm's prior", pair) for pair in listed(values, 1)) or (
        Prior(),
    )
    if len(priors) not in (1, arms):
        raise InputError(f"Give one prior for all {arms} arms or one for each, not {len(priors)}.")
    return priors * (arms // len(priors))


def checked_prior(name: str, values: Any) -> Prior:
    pair = items(name[0].upper() + name[1:], values, 2)
    return Prior(*(real(f"Each parameter of {name}", x, MIN_PRIOR, MAX_PRIOR) for x in pair))


@dataclass(frozen=True)
class Solution:
    """The first action and what the optimal design earns."""

    horizon: int
    action: int  # a bit mask of the best arms; with two, an Action
    value: float  # expected successes plus terminal rewards
    proportion: float | None  # of successes; None where the value is not just successes
    regret: float | None  # against always knowing the better arm
    seconds: float
    arms: int = 2
    plan: int | None = None  # with a schedule, the first cohort's places for C
    other_plan: int | None = None  # if a coin is tossed between two
    efficacy: tuple[float | None, ...] | None = None  # the boundaries, if the trial decides
    power: float | None = None  # the least, where a power is required
    type_one_error: float | None = None  # the most
    bound: float | None = None  # on the value of any design that meets the requirement
    advantage: float | None = None  # of the best first arm over the next best: 0 for a tie

    @property
    def arm(self) -> str:
        return arm_names(self.action, self.arms)
