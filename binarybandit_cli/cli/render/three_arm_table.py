"""Evaluations on three arms, for a person to read."""

from collections.abc import Sequence
from itertools import groupby

from ...evaluation.three_arms import ThreeArmEvaluation
from .output import print_table, printable

HEADER = "means", "T", "successes", "sd", "regret", "on 1", "on 2", "on 3"


def _row(result: ThreeArmEvaluation) -> list[str]:
    means = ",".join(f"{x:g}" for x in result.means) if result.means else "over the priors"
    figures = result.successes_mean, result.successes_sd, result.regret, *result.pulls
    return [means, str(result.horizon), *(f"{x:.2f}" for x in figures)]


def print_three_arms(results: Sequence[ThreeArmEvaluation]) -> None:
    """A table for each design, in which each set of means has its horizons together."""
    for design, group in groupby(results, lambda x: x.design):
        rows = list(group)
        order = list(dict.fromkeys(x.means for x in rows))
        rows.sort(key=lambda x: order.index(x.means))
        print_table(list(map(_row, rows)), HEADER, title=f"{printable(design)}, three arms")
