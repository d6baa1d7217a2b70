"""What is asked of each design, and which forward passes answer it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import items, listed, real, whole
from ..design import Design
from ..errors import InputError
from ..evidence.lead import expected_maximum
from ..forward.blind import splits_at_once
from ..forward.endings import Course, is_product
from ..forward.memory import memory_for, require_room
from ..forward.outcomes import Outcomes, at_theta, for_reaching, for_reweighting, over_priors
from ..inference.boundaries import LISTED, unconditional_boundaries, with_boundaries
from ..inference.conditional import ConditionalTest
from ..inference.interval import Limits, all_intervals
from ..inference.tests import Thresholds
from ..model import require_solvable
from ..runtime.progress import Progress, shares_of, unwatched
from ..runtime.workers import Workers
from .measures import Endings, Evaluation, Fields, measure
from .sums import Points, View

Pair = tuple[float, float]

FINEST_GRID, FINEST_NULL = 0.002, 0.001
ALL_TESTS = 500  # the horizon up to which a pass under uniform priors is cheap
LONGEST_PRODUCT = 10**6  # horizon
LARGEST_PRODUCT = 3e9  # bytes, past which a design that ignores outcomes takes each theta apart
NEED_THETA = "share_best prob_wrong_imbalance bias rmse bias_c se_c bias_d se_d".split()  # noqa: SIM905


def cases_of(
    theta: Any = None,
    grid: float | None = None,
    null: float | None = None,
    drift: float = 0.0,
    tests: bool = False,
    unconditional: bool = False,
    interval: bool = False,
    level: float = 0.95,
) -> "Cases":
    points, level = points_of(theta, grid, null, drift), real("The level", level, 0.5, 0.9999)
    tests = bool(tests or unconditional)
    return Cases(points, float(drift), tests, bool(unconditional), level if interval else None)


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
    unconditional: bool  # at any horizon
    level: float | None  # of the interval, if it is wanted

    def __post_init__(self) -> None:
        flags = {"--drift": self.drift, "--unconditional": self.unconditional}
        for flag, given in (flags | {"--tests": self.tests, "--interval": self.level}).items():
            if given and not self.points:
                raise InputError(
                    f"{flag} needs true success rates. Give --theta, --null or --grid."
                )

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
        return self.tests and not design.stopping.look

    def has_unconditional(self, horizon: int) -> bool:
        return self.unconditional or self.tests and horizon <= ALL_TESTS

    def _unconditional(self, design: Design) -> bool:
        return self.has_unconditional(design.problem.horizon)

    def _many(self, design: Design) -> bool:
        """One pass under uniform priors costs about as much as four at a fixed theta."""
        uniform = for_reweighting(design.problem.horizon)
        return len(self.thetas) > 4 and not (
            is_product(design) and memory_for(design, uniform) > LARGEST_PRODUCT
        )

    def _tests_at_once(self, design: Design) -> bool:
        """Whether the exact test comes from a pass under uniform priors."""
        return self._conditional(design) and (self._unconditional(design) or self._many(design))

    def _reweights(self, design: Design) -> bool:
        return not self.drift and (self._tests_at_once(design) or self._many(design))

    def require_horizon(self, design: Design) -> None:
        horizon = design.problem.horizon
        if is_product(design, self.drift) and splits_at_once(design) and not self.unconditional:
            whole("The horizon T", horizon, 1, LONGEST_PRODUCT)
        else:
            require_solvable(horizon, 2)
        if self.drift and horizon == 1:
            raise InputError("A drift needs at least two subjects.")

    def require_room(self, design: Design) -> None:
        self.require_horizon(design)
        horizon, stopping = design.problem.horizon, self.tested(design).stopping
        reweights, at_once = self._reweights(design), self._tests_at_once(design)
        if stopping.needs_boundaries:
            require_room(design, for_reaching())
        if self._unconditional(design) and not stopping.spending:
            require_room(design, for_reweighting(horizon), LISTED)
        elif reweights or at_once:
            require_room(design, for_reweighting(horizon))
        if not reweights:
            require_room(design, max(self.passes(design), key=_width))
        if self._conditional(design) and not at_once:
            rates = np.add.outer(self.thetas, [0, self.drift])
            widest = float(np.clip(0.5, rates.min(), rates.max()))
            require_room(design, at_theta(horizon, (widest, widest), 0), kept=1)

    def passes(self, design: Design) -> list[Outcomes]:
        """One for each row."""
        horizon, priors = design.problem.horizon, design.problem.priors
        fixed = [at_theta(horizon, pair, self.drift) for pair in self.thetas]
        return fixed or [over_priors(horizon, *priors)]

    def evaluate(
        self, design: Design, workers: Workers, progress: Progress
    ) -> Iterator[Evaluation]:
        design = with_boundaries(self.tested(design), workers, unwatched)
        reweights, at_once = self._reweights(design), self._tests_at_once(design)
        passes = [] if reweights else self.passes(design)
        covers = self._conditional(design) and not at_once
        work = [20 * bool(self.level), 4 * (reweights or at_once), 2 * at_once]
        work += [4 * self._unconditional(design), 2 * reweights] + [1 + 2 * covers] * len(passes)
        limiting, forward, testing, bounding, measuring, *stages = shares_of(progress, work)
        limits, exact = self._limits(design, workers, limiting), ConditionalTest(design, workers)
        uniform: Endings = ()
        layer, thresholds, boundaries = None, None, {}
        if reweights or at_once:
            outcomes = for_reweighting(design.problem.horizon)
            uniform = Course(design, outcomes, workers).endings(forward)
        if at_once:
            exact.set_everywhere(layer := (uniform := list(uniform))[0][0], testing)
        if self._unconditional(design):
            boundaries = unconditional_boundaries(design, layer, workers, bounding)
        if self.tests:
            accepted = exact.accepted if self._conditional(design) else np.empty(0)
            thresholds = Thresholds(design.stopping, accepted, boundaries)
        if reweights:
            views = [View(x, True, thresholds=thresholds, limits=limits) for x in self.points]
            for view, fields in zip(
                views, measure(design, uniform, views, workers, measuring), strict=True
            ):
                yield from self._rows(design, view.points, fields)
        del uniform, layer
        for outcomes, stage in zip(passes, stages, strict=True):
            rates = np.array(
                [[a if outcomes.fixed else a / (a + b)] for a, b in (outcomes.c, outcomes.d)]
            )
            points = Points(*rates + self.drift / 2)
            view = View(points, False, not outcomes.fixed, self.drift, thresholds, limits)
            forward, testing, measuring = shares_of(stage, [19, 40 * covers, 1])
            endings: Endings = Course(design, outcomes, workers).endings(forward)
            if covers:
                exact.set_for((endings := list(endings))[0][0], outcomes, testing)
            (fields,) = measure(design, endings, [view], workers, measuring)
            del endings
            if not outcomes.fixed:
                best = design.problem.horizon * expected_maximum(*design.problem.priors)
                rates[:] = np.nan
                fields |= dict.fromkeys(NEED_THETA, rates[0]) | {
                    "regret": best - fields["successes_mean"]
                }
            yield from self._rows(design, Points(*rates), fields)

    def _limits(self, design: Design, workers: Workers, progress: Progress) -> Limits | None:
        if not self.level:
            return None
        differences = np.unique(np.concatenate([x.differences() for x in self.points]))
        return all_intervals(design, self.level, differences.tolist(), workers, progress)

    def _rows(self, design: Design, points: Points, fields: Fields) -> Iterator[Evaluation]:
        schedule, stopping = design.schedule, design.stopping
        shared: Fields = {
            "design": design.label,
            "horizon": design.problem.horizon,
            "drift": self.drift,
        }
        shared |= {"alpha": stopping.alpha if self.tests or stopping.spending else None}
        shared |= {"one_sided": stopping.one_sided or None, "futility": stopping.futility}
        shared |= {"stop_if_best": stopping.stop_if_best, "level": self.level}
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
