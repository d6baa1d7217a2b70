"""A two-arm problem's finale, on the final states that can follow a start."""

import hashlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..errors import InputError
from ..model import MAX_REWARD, CohortProblem, Problem, State
from ..runtime.progress import Progress, unwatched
from ..runtime.usercode import call_on_states
from ..runtime.workers import Workers
from ..store.strips.shape import WIDTH

PER_REWARD = 15e-9  # seconds


class Survey(NamedTuple):
    """What a finale's values show."""

    problem: Problem  # with their digest
    low: float = 0.0
    range: float = 0.0
    symmetric: bool = False  # in what the arms add to the start


def rewards_in(problem: Problem, start: State, half: int, n: int, first: int) -> Floats:
    """The finale after n more subjects on the minor arm, which is D in half 0 and C in half 1.

    Rows are that arm's new successes, from `first` to `first` + WIDTH. Cells are the other's.
    """
    finale = problem.finale
    assert finale
    assert finale.function
    s, f, minor_s, minor_f = start[2:] + start[:2] if half else start
    rows = np.arange(first, min(first + WIDTH, n) + 1)
    cells = np.arange(problem.horizon - sum(start) - n + 1)
    along = [np.tile(x, len(rows)) for x in (s + cells, f + cells[::-1])]
    across = [x.repeat(len(cells)) for x in (minor_s + rows, minor_f + n - rows)]
    counts = across + along if half else along + across
    values = call_on_states(f"The finale {finale.name}", finale.function, counts)
    return values.reshape(len(rows), len(cells))


def rewards_on(problem: Problem, nC: int, nD: int, sC: Ints, sD: Ints) -> Floats | float:
    """The finale, if there is one, by sD and sC."""
    if not (finale := problem.finale) or not finale.function:
        return 0.0
    along, across = np.tile(sC, len(sD)), sD.repeat(len(sC))
    counts = [along, nC - along, across, nD - across]
    return call_on_states(f"The finale {finale.name}", finale.function, counts).reshape(len(sD), -1)


def survey_finale(
    problem: Problem, start: State, workers: Workers, progress: Progress = unwatched
) -> Survey:
    """Call the finale, if there is one, on every state in which the trial may end."""
    if not problem.finale:
        return Survey(problem)
    np.empty(2**24, np.uint8)  # once malloc has freed this, it recycles the finale's temporaries

    def survey_block(n: int) -> tuple[float, float, bool, bytes]:
        low, high, symmetric, digest = np.inf, -np.inf, True, hashlib.sha256()
        for first in range(0, n + 1, WIDTH):
            workers.check()
            pair = rewards_in(problem, start, 0, n, first), rewards_in(problem, start, 1, n, first)
            symmetric &= np.array_equal(*pair)
            for values in pair:
                low, high = min(low, values.min()), max(high, values.max())
                digest.update(values.data)
        return low, high, symmetric, digest.digest()

    blocks = range((problem.horizon - sum(start)) // 2 + 1)
    found = workers.map(survey_block, blocks, lambda done: progress(done**2))
    lows, highs, symmetries, digests = zip(*found, strict=True)
    for look in problem.stopping.look if isinstance(problem, CohortProblem) else ():
        early = survey_finale(Problem(look, finale=problem.finale), start, workers)
        assert early.problem.finale
        lows, highs = (*lows, early.low), (*highs, early.low + early.range)
        digests += (early.problem.finale.digest.encode(),)
        symmetries += (early.symmetric,)
    low, span = float(min(lows)), float(max(highs)) - float(min(lows))
    if span > MAX_REWARD:
        raise InputError(
            f"The finale {problem.finale.name} has a range of {span:g}, and the limit is "
            f"{MAX_REWARD:g}: beyond it, rounding would hide single successes. Scale it down."
        )
    finale = replace(problem.finale, digest=hashlib.sha256(b"".join(digests)).hexdigest())
    return Survey(replace(problem, finale=finale), low, span, all(symmetries))
