"""Compile a loop once for each rule, and choose among them by number.

Numba cannot cache a kernel that takes the rule as an argument.
"""

from collections.abc import Callable
from typing import Any

from ..jit import step
from ..vector import Floats
from .catalogue import CATALOGUE
from .rules import Trial

Loop = Callable[[int, Any, Trial, Floats], None]  # rule, what to score, trial, where to put scores

SCORES = list(dict.fromkeys(entry.score for entry in CATALOGUE.values() if entry.score))
for _score in SCORES:
    step(_score)


def code_of(name: str) -> int:
    score = CATALOGUE[name].score
    return SCORES.index(score) if score else 0


def for_each_rule(loop_over: Callable[[Any], Loop], codes: range = range(len(SCORES))) -> Loop:
    half = len(codes) // 2
    if not half:
        loop = loop_over(score := SCORES[codes[0]])
        loop.__qualname__ += f"_{score.__name__}"  # cached code is linked by name
        return step(loop, inline=False)
    early, late = for_each_rule(loop_over, codes[:half]), for_each_rule(loop_over, codes[half:])
    middle = codes[half]

    def choose(code: int, subjects: Any, trial: Trial, out: Floats) -> None:
        if code < middle:
            early(code, subjects, trial, out)
        else:
            late(code, subjects, trial, out)

    return step(choose)
