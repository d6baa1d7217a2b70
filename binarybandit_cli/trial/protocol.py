"""The design that a trial follows, stored or named, as a probability of C in any situation."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from ..errors import InputError
from ..model import Problem
from ..store.design import of_two_arms, open_design
from ..store.reader import DesignFile


class Protocol(NamedTuple):
    design: Any  # as `evaluate` takes it
    problem: Problem
    fingerprint: str
    chances: Callable[[Any, Any], Any]  # from observed states and subjects allocated, a row each


@contextmanager
def following(
    design: Any, horizon: int | None, priors: tuple[Any, Any], threads: int | None
) -> Iterator[Protocol]:
    """Only a design that is not stored needs Numba."""
    with ExitStack() as stack:
        if isinstance(design, os.PathLike) or isinstance(design, str) and os.path.isfile(design):
            design = stack.enter_context(open_design(design))
        if isinstance(design, DesignFile):
            stored = of_two_arms(design, "a subject log")
            own = stored.problem.horizon, *stored.problem.priors
            if any(x is not None and x != y for x, y in zip((horizon, *priors), own, strict=True)):
                raise InputError(f"{stored.path} has its own horizon and priors. Leave them out.")
            yield Protocol(stored, stored.problem, stored.fingerprint, stored.chances)
        else:
            from .named import named_protocol

            yield named_protocol(design, horizon, priors, threads, stack)
