"""The design that a trial follows: its identity, and its chance of C in any situation."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..designs.sources import Source, sources_of
from ..designs.specs import specs_of
from ..model import Conduct
from ..store.header import fingerprint
from .form import Outcome
from .log import Log


def source_for(
    design: Any, horizon: int | None, priors: tuple[Any, Any], stack: ExitStack
) -> Source:
    (source,) = sources_of(specs_of([design], stack), horizon, *priors, kind=Conduct)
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


def chances_of(source: Source, subjects: int) -> Callable[[Ints, Ints], Floats]:
    """P(C), from the states seen and the subjects allocated, a row each, up to so many subjects."""
    if source.named:
        from .named import named_chances  # only this needs Numba

        return named_chances(source, subjects)
    if source.stored:
        return source.stored.chances
    return lambda seen, _: source.spec.chances(list(seen.T.copy()), source.problem.horizon)


def next_chance(source: Source, log: Log) -> float:
    if source.named and source.name == "etc":
        source, seen = _exploring(source, log, 2 * int(source.named.settings["m"]))
    else:
        seen = log.seen[-1]
    return float(chances_of(source, len(log))(seen[None], log.allocated[-1:])[0])


def _exploring(source: Source, log: Log, explored: int) -> tuple[Source, Ints]:
    """`etc` commits by its exploration's outcomes alone, once none is pending.

    While the log is in turn it may or may not have committed, so the same choice is made again.
    """
    assert source.named
    seen, wait = log.seen[min(explored, len(log))], max(len(log) - explored, 0)
    if wait and (log.arms != np.arange(len(log)) % 2).any():
        wait = 0
    elif (log.outcomes[:explored] == Outcome.PENDING).any():
        wait += 1
    elif seen[0] == seen[2]:
        wait = 0
    return replace(source, named=source.named.waiting(wait)), seen
