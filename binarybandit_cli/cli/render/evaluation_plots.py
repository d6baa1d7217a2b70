"""Pictures of evaluations. Which one is drawn depends on what varies among them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...evaluation.measures import Evaluation
from ...forward.law import Law
from .charts import Panel, Series, dots, lines, on_a_line, rejections
from .ending_plots import distributions, looks
from .evaluation_fields import (
    MEASURES,
    REJECTIONS,
    Results,
    case_of,
    conduct_of,
    drift_of,
    grouped,
    is_null,
    present,
    rates_of,
    values_of,
)
from .heat_maps import heat_maps
from .sections import Section, horizons_text, stack

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CASES = 6  # to draw against T
MOST_HORIZONS = 7  # to draw against theta
SPARE = "prob_empty_arm", "rmse"  # to draw where the arms are equal, if there is no test

Place = Callable[[Evaluation], Any]


def draw_evaluations(
    figure: "Figure", results: Results, grid: bool, laws: Iterable[Law] | None, target: float
) -> None:
    """`laws` is read only if there is a single theta, to draw each design's distributions."""
    first, horizons = results[0], sorted({x.horizon for x in results})
    rising = len({(x.design, x.horizon) for x in results}) > len({x.design for x in results})
    rows, setting = Rows(results, target), horizons_text(horizons)
    if rising and not grid and len(grouped(results, case_of)) <= MOST_CASES:
        sections = _by_horizon(rows)
    elif grid or len(grouped(results, rates_of)) > 1:
        if len(horizons) > MOST_HORIZONS:
            kept = [horizons[round(x)] for x in np.linspace(0, len(horizons) - 1, MOST_HORIZONS)]
            rows = rows.where(lambda x: x.horizon in kept)
            setting += f" ({len(kept)} of the {len(horizons)} are drawn)"
        sections = _over_a_grid(rows) if grid else _by_theta(rows)
    else:
        sections, setting = _one_theta(rows, laws), f"{setting}, {rates_of(first)}"
    drift = drift_of(first) * (len({x.drift for x in results}) == 1)
    stack(figure, setting + drift + conduct_of(results), sections)


@dataclass(frozen=True)
class Rows:
    """Results, and the panels that can be made of them."""

    results: Results
    target: float

    def where(self, wanted: Callable[[Evaluation], Any]) -> "Rows":
        return replace(self, results=list(filter(wanted, self.results)))

    def named(self, by_horizon: bool = True) -> dict[str, Results]:
        """The rows of each design, horizon and drift, under a label that names what varies."""
        horizons = by_horizon and len({x.horizon for x in self.results}) > 1
        drifts = len({x.drift for x in self.results}) > 1

        def label(x: Evaluation) -> str:
            return x.design + f", T = {x.horizon}" * horizons + f", drift {x.drift:g}" * drifts

        return dict(grouped(self.results, label))

    def series(self, field: str, place: Place) -> dict[str, Series]:
        found = {}
        for label, rows in self.named(by_horizon=place is not _horizon).items():
            rows = rows if place is rates_of else sorted(rows, key=place)
            found[label] = Series(list(map(place, rows)), values_of(rows, field))
        return found

    def measures(self, fields: Iterable[str], place: Place, across: str = "") -> list[Panel]:
        titles = present(self.results, {x: MEASURES[x] for x in fields})
        return [
            Panel(title, self.series(x, place), across, scale="free" if x == "bias" else "zero")
            for x, title in titles.items()
        ]

    def tests(self, null: bool | None, place: Place, across: str = "") -> list[Panel]:
        return [self.test(x, null, place, across) for x in present(self.results, REJECTIONS)]

    def test(self, field: str, null: bool | None, place: Place, across: str) -> Panel:
        panel = rejections(REJECTIONS[field], null, self.levels, self.target)
        return panel(self.series(field, place), across)

    def lines(self, panels: list[Panel]) -> list[Section]:
        designs = {label: rows[0].design for label, rows in self.named().items()}
        return lines(panels, designs.__getitem__)

    def dots(self, panels: list[Panel]) -> list[Section]:
        return dots(panels, map(rates_of, self.results))

    @property
    def levels(self) -> list[float]:
        return sorted({x.alpha for x in self.results if x.alpha})

    @property
    def valid_test(self) -> list[str]:
        valid = "reject", "reject_exact", "reject_unconditional"
        return [x for x in present(self.results, REJECTIONS) if x in valid][:1]


def _horizon(result: Evaluation) -> int:
    return result.horizon


def _by_horizon(rows: Rows) -> list[Section]:
    """Regret where the arms differ, and the valid test's rejection rate if it was found."""
    cases = {x: replace(rows, results=own) for x, own in grouped(rows.results, case_of).items()}
    axis = _horizon, "Horizon T"
    found = [
        (case, panel)
        for case, own in cases.items()
        for panel in own.measures(["regret"] * (not is_null(own.results[0])), *axis)
    ]
    found += [
        (case, own.test(field, is_null(own.results[0]), *axis))
        for case, own in cases.items()
        for field in rows.valid_test
    ]
    found = found or [
        (case, panel) for case, own in cases.items() for panel in own.measures(SPARE, *axis)
    ]
    return lines([panel._replace(title=f"{panel.title}\n{case}") for case, panel in found])


def _theta_axis(results: Results) -> tuple[Place, str]:
    """For rates that lie on a line."""
    first = results[0]
    if all(map(is_null, results)):
        return lambda x: x.theta_c, "θ on both arms"
    if len({x.theta_c for x in results}) == 1:
        return lambda x: x.theta_d, f"θD, with θC = {first.theta_c:g}"
    if len({x.theta_d for x in results}) == 1:
        return lambda x: x.theta_c, f"θC, with θD = {first.theta_d:g}"
    low, *_, high = sorted(results, key=lambda x: x.theta_c or 0)
    return lambda x: x.theta_c, f"θC, as θD goes from {low.theta_d:g} to {high.theta_d:g}"


def _related(rows: Rows) -> bool:
    return on_a_line(list({(x.theta_c, x.theta_d) for x in rows.results}))


def _null(rows: Rows, otherwise: Iterable[str] = ()) -> list[Section]:
    """The type I error, apart from the power and so on a scale of its own."""
    if not _related(null := rows.where(is_null)):
        return rows.dots(null.tests(True, rates_of))
    axis = _theta_axis(null.results)
    return null.lines(null.tests(True, *axis) or null.measures(otherwise, *axis))


def _by_theta(rows: Rows) -> list[Section]:
    """Lines join rates only along one path. Equal rates that make a path of their own go apart."""
    fields, apart = ["regret", "share_c", "bias", "subjects_mean"], _related(rows.where(is_null))
    null = _null(rows, SPARE * apart)
    unequal = rows.where(lambda x: not is_null(x))
    if not unequal.results and apart:
        enrolled = rows.measures(["subjects_mean"], *_theta_axis(rows.results))
        return null + rows.lines(enrolled)
    if _related(main := unequal if apart else rows):
        axis = _theta_axis(main.results)
        return main.lines(main.measures(fields, *axis) + main.tests(False, *axis)) + null
    powers = unequal.tests(False, rates_of)
    return rows.dots(main.measures(fields, rates_of)) + rows.dots(powers) + null


def _over_a_grid(rows: Rows) -> list[Section]:
    tests = ["reject_z"] * (rows.results[0].reject_z is not None) + rows.valid_test
    fields = ["regret", "bias", *(tests or ["share_c"])]
    return [heat_maps(rows.named(), x, rows.levels, rows.target) for x in fields] + _null(rows)


def _one_theta(rows: Rows, laws: Iterable[Law] | None) -> list[Section]:
    each = {label: results[0] for label, results in rows.named().items()}
    if any(x.looks for x in rows.results):
        sections = looks(each)
    elif laws is None:
        sections = dots(rows.measures(["regret", "share_c", "bias"], rates_of))
    else:
        sections = [distributions(list(each), laws)]
    return sections + dots(rows.tests(is_null(rows.results[0]), rates_of))
