"""The exact figures of one design."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import roots_sh_jacobi

from ..arrays import Floats
from ..design import Design
from ..evaluation.api import evaluate, final_laws
from ..evaluation.cases import cases_of
from ..evaluation.measures import Evaluation
from ..evaluation.sums import Points
from ..forward.law import Law
from ..model import Prior
from ..runtime.progress import Progress, between, shares_of
from ..runtime.workers import Workers
from .scope import Scope

NULL_STEP = 0.005

Rows = list[Evaluation]


class Average(NamedTuple):
    """Over a prior."""

    successes: float
    for_d: float


class Exact(NamedTuple):
    null: Rows  # by common rate, with futility ignored
    alike: Evaluation  # the same, at the scope's rate
    drifting: list[Rows]  # the same as rates rise, and as they fall
    main: Rows  # at the scope's thetas
    drifted: list[Evaluation | None]  # where D is better, as rates rise and as they fall
    by_control: Rows  # at the difference
    in_range: Rows  # the same, over the control range
    by_difference: Rows  # at the scope's rate of C
    arms: list[list[list[int]]]  # by theta and arm, the 5th and 95th percentiles of those analysed
    averages: list[Average]  # over the design's priors, and then the scope's


def error_of(row: Evaluation) -> float:
    """The chance of deciding for either arm."""
    return (row.reject_for_d or 0) + (row.reject_for_c or 0)


def middle_of(row: Evaluation) -> float:
    """C's rate halfway through the trial."""
    return (row.theta_c or 0) + row.drift / 2


def worst(rows: Sequence[Evaluation]) -> Evaluation:
    return max(rows, key=error_of)


def _arms(law: Law) -> list[list[int]]:
    counts = (lambda sC, fC, sD, fD: sC + fC), (lambda sC, fC, sD, fD: sD + fD)
    return [law.distribution(x).cumsum().searchsorted([0.05, 0.95]).tolist() for x in counts]


def _quadrature(horizon: int, priors: Sequence[Prior]) -> tuple[Points, Floats]:
    """Gauss's rule is exact here: a mean is a polynomial of degree T at most in each rate."""
    (c, by_c), (d, by_d) = (roots_sh_jacobi(horizon // 2 + 1, a + b - 1, a) for a, b in priors)
    return Points(c, d, crossed=True), np.outer(by_c / by_c.sum(), by_d / by_d.sum()).ravel()


def _average(rows: Rows, weights: Floats) -> Average:
    return Average(*(weights @ [(x.successes_mean, x.reject_for_d or 0) for x in rows]).tolist())


def _at(design: Design, sets: list[Points], workers: Workers, progress: Progress) -> list[Rows]:
    """One forward pass serves them all."""
    (cases := replace(cases_of(), points=sets)).require_room(design)
    rows = cases.evaluate(design, workers, progress)
    return [list(islice(rows, len(points.pairs()[0]))) for points in sets]


def exact_figures(design: Design, scope: Scope, workers: Workers, progress: Progress) -> Exact:
    steady, *stages = shares_of(progress, [1, 1, 1])
    gap, threads, drifts = scope.difference, workers.threads, (scope.drift, -scope.drift)
    rules = [_quadrature(design.problem.horizon, x) for x in scope.beliefs.values()]
    common = np.append(scope.rate, np.linspace(0, 1, round(1 / NULL_STEP) + 1))
    controls = np.linspace(0, 1 - gap, 81), np.linspace(*scope.control, 41)
    others = np.linspace(max(scope.rate - gap, 0), min(scope.rate + 2 * gap, 1), 31)
    sets = [
        Points(*np.transpose(scope.thetas)),
        *(Points(x, np.minimum(x + gap, 1)) for x in controls),
        Points(np.full_like(others, scope.rate), others),
        *(points for points, _ in rules),
    ]
    unbound = design.but(stopping=replace(design.stopping, futility=None))
    if design.stopping == unbound.stopping:
        null, *found = _at(design, [Points(common, common), *sets], workers, steady)
    else:
        (null,) = _at(unbound, [Points(common, common)], workers, between(steady, 0, 0.5))
        found = _at(design, sets, workers, between(steady, 0.5, 1))
    main, by_control, in_range, by_difference, *believed = found
    own = _average(evaluate(design, threads=threads), np.ones(1))
    return Exact(
        null=null[1:],
        alike=null[0],
        drifting=[
            evaluate(
                unbound,
                theta=[(start, start) for start in scope.starts(drift)],
                drift=drift,
                threads=threads,
                progress=stage,
            )
            for drift, stage in zip(drifts, stages, strict=True)
        ],
        main=main,
        drifted=[_drifted(design, scope, x, threads) for x in drifts],
        by_control=by_control,
        in_range=in_range,
        by_difference=by_difference,
        arms=list(map(_arms, final_laws(design, theta=scope.thetas, threads=threads))),
        averages=[own, *(_average(x, rule[1]) for x, rule in zip(believed, rules, strict=True))],
    )


def _drifted(design: Design, scope: Scope, drift: float, threads: int) -> Evaluation | None:
    """Where D is better, with the scope's rates halfway through, unless they pass 0 or 1."""
    c, d = (round(x - drift / 2, 12) for x in scope.thetas[1])
    if c < round(max(-drift, 0), 12) or d > round(min(1 - drift, 1), 12):
        return None
    return evaluate(design, theta=(c, d), drift=drift, threads=threads)[0]
