"""Evaluations for a person to read in 80 columns."""

import re
import shutil
import sys
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from ...evaluation.measures import Evaluation
from ...inference.tests import TESTS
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
    **{f"reject_{test}": f"Rejects: {test} test" for test in TESTS},
}
WORST = "regret", "prob_wrong_imbalance", "prob_empty_arm", "bias", "rmse"
BRIEF = {"successes_mean": "successes", "regret": "regret", "share_c": "on C", "bias": "bias"}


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


def _level(result: Evaluation) -> str:
    return f", alpha {result.alpha:g}" if result.alpha else ""


def _theta(result: Evaluation) -> str:
    return f"{result.theta_c:g} {result.theta_d:g}"


def _cell(result: Evaluation, field: str) -> str:
    value, digits = getattr(result, field), 2 if field.startswith(("successes", "regret")) else 4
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


def _print_case(results: Results) -> None:
    first = results[0]
    fields = [name for name in MEASURES if any(getattr(x, name) is not None for x in results)]
    columns = {x.design: [_cell(x, field) for field in fields] for x in results}
    _side_by_side(
        f"T = {first.horizon}, {case_of(first)}{_level(first)}",
        [MEASURES[x] for x in fields],
        columns,
    )


def _print_listing(results: Results) -> None:
    first = results[0]
    fields = BRIEF | {f"reject_{test}": f"rejects:\n{test}" for test in TESTS if first.alpha}
    rows = [[_theta(x), *(_cell(x, field) for field in fields)] for x in results]
    print_table(
        rows,
        ["theta", *fields.values()],
        title=f"{printable(first.design)}, T = {first.horizon}{drift_of(first)}{_level(first)}",
    )


def _print_worst(title: str, results: Results, fields: dict[str, str]) -> None:
    """For each design, the largest size of each field, and where it occurs."""
    columns: dict[str, list[str]] = {}
    for design, rows in grouped(results, lambda x: x.design).items():
        for field in fields:
            worst = max(rows, key=lambda x: round(abs(getattr(x, field) or 0), 10))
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
            }
            _print_worst(
                f"T = {horizon}{drift_of(rows[0])}, worst of {len(grids[0]):,} points",
                swept,
                fields,
            )
        else:
            for grid in filter(None, grids):
                _print_listing(grid)
        if swept and rows[0].alpha:
            null = [result for result in rows if result.theta_c == result.theta_d]
            fields = {f"reject_{test}": f"{test} test" for test in TESTS}
            setting = f"T = {horizon}{drift_of(rows[0])}{_level(rows[0])}"
            count = len({result.theta_c for result in null})
            _print_worst(f"{setting}, worst type I error of {count:,} rates", null, fields)
