"""The report's line charts, as coordinates for the template to draw."""

from collections.abc import Callable, Sequence
from math import ceil, floor, log10
from typing import Any, NamedTuple

import numpy as np

from ..evaluation.measures import Evaluation
from .exact import error_of, middle_of
from .findings import Findings

LEFT, RIGHT, TOP, BOTTOM = 44, 328, 10, 168  # of the plotting area


class Axis(NamedTuple):
    ticks: list[float]
    start: float
    end: float

    def place(self, values: Any) -> Any:
        return np.interp(values, [self.ticks[0], self.ticks[-1]], [self.start, self.end]).round(1)


class Line(NamedTuple):
    style: str  # its class in the template
    x: Any
    y: Any


class Chart(NamedTuple):
    x: Axis
    y: Axis
    lines: list[Line]

    def points(self, line: Line) -> str:
        places = zip(self.x.place(line.x), self.y.place(line.y), strict=True)
        return " ".join(f"{x:g},{y:g}" for x, y in places)


def _ticks(values: Any) -> list[float]:
    """Round numbers that span the values, in about five steps."""
    low, high = round(min(values), 9), round(max(values), 9)
    high = high if high > low else low + 1
    unit = 10.0 ** floor(log10((high - low) / 6))
    step = next(unit * x for x in (1, 2, 5, 10) if 6 * unit * x >= high - low)
    first, last = floor(round(low / step, 9)), ceil(round(high / step, 9))
    return [round(step * k, 12) for k in range(first, last + 1)]


def _chart(lines: list[Line], *shown: float) -> Chart:
    """Its vertical axis spans the values `shown` too."""
    across, up = np.hstack([x.x for x in lines]), np.hstack([*(x.y for x in lines), *shown])
    return Chart(Axis(_ticks(across), LEFT, RIGHT), Axis(_ticks(up), BOTTOM, TOP), lines)


Measure = Callable[[Evaluation], Any]


def _line(style: str, rows: Sequence[Evaluation], x: Measure, y: Measure) -> Line:
    rows = [row for row in rows if y(row) is not None]
    return Line(style, list(map(x, rows)), list(map(y, rows)))


def _difference(row: Any) -> Any:
    return row.theta_d - row.theta_c


def _power(row: Evaluation) -> Any:
    return row.reject_for_d


def charts_of(found: Findings) -> dict[str, Chart]:
    scope, horizon = found.scope, found.file.problem.horizon
    both = {"blocks": found.blocks, "design": found.design}

    def curves(name: str, x: Measure, y: Measure) -> list[Line]:
        return [_line(style, getattr(z.exact, name), x, y) for style, z in both.items()]

    def by_difference(y: Measure, *shown: float) -> Chart:
        return _chart(curves("by_difference", _difference, y), *shown)

    level = Line("limit", [0, 1], [found.alpha] * 2)
    target = Line("limit", scope.control, [scope.target] * 2)
    differences = [_difference(row) for row in found.design.exact.by_difference]
    span = [min(differences), max(differences)]
    marks = [Line("limit", span, [y] * 2) for y in (found.alpha, scope.target)]
    drifting = [
        _line(f"{style} {way}", rows, middle_of, error_of)
        for style, z in both.items()
        for way, rows in zip(("rising", "falling"), z.exact.drifting, strict=True)
    ]
    shares = {style: z.planned.shares for style, z in both.items()}
    subjects = {style: np.arange(len(x)) + 1 for style, x in shares.items()}
    out, (_, low, high) = subjects["design"], shares["design"].T
    band = Line("band", [*out, *out[::-1]], [*low, *high[::-1]])
    return {
        "error": _chart([level, *curves("null", middle_of, error_of)], 0),
        "drift": _chart([level, *drifting], 0),
        "power_by_control": _chart(
            [target, level._replace(x=scope.control), *curves("by_control", middle_of, _power)],
            0,
            1,
        ),
        "power": _chart([*marks, *curves("by_difference", _difference, _power)], 0, 1),
        "on_d": by_difference(lambda row: horizon * (1 - row.share_c), 0, horizon),
        "enrolled": by_difference(lambda row: row.subjects_mean, 0, horizon),
        "bias": by_difference(lambda row: row.bias, -0.01, 0.01),
        "shares": _chart([band, *(Line(x, subjects[x], shares[x][:, 0]) for x in both)], 0, 1),
    }
