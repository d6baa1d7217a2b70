"""Evaluations for a person to read in 80 columns."""

import re
import shutil
import sys
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from ...evaluation.measures import Evaluation
from ...inference.tests import TAILS, TESTS
from .output import print_table, printable

Results = Sequence[Evaluation]

LISTED = 121  # points of a grid, beyond which it is summarised

MEASURES = {
    "successes_mean": "Successes",
    "successes_sd": "  standard deviation",
    "proportion": "  proportion",
    "regret": "Regret",
    "share_c": "Share on C",
    "share_best": "Share on the better arm",
    "prob_wrong_imbalance": "P(wrong imbalance)",
    "prob_empty_arm": "P(an arm is empty)",
    "bias": "Bias of D - C",
    "rmse": "RMSE of D - C",
    "prob_under_minimum": "P(under the minimum)",
    "subjects_mean": "Subjects enrolled",
    "reject_for_d": "Decides for D",
    "reject_for_c": "Decides for C",
    "prob_futile": "Stops for futility",
}
for test in TESTS:
    MEASURES[f"reject_{test}"] = f"Rejects: {test} test"
    MEASURES |= {f"reject_{test}_{tail}": f"  for {tail.upper()}" for tail in TAILS}
MEASURES |= {"coverage": "Interval: coverage", "mean_width": "  mean width"}
BY_TAIL = {f"reject_{test}_{tail}" for test in TESTS for tail in TAILS}
REJECTIONS = {"reject": "the decision"} | {f"reject_{test}": f"{test} test" for test in TESTS}
WORST = "regret", "prob_wrong_imbalance", "prob_empty_arm", "bias", "rmse"
BRIEF = {"successes_mean": "successes", "regret": "regret", "share_c": "on C", "bias": "bias"}
BRIEF |= {"subjects_mean": "enrolled", "reject": "decides"}
BRIEF |= {f"reject_{test}": f"{test[:6]}\ntest" for test in TESTS}
INTERVAL = {"coverage": "coverage", "mean_width": "mean width"}


def grouped(results: Results, key: Callable[[Evaluation], Any]) -> dict[Any, list[Evaluation]]:
    groups: dict[Any, list[Evaluation]] = {}
    for value, run in groupby(results, key):
        groups.setdefault(value, []).extend(run)
    return groups


def case_of(result: Evaluation) -> str:
    return rates_of(result) + drift_of(result)


def rates_of(result: Evaluation) -> str:
    return "over the priors" if result.theta_c is None else f"theta {_theta(result)}"


def drift_of(result: Evaluation) -> str:
    return f", drift {result.drift:g}" if result.drift else ""


def value_of(result: Evaluation, field: str) -> Any:
    """A field or, for `reject`, the chance of deciding for either arm."""
    if field == "reject" and result.reject_for_d is not None:
        return result.reject_for_d + (result.reject_for_c or 0)
    return getattr(result, field, None)


def present(results: Results, fields: dict[str, str]) -> dict[str, str]:
    return {
        x: text for x, text in fields.items() if any(value_of(y, x) is not None for y in results)
    }


def conduct_of(results: Results) -> str:
    """How the trials are run, as far as they all agree."""
    parts = [
        {
            f", {name.replace('_', '-')} {getattr(x, name):g}" if getattr(x, name) else ""
            for x in results
        }
        for name in ("cohort", "delay", "alpha", "stop_if_best", "level")
    ]
    parts.append({", one-sided" * bool(x.one_sided) for x in results})
    return "".join(part.pop() for part in parts if len(part) == 1)


def _theta(result: Evaluation) -> str:
    return f"{result.theta_c:g} {result.theta_d:g}"


def _cell(result: Evaluation, field: str) -> str:
    value = value_of(result, field)
    digits = 2 if field.startswith(("successes", "regret", "subjects")) else 4
    return "-" if value is None else f"{value:z.{digits}f}"


def _heading(design: str) -> str:
    """The design on several lines, broken only between its parameters."""
    return "\n".join(re.split("(?<=[:,])", printable(design)))


def _side_by_side(title: str, labels: Sequence[str], columns: dict[str, list[str]]) -> None:
    """In as many tables as the width calls for."""
    tables: list[list[str]] = []
    room, columns_on_screen = 0, shutil.get_terminal_size().columns if sys.stdout.isatty() else 80
    for design, cells in columns.items():
        width = 2 + max(map(len, [*_heading(design).splitlines(), *cells]))
        if width > room:
            tables.append([])
            room = columns_on_screen - max(map(len, labels))
        tables[-1].append(design)
        room -= width
    for designs in tables:
        rows = [[label, *(columns[x][at] for x in designs)] for at, label in enumerate(labels)]
        print_table(rows, ["", *map(_heading, designs)], title=title)


def _by_look(result: Evaluation) -> dict[str, str]:
    looks, cells = result.looks or (), {}
    for look, chance in zip(looks, result.prob_stop or (), strict=True):
        cells[f"Stops at the look at {look}"] = f"{chance:.4f}"
    for at, z in zip([*looks, "the end"], result.efficacy or (), strict=False):
        cells[f"Boundary for z at {at}"] = "none" if z is None else f"{z:.4f}"
    return cells


def _print_case(results: Results) -> None:
    first, fields = results[0], present(results, MEASURES)
    if all(x.one_sided for x in results):  # they have one tail
        fields = {name: text for name, text in fields.items() if name not in BY_TAIL}
    columns = {x.design: {name: _cell(x, name) for name in fields} | _by_look(x) for x in results}
    if len({(x.cohort or 1, x.delay or 0) for x in results}) > 1:
        for x in results:
            columns[x.design]["Cohort, delay"] = f"{x.cohort or 1}, {x.delay or 0}"
    labels = list({label: None for cells in columns.values() for label in cells})
    _side_by_side(
        f"T = {first.horizon}, {case_of(first)}{conduct_of(results)}",
        [fields.get(x, x) for x in labels],
        {design: [cells.get(x, "-") for x in labels] for design, cells in columns.items()},
    )


def _print_listing(results: Results) -> None:
    first, fields = results[0], present(results[:1], BRIEF)
    if first.looks is not None and first.reject_z is not None:  # all would not fit
        del fields["regret"], fields["bias"]
    title = f"{printable(first.design)}, T = {first.horizon}{drift_of(first)}{conduct_of(results)}"
    for shown, heading in (fields, title), (present(results, INTERVAL), "Its exact interval"):
        if shown:
            rows = [[_theta(x), *(_cell(x, field) for field in shown)] for x in results]
            print_table(rows, ["theta", *shown.values()], title=heading)


def _badness(result: Evaluation, field: str) -> float:
    size = round(abs(value_of(result, field) or 0), 10)
    return -size if field == "coverage" else size


def _print_worst(title: str, results: Results, fields: dict[str, str]) -> None:
    """For each design, the worst value of each field, and where it occurs."""
    columns: dict[str, list[str]] = {}
    for design, rows in grouped(results, lambda x: x.design).items():
        for field in fields:
            worst = max(rows, key=lambda x: _badness(x, field))
            columns.setdefault(design, []).extend([_cell(worst, field), _theta(worst)])
    _side_by_side(
        title, [line for label in fields.values() for line in (label, "  at theta")], columns
    )


def print_evaluations(results: Results, thetas: Sequence[tuple[float, float]]) -> None:
    """Designs side by side at each theta that was named, then what holds over any grid."""
    for (horizon, _), rows in grouped(results, lambda x: (x.horizon, x.drift)).items():
        designs = grouped(rows, lambda x: x.design).values()
        named = len(thetas) or int(rows[0].theta_c is None)
        for at in range(named):
            _print_case([design[at] for design in designs])
        grids = [design[named:] for design in designs]
        swept = [result for grid in grids for result in grid]
        if len(grids[0]) > LISTED:
            fields = {
                x: MEASURES[x] for x in WORST if any(abs(getattr(y, x) or 0) > 1e-9 for y in swept)
            } | present(swept, {x: MEASURES[x] for x in INTERVAL})
            _print_worst(
                f"T = {horizon}{drift_of(rows[0])}, worst of {len(grids[0]):,} points",
                swept,
                fields,
            )
        else:
            for grid in filter(None, grids):
                _print_listing(grid)
        if swept and (fields := present(rows, REJECTIONS)):
            null = [result for result in rows if result.theta_c == result.theta_d]
            setting = f"T = {horizon}{drift_of(rows[0])}{conduct_of(rows)}"
            count = len({result.theta_c for result in null})
            setting += ",\n" if len(setting) > 44 else ", "
            _print_worst(f"{setting}worst type I error of {count:,} rates", null, fields)
