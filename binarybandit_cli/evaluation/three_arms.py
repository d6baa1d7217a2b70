"""The exact operating characteristics of the optimal design on three arms."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from math import sqrt
from typing import Any, cast

import numpy as np

from ..arrays import Floats
from ..design import STORED, Design
from ..designs.resolve import designs_of
from ..errors import InputError
from ..evidence.lead import expected_maximum
from ..forward.three_arms import Ends, ends_of, final_weights, memory_for
from ..model import ManyArmProblem, Prior
from ..runtime.machine import LATE_SPACE, require_memory
from ..runtime.progress import Progress, shares_of, unwatched
from ..runtime.workers import Workers
from ..solver.protocol import Job
from ..solver.three_arms import ThreeArmSolver
from ..store.blocks.file import ThreeArmDesign
from ..store.blocks.shape import Masks, layer_of, layer_starts

Means = tuple[float, ...]

LEAK = 1e-11  # of probability, past which a design is not taken to be symmetric


@dataclass(frozen=True)
class ThreeArmEvaluation:
    """One design at one horizon and set of means. docs/three-arms.md defines the fields."""

    design: str
    horizon: int
    means: Means | None  # None for the average over the priors
    successes_mean: float
    successes_sd: float
    proportion: float
    regret: float
    pulls: tuple[float, ...]
    priors: tuple[Prior, ...]


def evaluate_three_arms(
    design: Any,
    horizon: Any,
    means: Sequence[Means],
    priors: Sequence[Prior | None],
    threads: int | None = None,
    progress: Progress = unwatched,
) -> list[ThreeArmEvaluation]:
    """Each design at each horizon and means. The settings are those from `by_arms`."""
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(threads))
        designs = designs_of(design, horizon, priors, stack, {})
        for each in designs:
            _require_optimal(each)
        for each in designs:
            _require_room(each, workers)
        work = [x.problem.horizon**6 * (1 if _is_stored(x) else 2) for x in designs]
        stages = zip(designs, shares_of(progress, work), strict=True)
        return [x for each, stage in stages for x in _evaluate(each, means, workers, stage)]


def _is_stored(design: Design) -> bool:
    return isinstance(design, ThreeArmDesign)


def _require_optimal(design: Design) -> None:
    scoring = design.scoring
    if not _is_stored(design) and (scoring.kind != STORED or scoring.burn_in or scoring.floored):
        raise InputError(
            f"With three arms, only the plain optimal design is evaluated exactly. "
            f"For {design.label}, use bb simulate."
        )


def _require_room(design: Design, workers: Workers) -> None:
    problem = cast(ManyArmProblem, design.problem)
    size, remedy = memory_for(problem), "Lower the horizon, or use bb simulate."
    if not _is_stored(design):  # the masks stay, while the solver's values give way to the pass
        size = ThreeArmSolver(problem, None, 64).estimate(Job(workers.threads)).memory_bytes
        size += int(layer_starts(problem.horizon, problem.symmetric)[0]) // 2
        remedy = "Lower the horizon, or evaluate a file from bb solve --out, which takes less."
    require_memory(f"Evaluating T = {problem.horizon}", size, remedy, LATE_SPACE)


def _solved(problem: ManyArmProblem, workers: Workers, progress: Progress) -> list[Masks]:
    """Each layer's masks. Packing them into a file would take longer than finding them."""
    solver = ThreeArmSolver(problem, None, 64)
    solver.set_up(workers, progress)
    solver.begin()
    starts = layer_starts(problem.horizon, problem.symmetric) // 2
    masks, at = np.empty(starts[0] + layer_of(0, True).starts[-1] // 2, np.uint8), 0
    while solver.top >= 0:
        for piece in cast(Iterator[Masks], solver.advance(stored=True)):
            masks[at : at + len(piece)] = piece
            at += len(piece)
    return np.split(masks, starts[::-1][1:])[::-1]


def _ahead(read: Callable[[int], Masks], horizon: int) -> Iterator[Masks]:
    """Each layer, while a thread of its own reads the next."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(read, 0)
        for t in range(1, horizon):
            ready, coming = coming, reader.submit(read, t)
            yield ready.result()
        yield coming.result()


def _evaluate(
    design: Design, means: Sequence[Means], workers: Workers, progress: Progress
) -> list[ThreeArmEvaluation]:
    problem = cast(ManyArmProblem, design.problem)
    cases: Sequence[Means | None] = means or [None]
    weights = [0 if _is_stored(design) else 200, 100, len(cases)]
    solving, pushing, summing = shares_of(progress, weights)
    read: Callable[[int], Masks]
    if isinstance(design, ThreeArmDesign):
        read = design.masks_in
    else:
        read = _solved(problem, workers, solving).__getitem__

    def all_ends(folded: bool) -> list[Ends]:
        final = final_weights(problem, _ahead(read, problem.horizon), folded, workers, pushing)

        def end(rates: Means | None) -> Ends:
            return ends_of(final, problem.horizon, folded, _tables(problem, rates))

        return list(workers.map(end, cases, summing))

    ends = all_ends(problem.symmetric)
    if problem.symmetric and any(abs(x.successes.sum() - 1) > LEAK for x in ends):
        ends = all_ends(False)  # under strong priors, rounding can split a tie from its mirror
    return [_measured(design, *pair) for pair in zip(cases, ends, strict=True)]


def _tables(problem: ManyArmProblem, means: Means | None) -> Floats:
    """By arm, n and s: the chance of s successes and then n - s failures."""
    n = np.arange(problem.horizon + 1)
    s, f = n, np.maximum(n[:, None] - n, 0)
    if means:
        return np.array([rate**s * (1 - rate) ** f for rate in means])
    tables = []
    for a, b in problem.priors:
        successes = np.append(1, (a + n) / (a + b + n))[:-1].cumprod()
        failures = (b + n[:, None]) / (a + b + (n[:, None] + s))
        tables.append(np.vstack([successes, failures]).cumprod(axis=0)[f, s])
    return np.array(tables)


def _measured(design: Design, means: Means | None, ends: Ends) -> ThreeArmEvaluation:
    horizon, priors = design.problem.horizon, design.problem.priors
    totals, mass = np.arange(horizon + 1), ends.successes.sum()
    law, pulls = ends.successes / mass, ends.pulls / mass
    mean = float(law @ totals)
    if means:
        regret = float(pulls @ (max(means) - np.array(means)))
    else:
        regret = max(horizon * expected_maximum(*priors) - mean, 0.0)
    spread, on_arms = sqrt(law @ (totals - mean) ** 2), tuple(pulls.tolist())
    return ThreeArmEvaluation(
        design.label, horizon, means, mean, spread, mean / horizon, regret, on_arms, priors
    )
