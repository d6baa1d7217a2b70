"""The problem and its answer, as values that validate themselves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from numbers import Integral, Real
from typing import Any, NamedTuple

from .errors import InputError

MAX_HORIZON = 20_000
MIN_PRIOR, MAX_PRIOR = 1e-12, 1e12
MAX_REWARD = 10**8  # ties are judged against the terminal reward's range, so it must stay modest

COUNTS = ("sC", "fC", "sD", "fD")


def whole(name: str, value: Any, low: int, high: int) -> int:
    """The value as an int, if it is a whole number within the limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(value)


def real(name: str, value: Any, low: float, high: float) -> float:
    """The value as a float, if it is a number within the limits."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def items(name: str, values: Any, count: int) -> tuple[Any, ...]:
    """The values as a tuple, if there are so many of them."""
    if not hasattr(values, "__len__") or len(values) != count:
        raise InputError(f"{name} must be {count} numbers, not {values!r}.")
    return tuple(values)


class Action(IntEnum):
    """The arm to prefer next, as a bit mask."""

    C = 1
    D = 2
    EITHER = 3

    @property
    def arm(self) -> str:
        return "either" if self is Action.EITHER else self.name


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

    def __post_init__(self) -> None:
        vars(self).update(
            horizon=whole("The horizon T", self.horizon, 1, MAX_HORIZON),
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

    def state(self, counts: Any) -> State:
        """The counts as a state in which a subject is still to be allocated."""
        named = zip(COUNTS, items("A state", counts, 4), strict=True)
        state = State(*(whole(name, count, 0, 10**18) for name, count in named))
        if sum(state) >= self.horizon:
            raise InputError(
                f"The trial is over: the state {' '.join(map(str, state))} has {sum(state)} "
                f"subjects, and the horizon is {self.horizon}."
            )
        return state

    def prob_c(self, action: Action) -> float:
        """The probability that the next subject gets C."""
        other = round(1 - self.randomize, 15)  # 1 - 0.9 should read 0.1
        return {Action.C: self.randomize, Action.D: other, Action.EITHER: 0.5}[action]


def checked_prior(name: str, values: Any) -> Prior:
    pair = items(name[0].upper() + name[1:], values, 2)
    return Prior(*(real(f"Each parameter of {name}", x, MIN_PRIOR, MAX_PRIOR) for x in pair))


@dataclass(frozen=True)
class Solution:
    """The first action and what the optimal design earns."""

    horizon: int
    action: Action
    value: float  # expected successes plus terminal rewards
    proportion: float | None  # of successes; None where the value is not just successes
    regret: float | None  # against always knowing the better arm
    seconds: float

    @property
    def arm(self) -> str:
        return self.action.arm
