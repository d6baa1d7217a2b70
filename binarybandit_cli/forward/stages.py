"""A design as the forward pass takes it, a few layers at a time."""

from collections.abc import Iterator
from itertools import pairwise, repeat
from typing import NamedTuple

from ..design import ASKED, BY_LAYER, STORED, Design
from ..designs.compiled import compiled
from ..runtime.workers import Workers
from ..store.strips.expand import expanded, no_actions
from ..store.strips.file import of_two_arms
from ..store.strips.shape import DEPTH, tops_of
from .chances import Chooser


class Stage(NamedTuple):
    """How to choose in the layers from t to t + depth - 1."""

    t: int
    depth: int
    chooser: Chooser


def chooser_of(design: Design) -> Chooser:
    problem, rule = design.problem, compiled(design, design.problem.horizon, 1)
    if design.scoring.kind == STORED:  # its switch points serve as scores
        scoring = rule.scoring._replace(weights=False, epsilon=2 * (1 - problem.randomize))
        rule = rule._replace(scoring=scoring)
    c, d = ((a, b) for a, b in problem.priors)
    return Chooser(rule, problem.horizon, (c, d), no_actions(), (0, 0))


def stages_of(design: Design, workers: Workers) -> Iterator[Stage]:
    """From the first layer on, with a break at each look. Each is valid until the next is made."""
    chooser, scoring, tops = (
        chooser_of(design),
        design.scoring,
        tops_of(design.problem.horizon)[::-1],
    )
    if scoring.kind == ASKED or scoring.memory == BY_LAYER:
        for t in range(design.problem.horizon):
            chooser.rule.memo[..., : t + 1, : t + 1] = 0
            yield Stage(t, 1, chooser)
        return
    stored = scoring.kind == STORED
    passes = expanded(of_two_arms(design.base), tops, workers) if stored else repeat(chooser.layers)
    for top, layers in zip(tops, passes, strict=False):
        first = max(top + 1 - DEPTH, 0)
        looks = [t for t in design.stopping.look if first < t <= top]
        for start, stop in pairwise([first, *looks, top + 1]):
            yield Stage(start, stop - start, chooser._replace(layers=layers))
