"""Pictures of simulations: regret against T, over the rounds, or for each set of arms."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...simulation.api import Simulation
from .charts import Panel, Series, dots, lines, on_a_line, rejections
from .evaluation_fields import REJECTIONS, grouped, present, values_of
from .output import readable
from .plots import TARGET
from .sections import Section, drawable, horizons_text, stack

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Results = Sequence[Simulation]
Place = Callable[[Simulation], Any]

REGRET = "Pseudo-regret, with two standard errors"
MOST_CASES = 6  # to draw against T


def draw_simulations(
    figure: "Figure", results: Results, bounds: bool, target: float = TARGET
) -> None:
    first, cases = results[0], grouped(results, lambda x: x.means)
    rising = len({(x.design, x.horizon) for x in results}) > len({x.design for x in results})
    if rising and len(cases) <= MOST_CASES:
        sections = _by_horizon(results, bounds, target)
    elif len(cases) == 1 and first.curve is not None:
        sections = _by_round(results, bounds) + _tests(results, target)
    elif _related(results):
        panel = _regret(results, bounds, _gap, "Gap between the two best arms")
        powers = _rejections(results, False, target, _gap, panel.across)
        designs = {label: rows[0].design for label, rows in _named(results, _gap).items()}
        sections = lines([panel, *powers], designs.__getitem__)
        sections += _tests([x for x in results if _is_null(x)], target)
    else:
        sections = dots([_regret(results, bounds, _case)]) + _tests(results, target)
    runs = f"{first.runs:,} run{'s' * (first.runs > 1)}"
    setting = [f"{runs} of {horizons_text(x.horizon for x in results)}"]
    for name, usual in ("cohort", 1), ("delay", 0):
        if len(values := {getattr(x, name) for x in results}) == 1 and values != {usual}:
            setting.append(f"{name} {values.pop()}")
    setting += [f"seed {first.seed}"]
    stack(figure, ", ".join(setting), sections)


def _case(result: Simulation) -> str:
    return f"means {readable('', result.means)}" if result.means else "rates from the priors"


def _gap(result: Simulation) -> float:
    second, best = sorted(result.means or ())[-2:]
    return round(best - second, 12)


def _horizon(result: Simulation) -> int:
    return result.horizon


def _is_null(result: Simulation) -> bool | None:
    return len({*result.means}) == 1 if result.means else None


def _related(results: Results) -> bool:
    """Whether the sets of arms lie along one path, on which the gap says where each is."""
    cases = {x.means or (): x for x in results}
    return on_a_line(list(cases)) and len({*map(_gap, cases.values())}) == len(cases)


def _named(results: Results, place: Place) -> dict[str, list[Simulation]]:
    several = place is not _horizon and len({x.horizon for x in results}) > 1
    named = grouped(results, lambda x: x.design + f", T = {x.horizon}" * several)
    return named if place is _case else {x: sorted(rows, key=place) for x, rows in named.items()}


def _bounds(rows: Results, wanted: bool) -> Any:
    found = values_of(rows, "regret_bound")
    return found if wanted and np.isfinite(found).any() else None


def _regret(results: Results, bounds: bool, place: Place, across: str = "") -> Panel:
    series = {
        label: Series(
            list(map(place, rows)),
            values_of(rows, "regret_mean"),
            2 * values_of(rows, "regret_se"),
            _bounds(rows, bounds),
        )
        for label, rows in _named(results, place).items()
    }
    return Panel(REGRET, series, across, scale="zero")


def _rejections(
    results: Results, null: bool | None, target: float, place: Place, across: str = ""
) -> list[Panel]:
    levels, panels = sorted({x.alpha for x in results if x.alpha}), []
    for field, title in present(results, REJECTIONS).items():
        series = {}
        for label, rows in _named(results, place).items():
            rates = values_of(rows, field)
            error = 2 * np.sqrt(abs(rates * (1 - rates)) / rows[0].runs)
            series[label] = Series(list(map(place, rows)), rates, error)
        panels.append(rejections(title, null, levels, target)(series, across))
    return panels


def _tests(results: Results, target: float) -> list[Section]:
    """Powers and type I errors, apart."""
    kinds = [_rejections(x, null, target, _case) for null, x in grouped(results, _is_null).items()]
    return [section for panels in kinds for section in dots(panels, map(_case, results))]


def _by_horizon(results: Results, bounds: bool, target: float) -> list[Section]:
    panels = []
    for rows in grouped(results, lambda x: x.means).values():
        own = _rejections(rows, null := _is_null(rows[0]), target, _horizon, "Horizon T")
        own = [_regret(rows, bounds, _horizon, "Horizon T")] * (not (null and own)) + own
        panels += [x._replace(title=f"{x.title}\n{drawable(_case(rows[0]), 40)}") for x in own]
    return lines(panels)


def _by_round(results: Results, bounds: bool) -> list[Section]:
    series = {}
    for label, (x, *_) in _named(results, _case).items():
        (rounds, mean, se), bound = x.curve, _bounds([x], bounds)
        at_end = None if bound is None else np.where(rounds == x.horizon, bound, np.nan)
        series[label] = Series(rounds, mean, 2 * se, at_end)
    title = f"{REGRET}\n{drawable(_case(results[0]), 40)}"
    return lines([Panel(title, series, "Round", scale="zero")])
