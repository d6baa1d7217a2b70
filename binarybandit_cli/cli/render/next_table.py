"""The next cohort's split, for a person."""

from collections.abc import Sequence

import click

from ...totals.api import ArmShare
from .output import print_table, printable


def _probability(p: float) -> str:
    """Never rounded to a certainty."""
    return "<0.0001" if p < 1e-4 else ">0.9999" if p > 0.9999 else f"{p:.4f}"


def print_shares(rows: Sequence[ArmShare], stop_if_best: float | None) -> None:
    named = rows[0].name is not None
    header = [
        "arm",
        *["name"] * named,
        "successes",
        "subjects",
        "prob_best",
        "expected_loss",
        "allocate",
    ]
    cells = [
        [str(x.arm), *[printable(x.name or "")] * named, str(x.successes), str(x.subjects)]
        + [_probability(x.prob_best), f"{x.expected_loss:.6f}", str(x.allocate)]
        for x in rows
    ]
    print_table(cells, header, left=1 + named)
    if rows[0].decision:
        click.echo(f"\ndecision: {printable(rows[0].decision)}")
    leader = max(rows, key=lambda row: row.prob_best)
    if leader.decision == "continue" and stop_if_best and leader.prob_best >= stop_if_best:
        click.echo(f"Arm {leader.arm} has no subjects yet, and cannot win by a flat prior alone.")
