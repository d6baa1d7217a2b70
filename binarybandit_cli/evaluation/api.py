"""Evaluate designs exactly: decide which forward passes the cases need, and run them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product, repeat
from typing import Any

import numpy as np

from ..arrays import Floats
from ..checks import items, listed, real
from ..design import Design
from ..designs.resolve import DesignLike, two_arm_designs
from ..errors import InputError
from ..evidence.beta import expected_maximum
from ..forward.law import Law
from ..forward.memory import require_room
from ..forward.outcomes import Outcomes, at_theta, for_reweighting, over_priors
from ..forward.passes import ForwardPass
from ..inference.tests import Thresholds, thresholds_for
from ..model import require_solvable
from ..runtime.progress import Progress, between, shares_of, unwatched
from ..runtime.workers import Workers
from .measures import Evaluation, Points, measure

Pair = tuple[float, float]

ALPHA = 0.05
FINEST_GRID, FINEST_NULL = 0.002, 0.001
NEED_THETA = (
    "share_best",
    "prob_wrong_imbalance",
    "bias",
    "rmse",
    "bias_c",
    "se_c",
    "bias_d",
    "se_d",
)


def evaluate(
    design: DesignLike | Sequence[DesignLike],
    horizon: int | Sequence[int] | None = None,
    *,
    theta: Pair | Sequence[Pair] | None = None,
    grid: float | None = None,
    null: float | None = None,
    drift: float | Sequence[float] = 0.0,
    prior_c: Pair | None = None,
    prior_d: Pair | None = None,
    tests: bool = False,
    alpha: float = ALPHA,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> list[Evaluation]:
    """The operating characteristics of each design, at each horizon, drift and theta.

    Args:
        design: A design file, a name such as "ucb:alpha=0.18", "FILE.py:NAME", or a function
            f(sC, fC, sD, fD, horizon) on NumPy arrays that returns the probability of C.
        horizon: The number of subjects. A stored design brings its own, and its priors.
        theta: The arms' true success rates. With no theta at all, results average over the priors.
        grid, null: The step of a grid of theta over the unit square, or over its diagonal.
        drift: Both rates rise by this much, evenly, from the first subject to the last.
        tests: Add the rejection rates of three tests at the level `alpha`.
    """
    asked = [cases_of(theta, grid, null, x, tests, alpha) for x in _drifts(drift)]
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(threads))
        designs = two_arm_designs(design, horizon, prior_c, prior_d, stack, {})
        for each, cases in product(designs, asked):
            cases.require_room(each)
        results: list[Evaluation] = []
        stages = shares_of(progress, [each.problem.horizon**3.5 for each in designs])
        for each, stage in zip(designs, stages, strict=True):
            with each.ready(workers.threads) as ready:
                for cases, part in zip(asked, shares_of(stage, [1] * len(asked)), strict=True):
                    results += cases.evaluate(ready, workers, part)
    return results


def final_laws(
    design: DesignLike | Sequence[DesignLike],
    horizon: int | Sequence[int] | None = None,
    *,
    theta: Pair | Sequence[Pair] | None = None,
    drift: float | Sequence[float] = 0.0,
    prior_c: Pair | None = None,
    prior_d: Pair | None = None,
    threads: int | None = None,
) -> Iterator[Law]:
    """The law of the final state for each row that `evaluate` would give, one at a time."""
    asked = [cases_of(theta, drift=x) for x in _drifts(drift)]
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(threads))
        for each in two_arm_designs(design, horizon, prior_c, prior_d, stack, {}):
            for cases in asked:
                cases.require_room(each)
            with each.ready(workers.threads) as ready:
                for outcomes in (x for cases in asked for x in cases.passes(ready)):
                    yield ForwardPass(ready, outcomes, workers).run(unwatched)


def _drifts(drift: Any) -> list[float]:
    return list(dict.fromkeys(real("The drift", x, -1, 1) for x in listed(drift))) or [0.0]


def cases_of(
    theta: Any = None,
    grid: float | None = None,
    null: float | None = None,
    drift: float = 0.0,
    tests: bool = False,
    alpha: float = ALPHA,
) -> "Cases":
    level = real("alpha", alpha, 1e-9, 0.999)
    if level != ALPHA and not tests:
        raise InputError("--alpha is the level of the tests. Add --tests.")
    return Cases(points_of(theta, grid, null, drift), float(drift), level if tests else None)


def points_of(theta: Any, grid: float | None, null: float | None, drift: float) -> list[Points]:
    """The theta that were asked for. A grid leaves out the points that would drift past 0 or 1."""
    real("The drift", drift, -1, 1)
    low, high = round(max(0, -drift), 12), round(min(1 - drift, 1), 12)
    name = f"With a drift of {drift:g}, theta" if drift else "Theta"
    pairs = [
        [real(name, x, low, high) for x in items("Theta", pair, 2)] for pair in listed(theta, 1)
    ]
    points = [Points(*np.array(pairs).T)] if pairs else []
    for flag, step, finest in ("null", null, FINEST_NULL), ("grid", grid, FINEST_GRID):
        if step is not None:
            steps = np.arange(0, 1, real(f"The step of --{flag}", step, finest, 1))
            rates = np.unique(np.append(steps, 1).round(12))
            rates = rates[(low <= rates) & (rates <= high)]
            points.append(Points(rates, rates, crossed=flag == "grid"))
    return points


@dataclass(frozen=True)
class Cases:
    """What is asked of each design."""

    points: list[Points]  # none, for the average over the priors
    drift: float
    alpha: float | None

    def __post_init__(self) -> None:
        if not self.points and (self.drift or self.alpha):
            flag = "--drift" if self.drift else "--tests"
            raise InputError(f"{flag} needs true success rates. Give --theta, --null or --grid.")

    @property
    def thetas(self) -> list[Pair]:
        return [
            x
            for points in self.points
            for x in zip(*(x.tolist() for x in points.pairs()), strict=True)
        ]

    @property
    def reweights(self) -> bool:
        """One pass under uniform priors costs about as much as four at a fixed theta."""
        return not self.drift and (self.alpha is not None or len(self.thetas) > 4)

    @property
    def needs_uniform(self) -> bool:
        return self.reweights or self.alpha is not None

    def require_horizon(self, horizon: int) -> None:
        require_solvable(horizon, 2)
        if self.drift and horizon == 1:
            raise InputError("A drift needs at least two subjects.")

    def require_room(self, design: Design) -> None:
        self.require_horizon(design.problem.horizon)
        require_room(design, self.first_pass(design))

    def passes(self, design: Design) -> list[Outcomes]:
        """One for each row."""
        fixed = [at_theta(design.problem.horizon, pair, self.drift) for pair in self.thetas]
        return fixed or [self.first_pass(design)]

    def first_pass(self, design: Design) -> Outcomes:
        """That of the first pass, which needs the most memory."""
        problem = design.problem
        if not self.points:
            return over_priors(problem.horizon, *problem.priors)
        if self.needs_uniform:
            return for_reweighting(problem.horizon)
        widest = max(self.thetas, key=lambda pair: np.prod([x * (1 - x) for x in pair]))
        return at_theta(problem.horizon, widest, self.drift)

    def evaluate(
        self, design: Design, workers: Workers, progress: Progress
    ) -> Iterator[Evaluation]:
        if not self.points:
            yield self._over_priors(design, workers, progress)
            return
        horizon, thresholds = design.problem.horizon, None
        passes = 0 if self.reweights else len(self.thetas)
        forward, testing, measuring, rest = shares_of(
            progress, [4 * self.needs_uniform, 2 * bool(self.alpha), 2 * self.reweights, passes]
        )
        if self.needs_uniform:
            law = ForwardPass(design, for_reweighting(horizon), workers).run(forward)
            thresholds = thresholds_for(law, self.alpha, workers, testing) if self.alpha else None
            if self.reweights:
                stages = shares_of(measuring, [len(points.c) for points in self.points])
                for points, stage in zip(self.points, stages, strict=True):
                    fields = measure(law, points, True, thresholds, workers, stage)
                    yield from self._rows(design, points, fields)
            del law
        for theta, stage in zip(self.thetas, shares_of(rest, [1] * passes), strict=False):
            yield from self._at_theta(design, theta, thresholds, workers, stage)

    def _at_theta(
        self,
        design: Design,
        theta: Pair,
        thresholds: Thresholds | None,
        workers: Workers,
        progress: Progress,
    ) -> Iterator[Evaluation]:
        outcomes = at_theta(design.problem.horizon, theta, self.drift)
        law = ForwardPass(design, outcomes, workers).run(between(progress, 0, 0.95))
        rates = np.array(theta)[:, None]
        fields = measure(
            law,
            Points(*rates + self.drift / 2),
            False,
            thresholds,
            workers,
            between(progress, 0.95, 1),
        )
        return self._rows(design, Points(*rates), fields)

    def _over_priors(self, design: Design, workers: Workers, progress: Progress) -> Evaluation:
        problem = design.problem
        law = ForwardPass(design, self.first_pass(design), workers).run(between(progress, 0, 0.95))
        c, d = (np.array([a / (a + b)]) for a, b in problem.priors)
        fields = measure(law, Points(c, d), False, None, workers, between(progress, 0.95, 1))
        best = problem.horizon * expected_maximum(*problem.priors)
        unknown = np.array([np.nan])
        fields |= dict.fromkeys(NEED_THETA, unknown) | {"regret": best - fields["successes_mean"]}
        return next(self._rows(design, Points(unknown, unknown), fields))

    def _rows(
        self, design: Design, points: Points, fields: dict[str, Floats]
    ) -> Iterator[Evaluation]:
        fields["theta_c"], fields["theta_d"] = points.pairs()
        columns = [np.where(np.isnan(x), None, x).tolist() for x in fields.values()]  # type: ignore[call-overload]
        for label, *values in zip(repeat(design.label), *columns):
            named = dict(zip(fields, values, strict=True))
            yield Evaluation(
                label, design.problem.horizon, drift=self.drift, alpha=self.alpha, **named
            )
