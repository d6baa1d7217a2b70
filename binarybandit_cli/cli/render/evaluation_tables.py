"""Evaluations for a person to read in 80 columns."""

import re
import shutil
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from ...evaluation.measures import Evaluation
from ...inference.tests import TESTS
from .evaluation_fields import (
    BY_TAIL,
    MEASURES,
    REJECTIONS,
    Results,
    case_of,
    conduct_of,
    drift_of,
    grouped,
    is_null,
    present,
    theta_of,
    value_of,
)
from .output import print_table, printable

LISTED = 121  # points of a grid, beyond which it is only summarised
MOST_LINES = 1000  # likewise, for all designs and horizons together
SCREEN = 24  # lines of a grid, beyond which its summary comes first
ABREAST = 8  # designs, beyond which each has a row and not a column
NAME = 20  # letters of a design in a row, beyond which it is folded

WORST = "regret", "prob_wrong_imbalance", "prob_empty_arm", "bias", "rmse"
BRIEF = {"successes_mean": "successes", "regret": "regret", "share_c": "on C", "bias": "bias"}
BRIEF |= {"subjects_mean": "enrolled", "reject": "decides"}
BRIEF |= {f"reject_{test}": f"{test[:6]}\ntest" for test in TESTS}
INTERVAL = {"coverage": "coverage", "mean_width": "mean width"}
SPARE = {"successes_sd": "s.d.", "rmse": "RMSE"}  # if there is room
SHORT = BRIEF | INTERVAL | SPARE | {"cohort": "cohort", "delay": "delay"}
SHORT |= {"prob_wrong_imbalance": "P(wrong\nimbalance)", "prob_empty_arm": "P(an arm\nis empty)"}

Columns = dict[str, list[str]]  # the cells under each heading


def _cell(result: Evaluation, field: str) -> str:
    value = value_of(result, field)
    if field in ("cohort", "delay"):
        return str(value or int(field == "cohort"))
    digits = 2 if field.startswith(("successes", "regret", "subjects")) else 4
    return "-" if value is None else f"{value:z.{digits}f}"


def _heading(design: str) -> str:
    """The design on several lines, broken only between its parameters."""
    return "\n".join(re.split("(?<=[:,])", printable(design)))


def _screen() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 80


def _width(heading: str, cells: Sequence[str]) -> int:
    return 2 + max(len(line) for text in (heading, *cells) for line in text.split("\n"))


def _side_by_side(title: str, labels: Sequence[str], columns: dict[str, list[str]]) -> None:
    """In as many tables as the width calls for."""
    tables: list[list[str]] = []
    room = 0
    for design, cells in columns.items():
        width = _width(_heading(design), cells)
        if width > room:
            tables.append([])
            room = _screen() - max(map(len, labels))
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


def _in_rows(results: Results) -> bool:
    return len({x.horizon for x in results}) > 1 or len({x.design for x in results}) > ABREAST


def _setting(results: Results) -> str:
    """The horizon, if they share it."""
    return f"T = {results[0].horizon}, " * (len({x.horizon for x in results}) == 1)


def _keys(results: Results) -> Columns:
    """Each design is named once, beside its horizons."""
    names = [printable(x.design) for x in results]
    firsts = [x * (x != before) for before, x in zip(["", *names], names, strict=False)]
    keys = {"design": [x if len(x) <= NAME else _heading(x) for x in firsts]}
    return keys | ({} if _setting(results) else {"T": [str(x.horizon) for x in results]})


def _print_rows(title: str, keys: Columns, columns: Columns, spare: Sequence[str] = ()) -> None:
    """Spare columns go, from the last, until the table fits. If it still does not, it is split."""
    room = _screen() + 2 - sum(_width(*column) for column in keys.items())
    widths = {heading: _width(heading, cells) for heading, cells in columns.items()}
    for heading in reversed(spare):
        if sum(widths.values()) > room:
            widths.pop(heading, None)
    tables: list[Columns] = []
    left = 0
    for heading, width in widths.items():
        if width > left:
            tables.append(dict(keys))
            left = room
        tables[-1][heading], left = columns[heading], left - width
    for table in tables:
        rows = list(zip(*table.values(), strict=True))
        print_table(rows, list(table), left=int("T" not in list(keys)[:1]), title=title)


def _print_measures(title: str, keys: Columns, results: Results, more: dict[str, str]) -> None:
    fields = {name: SHORT[name] for name in present(results, BRIEF | INTERVAL | more)}
    if len({(x.cohort or 1, x.delay or 0) for x in results}) > 1:
        fields = {"cohort": "cohort", "delay": "delay"} | fields
    columns = {text: [_cell(x, name) for x in results] for name, text in fields.items()}
    _print_rows(title, keys, columns, [SHORT[x] for x in ("share_c", "bias", *more)])


def _print_named(results: Results) -> None:
    if _in_rows(results):
        title = f"{_setting(results)}{case_of(results[0])}{conduct_of(results)}"
        _print_measures(title[0].upper() + title[1:], _keys(results), results, SPARE)
    else:
        _print_case(results)


def _print_listing(results: Results) -> None:
    """One design's grid."""
    keys = {} if _setting(results) else {"T": [str(x.horizon) for x in results]}
    title = f"{printable(results[0].design)}, {_setting(results)}".removesuffix(", ")
    title += drift_of(results[0]) + conduct_of(results)
    _print_measures(title, keys | {"theta": list(map(theta_of, results))}, results, {})


def _badness(result: Evaluation, field: str) -> float:
    size = round(abs(value_of(result, field) or 0), 10)
    return -size if field == "coverage" else size


def _print_worst(title: str, runs: Sequence[Results], fields: dict[str, str]) -> None:
    """For each design and horizon, the worst value of each field, and where it occurs."""
    firsts = [rows[0] for rows in runs]
    worst = {x: [max(rows, key=partial(_badness, field=x)) for rows in runs] for x in fields}
    title = _setting(firsts) + title
    title = title[0].upper() + title[1:]
    title = title if len(title) <= 80 else title.replace(", worst", ",\nworst")
    if _in_rows(firsts):
        place = theta_of if fields.keys() - REJECTIONS.keys() else lambda x: f"{x.theta_c:g}"
        cells = {SHORT[x]: [f"{_cell(y, x)}\nat {place(y)}" for y in worst[x]] for x in fields}
        _print_rows(title, _keys(firsts), cells)
    elif fields:
        columns = {
            first.design: [
                cell for x in fields for cell in (_cell(worst[x][at], x), theta_of(worst[x][at]))
            ]
            for at, first in enumerate(firsts)
        }
        labels = [line for label in fields.values() for line in (label, "  at theta")]
        _side_by_side(title, labels, columns)


def _print_summary(grids: Sequence[Results]) -> None:
    swept = [result for grid in grids for result in grid]
    fields = {x: MEASURES[x] for x in WORST if any(abs(getattr(y, x) or 0) > 1e-9 for y in swept)}
    title = f"{drift_of(swept[0])}, worst of {len(grids[0]):,} points".removeprefix(", ")
    _print_worst(title, grids, fields | present(swept, {x: MEASURES[x] for x in INTERVAL}))


def _print_type_one_error(runs: Sequence[Results]) -> None:
    nulls = [list(filter(is_null, rows)) for rows in runs]
    every, count = [x for rows in nulls for x in rows], len({x.theta_c for x in nulls[0]})
    if fields := present(every, REJECTIONS):
        title = f"{drift_of(every[0])}{conduct_of(every)}, worst type I error of {count:,} rates"
        _print_worst(title.removeprefix(", "), nulls, fields)


def print_evaluations(results: Results, thetas: Sequence[Any]) -> None:
    """A table for each theta that was named, and then any grid, with its summary first if long."""
    for rows in grouped(results, lambda x: x.drift).values():
        runs = list(grouped(rows, lambda x: (x.design, x.horizon)).values())
        named = len(thetas) or int(rows[0].theta_c is None)
        for at in range(named):
            _print_named([run[at] for run in runs])
        grids = [run[named:] for run in runs]
        swept = [result for grid in grids for result in grid]
        if long := len(swept) > SCREEN:
            _print_summary(grids)
            _print_type_one_error(runs)
        if len(grids[0]) <= LISTED and len(swept) <= MOST_LINES:
            for grid in grouped(swept, lambda x: x.design).values():
                _print_listing(grid)
        if swept and not long:
            _print_type_one_error(runs)
