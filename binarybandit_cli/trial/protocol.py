"""The design that a trial runs, with its schedule and its stops."""

from contextlib import ExitStack
from math import inf
from typing import Any

from ..checks import listed
from ..design import PLANNED, Design
from ..designs.resolve import two_arm_designs
from ..errors import InputError
from ..schedule import Flags, Stopping, given_in


def trial_design(
    design: Any, horizon: int | None, prior_c: Any, prior_d: Any, stack: ExitStack, flags: Flags
) -> Design:
    """Flags may add to what a stored design was solved for, but may not change it."""
    (made,) = two_arm_designs([design], horizon, prior_c, prior_d, stack, {})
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
    return two_arm_designs([made], None, None, None, stack, added)[0]
