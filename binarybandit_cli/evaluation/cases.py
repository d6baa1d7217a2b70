"""What is asked of each design, and which forward passes answer it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import items, listed, real
from ..design import Design
from ..errors import InputError
from ..evidence.beta import expected_maximum
from ..forward.endings import Course
from ..forward.law import Law
from ..forward.memory import require_room
from ..forward.outcomes import Outcomes, at_theta, for_reaching, for_reweighting, over_priors
from ..inference.boundaries import with_boundaries
from ..inference.tests import thresholds_for
from ..model import require_solvable
from ..runtime.progress import Progress, between, shares_of, unwatched
from ..runtime.workers import Workers
from .measures import Endings, Evaluation, Fields, measure
from .sums import Points, View

Pair = tuple[float, float]

FINEST_GRID, FINEST_NULL = 0.002, 0.001
NEED_THETA = "share_best prob_wrong_imbalance bias rmse bias_c se_c bias_d se_d".split()  # noqa: SIM905


def cases_of(
    theta: Any = None,
    grid: float | None = None,
    null: float | None = None,
    drift: float = 0.0,
    tests: bool = False,
) -> "Cases":
    return Cases(points_of(theta, grid, null, drift), float(drift), bool(tests))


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
    points: list[Points]  # none, for the average over the priors
    drift: float
    tests: bool

    def __post_init__(self) -> None:
        if not self.points and (self.drift or self.tests):
            flag = "--drift" if self.drift else "--tests"
            raise InputError(f"{flag} needs true success rates. Give --theta, --null or --grid.")

    @property
    def thetas(self) -> list[Pair]:
        return [
            x
            for points in self.points
            for x in zip(*(x.tolist() for x in points.pairs()), strict=True)
        ]

    def tested(self, design: Design) -> Design:
        """Without --tests, a level or a side asks for a boundary at the end."""
        return design if self.tests else design.but(stopping=design.stopping.with_a_test())

    def _conditional(self, design: Design) -> bool:
        """Whether the exact test is wanted, which needs a pass under uniform priors."""
        return self.tests and not design.stopping.look

    def _reweights(self, design: Design) -> bool:
        """One pass under uniform priors costs about as much as four at a fixed theta."""
        return not self.drift and (self._conditional(design) or len(self.thetas) > 4)

    def require_horizon(self, horizon: int) -> None:
        require_solvable(horizon, 2)
        if self.drift and horizon == 1:
            raise InputError("A drift needs at least two subjects.")

    def require_room(self, design: Design) -> None:
        horizon = design.problem.horizon
        self.require_horizon(horizon)
        if self.tested(design).stopping.needs_boundaries:
            require_room(design, for_reaching())
        elif self._conditional(design) or self._reweights(design):
            require_room(design, for_reweighting(horizon))
        if self.drift or not self._reweights(design):
            require_room(design, max(self.passes(design), key=_width))

    def passes(self, design: Design) -> list[Outcomes]:
        """One for each row."""
        horizon, priors = design.problem.horizon, design.problem.priors
        fixed = [at_theta(horizon, pair, self.drift) for pair in self.thetas]
        return fixed or [over_priors(horizon, *priors)]

    def evaluate(
        self, design: Design, workers: Workers, progress: Progress
    ) -> Iterator[Evaluation]:
        design = with_boundaries(self.tested(design), workers, unwatched)
        reweights, conditional = self._reweights(design), self._conditional(design)
        passes = [] if reweights else self.passes(design)
        forward, testing, measuring, *stages = shares_of(
            progress,
            [4 * (reweights or conditional), 2 * self.tests, 2 * reweights] + [1] * len(passes),
        )
        uniform: Endings = ()
        if reweights or conditional:
            uniform = Course(design, for_reweighting(design.problem.horizon), workers).endings(
                forward
            )
        law = Law((uniform := list(uniform))[0][0]) if conditional else None
        thresholds = thresholds_for(design.stopping, law, workers, testing) if self.tests else None
        if reweights:
            views = [View(points, True, thresholds=thresholds) for points in self.points]
            for view, fields in zip(
                views, measure(design, uniform, views, workers, measuring), strict=True
            ):
                yield from self._rows(design, view.points, fields)
        del uniform, law
        for outcomes, stage in zip(passes, stages, strict=True):
            rates = np.array(
                [[a if outcomes.fixed else a / (a + b)] for a, b in (outcomes.c, outcomes.d)]
            )
            view = View(
                Points(*rates + self.drift / 2), False, not outcomes.fixed, self.drift, thresholds
            )
            endings = Course(design, outcomes, workers).endings(between(stage, 0, 0.95))
            (fields,) = measure(design, endings, [view], workers, between(stage, 0.95, 1))
            if not outcomes.fixed:
                best = design.problem.horizon * expected_maximum(*design.problem.priors)
                rates[:] = np.nan
                fields |= dict.fromkeys(NEED_THETA, rates[0]) | {
                    "regret": best - fields["successes_mean"]
                }
            yield from self._rows(design, Points(*rates), fields)

    def _rows(self, design: Design, points: Points, fields: Fields) -> Iterator[Evaluation]:
        schedule, stopping = design.schedule, design.stopping
        shared: Fields = {
            "design": design.label,
            "horizon": design.problem.horizon,
            "drift": self.drift,
        }
        shared |= {"alpha": stopping.alpha if self.tests or stopping.spending else None}
        shared |= {"one_sided": stopping.one_sided or None, "futility": stopping.futility}
        shared |= {"stop_if_best": stopping.stop_if_best}
        if stopping.decides or not schedule.immediate:
            shared |= vars(schedule)
        if stopping.decides:
            shared |= {
                "one_sided": stopping.one_sided,
                "looks": stopping.look,
                "efficacy": stopping.boundaries,
            }
        fields["theta_c"], fields["theta_d"] = points.pairs()
        columns = [_as_python(values) for values in fields.values()]
        for values in zip(*columns, strict=True):
            yield Evaluation(**shared, **dict(zip(fields, values, strict=True)))


def _as_python(values: Any) -> list[Any]:
    """By point: a number, None where it is undefined, or a tuple."""
    if values.ndim > 1:
        return list(map(tuple, values.tolist()))
    return [None if x != x else x for x in values.tolist()]


def _width(outcomes: Outcomes) -> float:
    return outcomes.c[0] * (1 - outcomes.c[0]) * outcomes.d[0] * (1 - outcomes.d[0])
