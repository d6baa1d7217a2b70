"""Compile a loop for each rule that a job uses, and choose among them by number."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Floats
from ..design import CHEAP, Scoring, Settings
from ..runtime.jit import step
from ..runtime.linked import Linked
from .catalogue import CATALOGUE, Entry
from .rules import Arm, Trial

Loop = Callable[[Any, Trial, Floats], None]  # what to score, the trial, where to put the scores

SCORES = [step(x) for x in dict.fromkeys(x.score for x in CATALOGUE.values()) if x]
ANY_ARM = Arm(0, 0.0, 0.0, 0.0, 0.0, 0.0)
ANY_TRIAL = Trial(0, 0, 0.0, 0, 0, Settings(), np.empty((0, 0)))

_LOOPS: dict[bool, list[Linked]] = {False: [], True: []}  # by whether they are for dear scores


def code_of(entry: Entry) -> int:
    return SCORES.index(entry.score) if entry.score else 0


def for_each_rule(
    loop_over: Callable[[Any], Loop], example: Any, dear: bool = False
) -> Callable[[int, Any, Trial, Floats], None]:
    """A step that runs the loop of the rule with a code, on subjects like the example."""
    loops = list(map(loop_over, SCORES))
    for loop, score in zip(loops, SCORES, strict=True):
        loop.__qualname__ += f"_{score.__name__}"  # code is cached by name
    _LOOPS[dear].append(linked := Linked(loops, lambda: (example, ANY_TRIAL, np.empty(0))))
    call = linked.call

    def run(code: int, subjects: Any, trial: Trial, out: Floats) -> None:
        call(code, (subjects, trial, out))

    return step(run)


def link_rule(scoring: Scoring) -> None:
    """Into the loops of every module that has been imported."""
    for loops in _LOOPS[scoring.memory != CHEAP]:
        loops.link(scoring.code)
