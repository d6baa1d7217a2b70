"""Evaluate designs exactly."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import product
from typing import Any, Unpack

from ..checks import listed, real
from ..design import Design
from ..designs.costs import solving_seconds
from ..designs.resolve import DesignLike, two_arm_designs
from ..forward.ahead import ready_for_passes
from ..forward.law import Law, final_law
from ..inference.boundaries import with_boundaries
from ..runtime.progress import Progress, foretell, shares_of, unwatched
from ..runtime.workers import Workers
from ..schedule import Flags, given_in
from .arms import by_arms
from .cases import Cases, Pair, cases_of
from .measures import Evaluation
from .three_arms import evaluate_three_arms


def evaluate(
    design: DesignLike | Sequence[DesignLike],
    horizon: int | Sequence[int] | None = None,
    *,
    theta: Pair | Sequence[Pair] | None = None,
    means: Sequence[float] | Sequence[Sequence[float]] | None = None,
    grid: float | None = None,
    null: float | None = None,
    drift: float | Sequence[float] = 0.0,
    prior_c: Pair | None = None,
    prior_d: Pair | None = None,
    arms: int | None = None,
    prior_arm: Pair | Sequence[Pair] | None = None,
    tests: bool = False,
    unconditional: bool = False,
    interval: bool = False,
    level: float = 0.95,
    threads: int | None = None,
    progress: Progress = unwatched,
    **flags: Unpack[Flags],
) -> list[Evaluation | Any]:
    """The operating characteristics of each design, at each horizon, drift and theta.

    Each is an `Evaluation` or, for the optimal design on three arms, a `ThreeArmEvaluation`.

    Args:
        design: A design file, a name such as "ucb:alpha=0.18", "FILE.py:NAME", or a function
            f(sC, fC, sD, fD, horizon) on NumPy arrays that returns the probability of C.
        horizon: The number of subjects. A stored design brings its own, and its priors.
        theta: The arms' true success rates. With no theta at all, results average over the priors.
        means: The same for two arms or three.
        arms: 2 or 3. By default, as many as the means, a stored design or the priors have.
        prior_arm: A Beta prior for every arm, or one for each.
        grid, null: The step of a grid of theta over the unit square, or over its diagonal.
        drift: Both rates rise by this much, evenly, from the first subject to the last.
        tests: Add the rejection rates of four tests at the level `alpha`.
        unconditional: As `tests`, with the unconditional test even past T = 500.
        interval: Add the coverage and mean width of the exact interval at `level`.
        flags: The schedule and the stops: `cohort`, `delay`, `look` and the rest.
    """
    given = dict(locals())
    count, settings = by_arms(**given_in(given.pop("flags")), **given)
    if count == 3:
        return [*evaluate_three_arms(design, **settings)]
    del settings["threads"], settings["progress"]
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(threads))
        designs, asked = planned(design, stack, **settings)
        foretell(2 * solving_seconds(designs, threads))  # a pass takes as long as the solve
        results: list[Evaluation] = []
        for each, stage in zip(designs, shares_of(progress, [*map(work_of, designs)]), strict=True):
            with ready_for_passes(each, workers.threads) as ready:
                results += rows_of(ready, asked, workers, stage)
    return results


def planned(
    design: Any, stack: ExitStack, horizon: Any, prior_c: Any, prior_d: Any, drift: Any, **rest: Any
) -> tuple[list[Design], list[Cases]]:
    """The designs and what is asked of each, all checked, from the settings of `by_arms`."""
    flags: Any = {name: rest.pop(name) for name in Flags.__annotations__ if name in rest}
    asked = [cases_of(drift=x, **rest) for x in _drifts(drift)]
    designs = two_arm_designs(design, horizon, prior_c, prior_d, stack, flags)
    for each, cases in product(designs, asked):
        cases.require_room(each)
    return designs, asked


def work_of(design: Design) -> float:
    return float(design.problem.horizon**3.5)


def rows_of(
    design: Design, asked: Sequence[Cases], workers: Workers, progress: Progress
) -> list[Evaluation]:
    design = asked[0].tested(design)
    weights = [4 * design.stopping.needs_boundaries] + [1] * len(asked)
    bounding, *parts = shares_of(progress, weights)
    design = with_boundaries(design, workers, bounding)
    stages = zip(asked, parts, strict=True)
    return [row for cases, part in stages for row in cases.evaluate(design, workers, part)]


def final_laws(
    design: DesignLike | Sequence[DesignLike],
    horizon: int | Sequence[int] | None = None,
    *,
    theta: Pair | Sequence[Pair] | None = None,
    drift: float | Sequence[float] = 0.0,
    prior_c: Pair | None = None,
    prior_d: Pair | None = None,
    threads: int | None = None,
    **flags: Unpack[Flags],
) -> Iterator[Law]:
    """The law of the final state for each row that `evaluate` would give, one at a time."""
    asked = [cases_of(theta, drift=x) for x in _drifts(drift)]
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(threads))
        for each in two_arm_designs(design, horizon, prior_c, prior_d, stack, flags):
            for cases in asked:
                cases.require_room(each)
            with ready_for_passes(each, workers.threads) as ready:
                if ready.stopping.look:
                    ready = with_boundaries(ready, workers, unwatched)
                for outcomes in (x for cases in asked for x in cases.passes(ready)):
                    yield final_law(ready, outcomes, workers, unwatched)


def _drifts(drift: Any) -> list[float]:
    return list(dict.fromkeys(real("The drift", x, -1, 1) for x in listed(drift))) or [0.0]
