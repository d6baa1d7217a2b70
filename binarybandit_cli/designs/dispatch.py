"""Compile a loop once for each rule, and choose among them by number.

Numba cannot cache a kernel that takes the rule as an argument.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..arrays import Floats
from ..runtime.jit import step
from .catalogue import CATALOGUE, Named
from .rules import Trial

Loop = Callable[[int, Any, Trial, Floats], None]  # rule, what to score, trial, where to put scores

SCORES = list(dict.fromkeys(entry.score for entry in CATALOGUE.values() if entry.score))
for _score in SCORES:
    step(_score)


class Scoring(NamedTuple):
    """How a design's scores are found, and turned into chances."""

    code: int = 0  # its place in SCORES
    settings: tuple[float, float] = (0.0, 0.0)
    weights: bool = False
    coupled: bool = False
    burn_in: int = 0
    clip: float = 0.0
    epsilon: float = 0.0  # the chance of choosing at random instead


def code_of(name: str) -> int:
    score = CATALOGUE[name].score
    return SCORES.index(score) if score else 0


def scoring_of(named: Named | None) -> Scoring:
    if not named:
        return Scoring()
    entry, settings = named.entry, named.settings
    first, second, *_ = *(float(settings[key]) for key in entry.parameters), float(named.wait), 0.0
    return Scoring(
        code=code_of(named.name),
        settings=(first, second),
        weights=entry.weights,
        coupled=entry.coupled,
        burn_in=int(settings["burn-in"]),
        clip=float(settings["clip"]),
        epsilon=float(settings.get("epsilon", 0)),
    )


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

    return step(choose, inline=len(codes) < len(SCORES))  # each inlined copy is slow to compile
