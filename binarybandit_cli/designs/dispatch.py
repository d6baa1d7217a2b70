"""Compile a loop once for each rule, and choose among them by number.

Numba cannot cache a kernel that takes the rule as an argument.
"""

from collections.abc import Callable
from typing import Any

from ..arrays import Floats
from ..design import CHEAP
from ..runtime.jit import step
from .catalogue import CATALOGUE, Entry
from .rules import Trial

Loop = Callable[[int, Any, Trial, Floats], None]  # rule, what to score, trial, where to put scores

_IS_DEAR = {x.score: x.memory != CHEAP for x in CATALOGUE.values() if x.score}
SCORES = sorted(map(step, _IS_DEAR), key=_IS_DEAR.__getitem__)
QUICK = range(len(SCORES) - sum(_IS_DEAR.values()))
DEAR = range(QUICK.stop, len(SCORES))


def code_of(entry: Entry) -> int:
    return SCORES.index(entry.score) if entry.score else 0


def for_each_rule(loop_over: Callable[[Any], Loop], codes: range) -> Loop:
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

    return step(choose, inline=codes not in (QUICK, DEAR))  # each inlined copy is slow to compile
