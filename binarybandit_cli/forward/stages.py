"""A design as the forward pass takes it, a few layers at a time."""

from collections.abc import Iterator
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from ..design import ASKED, CHEAP, FOR_EVER, STORED, THOMPSON, Design
from ..designs.brackets import brackets_for, no_brackets
from ..designs.compiled import compiled
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from ..store.strips.expand import expanded, no_actions
from ..store.strips.file import of_two_arms
from ..store.strips.shape import DEPTH, tops_of
from .chooser import Chooser
from .ranking import RANKING
from .thompson import THOMPSONS


class Stage(NamedTuple):
    """How to choose in the layers from t to t + depth - 1."""

    t: int
    depth: int
    chooser: Chooser


def chooser_of(design: Design) -> Chooser:
    problem, lasting = design.problem, design.scoring.memory == FOR_EVER
    rule = compiled(design, problem.horizon, int(lasting))
    if design.scoring.memory != CHEAP:
        RANKING.link()
    if design.scoring.kind == THOMPSON:
        THOMPSONS.link()
    if design.scoring.kind == STORED:  # its switch points serve as scores
        scoring = rule.scoring._replace(weights=False, epsilon=2 * (1 - problem.randomize))
        rule = rule._replace(scoring=scoring)
    c, d = ((a, b) for a, b in problem.priors)
    return Chooser(rule, problem.horizon, (c, d), no_actions(), no_brackets(), (0, 0))


def stages_of(design: Design, workers: Workers, preparing: Progress) -> Iterator[Stage]:
    """From the first layer on, with a break at each look. Each is valid until the next is made."""
    chooser, scoring, tops = (
        chooser_of(design),
        design.scoring,
        tops_of(design.problem.horizon)[::-1],
    )
    if scoring.kind == ASKED:
        for t in range(design.problem.horizon):
            yield Stage(t, 1, chooser)
        return
    stored = scoring.kind == STORED
    passes = expanded(of_two_arms(design.base), tops, workers) if stored else repeat(chooser.layers)
    edges, cheap = np.array([0, *(top + 1 for top in tops)]), scoring.memory == CHEAP
    bounds = repeat(chooser.brackets) if cheap else brackets_for(design, edges, workers, preparing)
    for top, layers, brackets in zip(tops, passes, bounds, strict=False):
        first = max(top + 1 - DEPTH, 0)
        looks = [t for t in design.stopping.look if first < t <= top]
        for start, stop in pairwise([first, *looks, top + 1]):
            yield Stage(start, stop - start, chooser._replace(layers=layers, brackets=brackets))
