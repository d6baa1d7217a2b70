"""The design that a trial follows: its identity, and its chance of C in any situation."""

import hashlib
from contextlib import ExitStack
from typing import Any

from ..arrays import Floats, Ints
from ..designs.sources import Source, sources_of
from ..designs.specs import specs_of
from ..store.header import fingerprint


def source_for(
    design: Any, horizon: int | None, priors: tuple[Any, Any], stack: ExitStack
) -> Source:
    (source,) = sources_of(specs_of([design], stack), [] if horizon is None else [horizon], *priors)
    return source


def fingerprint_of(source: Source) -> str:
    if source.spec.stored:
        return source.spec.stored.fingerprint
    digest = hashlib.sha256(fingerprint(source.problem, 64).encode())
    if source.named:
        digest.update(repr((source.name, *map(float, source.named.settings.values()))).encode())
    elif rule := source.spec.rule:
        digest.update(rule.name.rpartition(":")[2].encode() + rule.source)
    return digest.hexdigest()


def chances_of(source: Source, states: Ints, allocated: Ints) -> Floats:
    """Given the observed states and the subjects allocated, a row each."""
    if source.named:
        from .named import named_chances  # only this needs Numba

        return named_chances(source, states, allocated)
    if source.stored:
        return source.stored.chances(states, allocated)
    return source.spec.chances(list(states.T.copy()), source.problem.horizon)
