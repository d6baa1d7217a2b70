"""Evaluations for a person to read in 80 columns."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from textwrap import wrap
from typing import Any

from ..evaluation.hypothesis import TESTS
from ..evaluation.measures import Evaluation
from .output import print_table, printable

Results = Sequence[Evaluation]

SIDE_BY_SIDE = 4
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
    where = "over the priors" if result.theta_c is None else f"theta {_theta(result)}"
    return where + _drift(result)


def _drift(result: Evaluation) -> str:
    return f", drift {result.drift:g}" if result.drift else ""


def _theta(result: Evaluation) -> str:
    return f"{result.theta_c:g} {result.theta_d:g}"


def _cell(result: Evaluation, field: str) -> str:
    value, digits = getattr(result, field), 2 if field.startswith(("successes", "regret")) else 4
    return "-" if value is None else f"{value:z.{digits}f}"


def _side_by_side(title: str, labels: Sequence[str], columns: dict[str, list[str]]) -> None:
    designs = list(columns)
    for start in range(0, len(designs), SIDE_BY_SIDE):
        some = designs[start : start + SIDE_BY_SIDE]
        rows = [[label, *(columns[x][at] for x in some)] for at, label in enumerate(labels)]
        header = [
            "\n".join(wrap(re.sub("([:,])", r"\1 ", printable(x)), 48 // len(some))) for x in some
        ]
        print_table(rows, ["", *header], title=title)


def _print_case(results: Results) -> None:
    first = results[0]
    fields = [name for name in MEASURES if any(getattr(x, name) is not None for x in results)]
    columns = {x.design: [_cell(x, field) for field in fields] for x in results}
    level = f", alpha {first.alpha:g}" if first.alpha else ""
    _side_by_side(
        f"T = {first.horizon}, {case_of(first)}{level}", [MEASURES[x] for x in fields], columns
    )


def _print_listing(results: Results) -> None:
    first = results[0]
    fields = BRIEF | {f"reject_{test}": test for test in TESTS if first.alpha}
    rows = [[_theta(x), *(_cell(x, field) for field in fields)] for x in results]
    print_table(
        rows,
        ["theta", *fields.values()],
        title=f"{printable(first.design)}, T = {first.horizon}{_drift(first)}",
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
    for horizon, rows in grouped(results, lambda x: x.horizon).items():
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
                f"T = {horizon}{_drift(rows[0])}, worst of {len(grids[0]):,} points",
                swept,
                fields,
            )
        else:
            for grid in filter(None, grids):
                _print_listing(grid)
        if swept and rows[0].alpha:
            null = [result for result in rows if result.theta_c == result.theta_d]
            fields = {f"reject_{test}": f"{test} test" for test in TESTS}
            _print_worst(
                f"T = {horizon}{_drift(rows[0])}, worst type I error at alpha {rows[0].alpha:g}",
                null,
                fields,
            )
