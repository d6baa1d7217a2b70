"""The one place that makes designs, from files, names and functions. Files need no Numba."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

from ..checks import listed, whole
from ..design import PHASED, THOMPSON, Design
from ..errors import InputError
from ..model import (
    MAX_ROUNDS,
    AnyProblem,
    Prior,
    checked_prior,
    problem_of,
    require_arms,
    require_modest,
)
from ..runtime.files import PathLike
from ..runtime.usercode import UserFunction, given_function, load_function
from ..schedule import Flags, Schedule, Stopping, conduct_of
from ..store.layouts import open_design
from .function import FunctionDesign

DesignLike = str | PathLike | Design | Callable[..., Any]


def is_named(text: str) -> bool:
    name = text.partition(":")[0].strip().lower()
    if not re.fullmatch("[a-z-]+", name):
        return False
    from .catalogue import CATALOGUE

    return name in CATALOGUE


def needs_horizon(design: Any) -> bool:
    """Whether its chances may depend on the end of the trial. Only a name can rule that out."""
    if not (isinstance(design, str) and is_named(design)):
        return True
    from .catalogue import CATALOGUE, parse_design

    return CATALOGUE[parse_design(design)[0]].ending


def _opened(design: Any, stack: ExitStack) -> Design | UserFunction | str:
    if isinstance(design, Design):
        return design
    if callable(design):
        return given_function(design)
    if isinstance(design, str):
        if ".py:" in design or design.endswith(".py"):
            return load_function(design)
        is_path = os.path.exists(design) or "/" in design or design.endswith((".h5", ".hdf5"))
        if is_named(design) or not is_path:
            return design
    elif not isinstance(design, os.PathLike):
        raise InputError(f"A design is a name, a file or a function, not {design!r}.")
    elif not os.path.exists(design) and (is_named(name := os.fspath(design)) or ".py:" in name):
        raise InputError(f"There is no file {name}. For that design, write --design {name}.")
    return stack.enter_context(open_design(design))


def _labels(given: list[Any], opened: list[Any]) -> list[str]:
    """As the user wrote them. Functions with one name are numbered."""
    labels = [y.name if callable(x) else str(x) for x, y in zip(given, opened, strict=True)]
    return [
        f"{label} {labels[: at + 1].count(label)}"
        if isinstance(opened[at], UserFunction) and labels.count(label) > 1
        else label
        for at, label in enumerate(labels)
    ]


def _horizons(stored: list[Design], only_stored: bool, given: list[int]) -> list[int]:
    own = [design.problem.horizon for design in stored]
    if only_stored and not set(given) <= set(own):
        raise InputError("A stored design has its own horizon. Leave out --T, or solve for it.")
    if not (given or own):
        raise InputError("A design that is not stored needs a horizon. Give --T.")
    return list(dict.fromkeys(given or own))


def _priors(
    stored: list[Design], only_stored: bool, given: Sequence[Prior | None]
) -> tuple[Prior, ...]:
    for design in stored:
        require_arms(design.label, (len(design.problem.priors),), len(given))
        if any(x not in (None, own) for x, own in zip(given, design.problem.priors, strict=True)):
            raise InputError(f"{design.label} was solved for other priors. Leave the priors out.")
    lent = {design.problem.priors for design in stored}
    if len(lent) > 1 and not only_stored:
        raise InputError("The stored designs have different priors. Run the named ones apart.")
    return min(lent) if lent else tuple(prior or Prior() for prior in given)


def _made(thing: UserFunction | str, label: str, problem: AnyProblem, running: bool) -> Design:
    if isinstance(thing, UserFunction):
        require_arms(label, (2,), len(problem.priors))
        return FunctionDesign(label, problem, thing)
    from .named import named_design

    return named_design(label, problem, running)


def _run_as(design: Design, flags: Flags, lenders: list[Design]) -> Design:
    """Under the flags, and otherwise as the lenders are run. Boundaries suit only their design."""
    ways = {conduct_of(flags, x.schedule, x.stopping) for x in lenders}
    if len(ways) > 1:
        raise InputError("The stored designs have different schedules. Run the named ones apart.")
    schedule, stopping = ways.pop() if ways else conduct_of(flags, Schedule(), Stopping())
    if len(design.problem.priors) > 2 and (stopping.spending or stopping.efficacy):
        raise InputError("Boundaries are for two arms only. With more, stop by --stop-if-best.")
    if len(design.problem.priors) > 2 and stopping.stop_if_best and stopping.one_sided:
        raise InputError("With more than two arms, --stop-if-best cannot be --one-sided.")
    own = replace(design.stopping, futility=None)  # boundaries ignore futility
    if (
        own.spending
        and own.efficacy
        and replace(stopping, futility=None) == replace(own, efficacy=())
    ):
        as_solved = schedule.unseen == design.schedule.unseen  # or else they promise no level
        stopping = replace(
            stopping, efficacy=own.efficacy, spending=own.spending if as_solved else None
        )
    return design.under(schedule, stopping)


def arms_of(designs: Any) -> int | None:
    """The number of arms of the first stored design among them."""
    with ExitStack() as stack:
        opened = (_opened(design, stack) for design in listed(designs))
        return next((len(x.problem.priors) for x in opened if isinstance(x, Design)), None)


def arms_implied(designs: Any, prior_arm: Any) -> int:
    """Where nothing gives their number: a stored design's arms, or one for each prior, or two."""
    return arms_of(designs) or max(len(listed(prior_arm, 1)), 2)


def _is_all(design: Any) -> bool:
    return isinstance(design, str) and design.partition(":")[0].strip().lower() == "all"


def expanded(designs: Any, arms: int, horizon: Any, simulated: bool = False) -> list[Any]:
    """With `all` replaced by the named designs that suit the arms and every horizon."""
    if not any(map(_is_all, given := listed(designs))):
        return given
    from .catalogue import all_names

    with ExitStack() as stack:
        opened = [_opened(design, stack) for design in given]
    own = [x.problem.horizon for x in opened if isinstance(x, Design)]
    longest = max(
        (whole("The horizon T", T, 1, MAX_ROUNDS) for T in listed(horizon) or own), default=1
    )
    names = all_names(arms, longest, simulated)
    groups = [
        ["".join((x, *y.partition(":")[1:])) for x in names] if _is_all(y) else [y] for y in given
    ]
    return list(dict.fromkeys(chain.from_iterable(groups)))


def designs_of(
    designs: Any,
    horizon: Any,
    priors: Sequence[Prior | None],
    stack: ExitStack,
    flags: Flags,
    simulated: bool = False,
    running: bool = False,
) -> list[Design]:
    """Every design at every horizon, with files open while the stack is.

    There is a prior, or None, for each arm. A stored design has only its own horizon and priors.
    It lends them, and its schedule and stops, to the others where none are given.
    """
    if not (given := listed(designs)):
        raise InputError("There is no design. Give a design file, or --design NAME.")
    given = expanded(given, len(priors), horizon, simulated)
    opened = [_opened(design, stack) for design in given]
    stored = [x for x in opened if isinstance(x, Design)]
    shared = _priors(stored, len(stored) == len(given), priors)
    horizons = _horizons(stored, len(stored) == len(given), listed(horizon))
    return [
        _run_as(design, flags, [thing] if isinstance(thing, Design) else stored)
        for thing, label in zip(opened, _labels(given, opened), strict=True)
        for design in (
            [thing]
            if isinstance(thing, Design)
            else [_made(thing, label, problem_of(T, shared), running) for T in horizons]
        )
    ]


def two_arm_designs(
    designs: Any, horizon: Any, prior_c: Any, prior_d: Any, stack: ExitStack, flags: Flags
) -> list[Design]:
    priors = [
        None if prior is None else checked_prior(f"arm {arm}'s prior", prior)
        for arm, prior in (("C", prior_c), ("D", prior_d))
    ]
    return state_designs(designs, horizon, priors, stack, flags)


def state_designs(
    designs: Any,
    horizon: Any,
    priors: Sequence[Prior | None],
    stack: ExitStack,
    flags: Flags,
    running: bool = False,
) -> list[Design]:
    """Those whose chances follow from the state, as evaluating or running a trial needs."""
    for design in (made := designs_of(designs, horizon, priors, stack, flags, running=running)):
        if design.scoring.kind == PHASED:
            raise InputError(f"{design.label} depends on more than the state. Use bb simulate.")
        if design.scoring.kind == THOMPSON or design.stopping.stop_if_best:
            require_modest(*design.problem.priors)
    return made
