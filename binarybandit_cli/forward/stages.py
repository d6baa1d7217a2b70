"""A design as the forward pass takes it, a few layers at a time."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from ..designs.catalogue import Cost
from ..designs.dispatch import scoring_of
from ..designs.sources import Source
from ..designs.thompson import log_tables
from ..runtime.workers import Workers
from ..store.strips.expand import expanded, memory_for_layers, no_layers
from ..store.strips.shape import DEPTH, tops_of
from .chances import GIVEN, SCORED, STORED, THOMPSON, Chooser


class Stage(NamedTuple):
    """How to choose in the layers from t to t + depth - 1."""

    t: int
    depth: int
    chooser: Chooser


def _cost(source: Source) -> Cost:
    return source.named.entry.cost if source.named else Cost.CHEAP


def memory_for_stages(source: Source) -> int:
    if source.stored:
        return memory_for_layers(source.stored)
    return 0 if _cost(source) is Cost.CHEAP else 16 * source.problem.horizon**2


def _chooser(source: Source) -> Chooser:
    horizon, priors = source.problem.horizon, (source.problem.prior_c, source.problem.prior_d)
    kind, scoring, tables = SCORED, scoring_of(source.named), np.empty((0, 0))
    if source.stored:
        kind, scoring = STORED, scoring._replace(epsilon=2 * (1 - source.problem.randomize))
    elif source.spec.rule:
        kind = GIVEN
    elif source.name == "thompson":
        kind, tables = THOMPSON, log_tables(*priors, horizon)
    memos = 0 if _cost(source) is Cost.CHEAP else len(set(priors))
    memo = np.full((memos, horizon, horizon), np.nan)
    return Chooser(kind, horizon, priors, scoring, memo, tables, no_layers())


def stages_of(source: Source, workers: Workers) -> Iterator[Stage]:
    """From the first layer to the last. A stage is valid until the next is asked for."""
    chooser, tops = _chooser(source), tops_of(source.problem.horizon)[::-1]
    if source.spec.rule or _cost(source) is Cost.BY_LAYER:
        for t in range(source.problem.horizon):
            chooser.memo[:, : t + 1, : t + 1] = np.nan
            yield Stage(t, 1, chooser)
        return
    passes = expanded(source.stored, tops, workers) if source.stored else repeat(chooser.layers)
    for top, layers in zip(tops, passes, strict=False):
        depth = min(top + 1, DEPTH)
        yield Stage(top + 1 - depth, depth, chooser._replace(layers=layers))
