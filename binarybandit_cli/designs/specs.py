"""What a user calls a design: a file, a function or a name. Stored designs need no Numba."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from ..arrays import Floats, Ints
from ..checks import listed
from ..errors import InputError
from ..model import Prior
from ..runtime.files import PathLike
from ..runtime.usercode import (
    UserFunction,
    call_on_states,
    given_function,
    load_function,
    require_all,
)
from ..store.layouts import open_design
from ..store.reader import DesignFile

DesignLike = str | PathLike | DesignFile | Callable[..., Any]


class Spec(NamedTuple):
    """A design that is stored, or is a user's rule, or else is named by its label."""

    label: str
    stored: DesignFile | None = None
    rule: UserFunction | None = None

    def chances(self, counts: list[Ints], horizon: int) -> Floats:
        """The chances of C that a user's rule gives to these states."""
        assert self.rule
        label = f"The rule {self.label}"
        chances = call_on_states(label, self.rule.call, counts, horizon)
        valid = (chances >= 0) & (chances <= 1)
        require_all(label, valid, chances, counts, "a probability from 0 to 1")
        return chances


def _is_named(text: str) -> bool:
    name = text.partition(":")[0].strip().lower()
    if not re.fullmatch("[a-z-]+", name):
        return False
    from .catalogue import CATALOGUE

    return name in CATALOGUE


def _spec_of(design: Any, stack: ExitStack) -> Spec:
    if isinstance(design, DesignFile):
        return Spec(design.path, stored=design)
    if callable(design):
        rule = given_function(design)
        return Spec(rule.name, rule=rule)
    if isinstance(design, str):
        if ".py:" in design or design.endswith(".py"):
            return Spec(design, rule=load_function(design))
        is_path = os.path.exists(design) or "/" in design or design.endswith((".h5", ".hdf5"))
        if _is_named(design) or not is_path:
            return Spec(design)
    elif not isinstance(design, os.PathLike):
        raise InputError(f"A design is a name, a file or a function, not {design!r}.")
    elif not os.path.exists(design) and (_is_named(name := os.fspath(design)) or ".py:" in name):
        raise InputError(f"There is no file {name}. For that design, write --design {name}.")
    return _spec_of(stack.enter_context(open_design(design)), stack)


def specs_of(designs: Any, stack: ExitStack) -> list[Spec]:
    """One design or several, with files open while the stack is. Rules get distinct labels."""
    specs = [_spec_of(design, stack) for design in listed(designs)]
    if not specs:
        raise InputError("There is no design. Give a design file, or --design NAME.")
    labels = [spec.label for spec in specs]
    return [
        spec._replace(label=f"{spec.label} {labels[: at + 1].count(spec.label)}")
        if spec.rule and labels.count(spec.label) > 1
        else spec
        for at, spec in enumerate(specs)
    ]


def horizons_for(specs: Sequence[Spec], given: list[int]) -> list[int]:
    """The horizons of the designs that are not stored: by default, those of the stored ones."""
    own = [spec.stored.problem.horizon for spec in specs if spec.stored]
    if len(own) == len(specs) and not set(given) <= set(own):
        raise InputError("A stored design has its own horizon. Leave out --T, or solve for it.")
    if not (given or own):
        raise InputError("A design that is not stored needs a horizon. Give --T.")
    return list(dict.fromkeys(given or own))


def priors_for(specs: Sequence[Spec], given: Sequence[Prior | None]) -> tuple[Prior, ...]:
    """The priors of the designs that are not stored. Stored ones lend theirs, and must agree."""
    stored = [spec.stored for spec in specs if spec.stored]
    for design in stored:
        if any(x not in (None, own) for x, own in zip(given, design.problem.priors, strict=True)):
            raise InputError(f"{design.path} was solved for other priors. Leave the priors out.")
    lent = {design.problem.priors for design in stored}
    if len(lent) > 1 and len(stored) < len(specs):
        raise InputError("The stored designs have different priors. Run the named ones apart.")
    return min(lent) if lent else tuple(prior or Prior() for prior in given)


def optimal_design(horizon: int, **settings: Any) -> DesignFile:
    """Solve into a file that has no name, and so lasts only while it is open."""
    from ..solver.api import solve

    with tempfile.TemporaryDirectory() as folder:
        solve(horizon, **settings, out=(path := Path(folder, "optimal.h5")))
        return open_design(path)
