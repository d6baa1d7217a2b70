"""The design that a trial runs, with its schedule and its stops."""

from contextlib import ExitStack
from math import inf
from typing import Any, NamedTuple

from ..checks import listed, whole
from ..design import PLANNED, Design
from ..designs.commitment import floors_refused
from ..designs.resolve import arms_of, state_designs
from ..errors import InputError
from ..evidence.decisions import require_unlike_decisions
from ..model import Prior, arm_priors, checked_prior
from ..schedule import Flags, Stopping, given_in
from .form import MAX_ARMS, LogFormat


class Given(NamedTuple):
    """What a design may be told, beside its flags. Each is as for `allocate`."""

    horizon: int | None
    arms: int | None
    prior_c: Any
    prior_d: Any
    prior_arm: Any


def protocol_of(
    design: Any, form: LogFormat | None, given: Given, stack: ExitStack, flags: Flags
) -> tuple[Design, LogFormat]:
    """The design, and the log's format with a label for each of its arms."""
    form = form or LogFormat()
    priors = _priors(given, _arms(design, form, given))
    made, *others = state_designs([design], given.horizon, priors, stack, {}, running=True)
    if others:
        raise InputError("A trial has one design and one horizon. Name them.")
    form, scoring = form.for_arms(len(priors)), made.scoring
    if form.control and (len(priors) == 2 or scoring.control):
        why = "With two arms" if len(priors) == 2 else f"Under {made.label}"
        raise InputError(
            f"{why}, the control is the first arm, {form.arm_labels[0]}. Leave out --control-arm. "
            "A trial that has begun must keep its arms in their order."
        )
    made = _run_as(made, stack, flags)
    if len(priors) > 2 and made.stopping.decides:
        require_unlike_decisions(form.arm_labels)
    return made, form


def require_fit_to_begin(design: Design, form: LogFormat, arms: int | None) -> None:
    """What is asked only of a trial with no subjects, since one that has some must carry on."""
    form.require_meant(arms)
    if design.exploration and design.scoring.floored:
        raise floors_refused(design.label)


def _arms(design: Any, form: LogFormat, given: Given) -> int:
    """From whatever says so. All that do must agree."""
    priors = len(listed(given.prior_arm, 1))
    said = {
        "the design has": None if ".py:" in str(design) else arms_of([design]),  # run it only once
        "--arms gives": None if given.arms is None else whole("--arms", given.arms, 2, MAX_ARMS),
        "--arm-labels names": len(form.arms) if form.labelled else None,
        "--prior-arm is given for": priors if priors > 1 else None,
    }
    if len(counts := {x for x in said.values() if x} or {2}) > 1:
        parts = " and ".join(f"{source} {x}" for source, x in said.items() if x)
        raise InputError(f"The numbers of arms differ: {parts}.")
    return whole("The number of arms", counts.pop(), 2, MAX_ARMS)


def _priors(given: Given, arms: int) -> list[Prior | None]:
    each, pair = listed(given.prior_arm, 1), {"C": given.prior_c, "D": given.prior_d}
    if (each or arms > 2) and any(x is not None for x in pair.values()):
        raise InputError("--prior-c and --prior-d are for two arms. Give only --prior-arm.")
    if each:
        return list(arm_priors(each, arms))
    named = [None if x is None else checked_prior(f"arm {y}'s prior", x) for y, x in pair.items()]
    return named + [None] * (arms - 2)


def _run_as(made: Design, stack: ExitStack, flags: Flags) -> Design:
    """Flags may add to what a stored design was solved for, but may not change it."""
    own: dict[str, Any] = {}
    if made.scoring.kind == PLANNED:
        own = vars(made.schedule) | ({} if made.stopping == Stopping() else vars(made.stopping))
    added: Any = {}
    for name, value in given_in(flags).items():
        if name not in own:
            added[name] = value
        elif [inf if x is None else x for x in listed(value)] != listed(own[name]):
            flag = f"--{name.replace('_', '-')}"
            stored = " ".join(f"{flag} {x}" for x in listed(own[name]) if x is not False)
            raise InputError(
                f"{made.label} was solved with {stored or f'no {flag}'}, and its trial must keep "
                f"to that. Leave out {flag}."
            )
    return state_designs([made], None, [None] * len(made.problem.priors), stack, added)[0]
