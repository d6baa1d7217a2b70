"""How a trial is run: when outcomes are seen, and when it may stop. docs/schedules.md has more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf, isfinite, prod
from typing import Any, NamedTuple, TypedDict

from .checks import listed, real, whole
from .errors import InputError

MAX_COHORT, MAX_DELAY, MAX_LOOKS = 10**8, 10**6, 1000
ALPHA = 0.05
SPENDINGS = "obrien-fleming", "pocock"


class Flags(TypedDict, total=False):
    """The keywords that set a schedule and its stops. Each is as its command-line flag."""

    cohort: int | None
    delay: int | None
    look: int | Sequence[int] | None
    one_sided: bool | None
    alpha: float | None
    spending: str | None
    efficacy: float | Sequence[float | None] | None
    futility: float | None
    stop_if_best: float | None


class Cohort(NamedTuple):
    """A cohort, and the situations that it may start in.

    A *history* is the count on C in each unseen cohort, as the digits of one number, the oldest
    highest. With c of this cohort on C, divmod(history * (size + 1) + c, next_histories) gives the
    count on C among the `revealed`, and the next history.
    """

    number: int
    start: int  # the subjects before it
    size: int
    seen: int
    histories: int
    revealed: int  # the subjects who are seen between its start and the next's
    next_histories: int


@dataclass(frozen=True)
class Schedule:
    cohort: int = 1
    delay: int = 0

    def __post_init__(self) -> None:
        vars(self).update(
            cohort=whole("The size of a cohort", self.cohort, 1, MAX_COHORT),
            delay=whole("The delay", self.delay, 0, MAX_DELAY),
        )

    def __str__(self) -> str:
        return f"--cohort {self.cohort} --delay {self.delay}"

    @property
    def immediate(self) -> bool:
        return self == Schedule()

    @property
    def unseen(self) -> int:
        """The cohorts before its own that a subject does not see."""
        return -(-self.delay // self.cohort)

    def seen_by(self, before: Any) -> Any:
        """The outcomes seen by a subject who has so many before it. It takes arrays too."""
        ended = before // self.cohort - self.unseen
        return ended * (ended > 0) * self.cohort

    def first_to_see(self, subjects: Any) -> Any:
        """The start of the first cohort that sees so many subjects. It takes arrays too."""
        return (-(-subjects // self.cohort) + self.unseen) * self.cohort

    def count(self, horizon: int) -> int:
        return -(-horizon // self.cohort)

    def cohorts(self, horizon: int) -> list[Cohort]:
        """All of them, and then empty ones up to that which sees every subject."""
        lag = min(self.unseen, self.count(horizon))
        starts = [min(x * self.cohort, horizon) for x in range(self.count(horizon) + lag + 2)]
        sizes = [stop - start for start, stop in pairwise(starts)]
        seen = [0] * lag + starts
        histories = [prod(x + 1 for x in sizes[max(j - lag, 0) : j]) for j in range(len(starts))]
        return [
            Cohort(
                j, starts[j], size, seen[j], histories[j], seen[j + 1] - seen[j], histories[j + 1]
            )
            for j, size in enumerate(sizes)
        ]


@dataclass(frozen=True)
class Stopping:
    """The trial's test and its looks. With `spending`, `efficacy` is empty until it is found."""

    look: tuple[int, ...] = ()
    one_sided: bool = False
    alpha: float = ALPHA
    spending: str | None = None
    efficacy: tuple[float, ...] = ()  # infinite where nothing can reject
    futility: float | None = None
    stop_if_best: float | None = None

    def __post_init__(self) -> None:
        vars(self).update(
            look=tuple(whole("A look", n, 1, MAX_COHORT) for n in listed(self.look)),
            one_sided=bool(self.one_sided),
            alpha=real("alpha", self.alpha, 1e-9, 0.999),
            efficacy=tuple(
                inf if z is None else real("Each boundary of --efficacy", z, 1e-9, inf)
                for z in listed(self.efficacy)
            ),
        )
        if len(self.look) > MAX_LOOKS or any(a >= b for a, b in pairwise(self.look)):
            raise InputError(f"Give each --look once, in rising order, and at most {MAX_LOOKS:,}.")
        if self.spending not in (None, *SPENDINGS):
            raise InputError(f"--spending is {' or '.join(SPENDINGS)}, not {self.spending!r}.")
        if len(self.efficacy) not in (0, len(self.look) + 1):
            raise InputError(
                f"--efficacy needs {len(self.look) + 1} boundaries, one for each look and one for "
                f"the end, and {len(self.efficacy)} were given."
            )
        if self.stop_if_best is not None:
            vars(self)["stop_if_best"] = real("--stop-if-best", self.stop_if_best, 0.501, 1 - 1e-9)
        if self.futility is not None:
            vars(self)["futility"] = real("--futility", self.futility, -1e3, 1e3)
            if not (self.one_sided and self.look):
                raise InputError(
                    "--futility stops a one-sided trial at a look. Add --one-sided and --look."
                )

    @property
    def decides(self) -> bool:
        """Whether the trial ends in a decision, and not only in p-values."""
        return bool(self.spending or self.efficacy or self.stop_if_best)

    @property
    def needs_boundaries(self) -> bool:
        return bool(self.spending and not self.efficacy)

    @property
    def boundaries(self) -> tuple[float | None, ...]:
        """As they are reported."""
        return tuple(z if isfinite(z) else None for z in self.efficacy)

    def with_a_test(self) -> "Stopping":
        """If only a level or a side was given, let it set a boundary at the end."""
        unset = self.decides or self == Stopping()
        return self if unset else replace(Stopping(**vars(self)), spending=SPENDINGS[0])

    def check(self, horizon: int, schedule: Schedule) -> None:
        size, last = schedule.cohort, (schedule.count(horizon) - 1) * schedule.cohort
        for look in self.look:
            if look >= horizon:
                raise InputError(f"--look {look} is not before the end, at {horizon} subjects.")
            if look % size:
                near = [n for n in (look // size * size, look // size * size + size) if n]
                raise InputError(
                    f"--look {look} does not end a cohort of {size}. "
                    f"Take {' or '.join(map(str, near))}."
                )
            if schedule.first_to_see(look) > last:
                latest = schedule.seen_by(last)
                raise InputError(
                    f"--look {look} would never be made: with {schedule}, the last cohort starts "
                    f"after {last} subjects and sees {latest}. Look earlier."
                )


class _UsualLevel(Stopping):
    """The defaults, with `alpha` given outright. It differs from `Stopping()`, so it is a test."""


def given_in(flags: Flags) -> dict[str, Any]:
    for name in flags.keys() - Flags.__annotations__.keys():
        raise TypeError(f"There is no keyword called {name!r}.")
    return {name: x for name, x in flags.items() if x is not False and listed(x)}


def conduct_of(flags: Flags, schedule: Schedule, stopping: Stopping) -> tuple[Schedule, Stopping]:
    """A schedule and its stops, with whatever the flags change. Found boundaries are forgotten."""
    given = given_in(flags)
    schedule = replace(schedule, **{x: given.pop(x) for x in ("cohort", "delay") if x in given})
    ways = {"spending": None, "efficacy": (), "stop_if_best": None}
    if len(chosen := [f"--{x.replace('_', '-')}" for x in ways if x in given]) > 1:
        raise InputError(f"{' and '.join(chosen)} are different ways to decide. Give one.")
    forgotten = ways if chosen else {"efficacy": ()} if stopping.spending else {}
    stopping = replace(stopping, **forgotten | given)
    if stopping.futility is not None and stopping.futility >= min(stopping.efficacy, default=inf):
        raise InputError("--futility must be under every boundary of --efficacy.")
    if stopping.look and not stopping.decides:
        stopping = replace(stopping, spending=SPENDINGS[0])
    if "alpha" in given and stopping == Stopping():
        stopping = _UsualLevel()
    return schedule, stopping
