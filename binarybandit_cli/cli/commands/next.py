"""bb next"""

import os
import sys
from pathlib import Path
from typing import Any

import click

from ...errors import InputError
from .. import options
from ..logs import is_design_file
from ..usage import Command, File

TABLES = ".csv", ".tsv", ".txt"


def _is_table(word: str) -> bool:
    """By its ending, or else by what it holds. A design's name is explained as a design."""
    if word == "-" or word.lower().endswith(TABLES):
        return True
    if word.lower().endswith((".h5", ".hdf5", ".py")) or ".py:" in word:
        return False
    from ...designs.resolve import is_named

    return not (is_design_file(word) if os.path.exists(word) else is_named(word))


def _sources(files: tuple[str, ...], design: str | None, counts: str | None) -> tuple[Any, Any]:
    """The counts and the design. With no counts named, they are on stdin."""
    from ...totals.counts import is_counts

    tables: list[Any] = [Path(x) for x in files if _is_table(x)]
    designs: list[Any] = [Path(x) for x in files if Path(x) not in tables] + [design] * bool(design)
    if counts is not None:
        tables.append(counts if is_counts(counts) and not Path(counts).is_file() else Path(counts))
    if not tables and sys.stdin and not sys.stdin.isatty():
        tables = [Path("-")]
    if len(designs) > 1:
        raise InputError(f"A cohort follows one design. Give {designs[0]} or {designs[1]}.")
    if len(tables) > 1:
        raise InputError(f"Give the counts once: {tables[0]} or {tables[1]}. Neither is a design.")
    if not tables:
        raise InputError("Give the counts, as a table or as in --counts 15/500,20/500.")
    return tables[0], designs[0] if designs else "thompson"


@click.command("next", cls=Command)
@click.argument(
    "files", metavar="[DESIGN] [COUNTS.csv]", nargs=-1, type=File("Counts go after --counts.")
)
@click.option(
    "--counts",
    metavar="S/N,S/N,...",
    help="Each arm's successes/subjects so far, perhaps after NAME=. Or a CSV file with a row for "
    "each arm.  [default: stdin]",
)
@click.option("--cohort", type=int, metavar="B", help="The subjects to share out.  [default: 1]")
@click.option("--design", metavar="NAME", help=f"{options.NAMED}  [default: thompson]")
@options.horizon("The subjects in the whole test, for a design that looks ahead to its end.")
@click.option(
    "--arms", type=int, metavar="K", help="Their number, to tell an arm from a row of totals."
)
@options.prior_arm
@click.option("--floor", default=0.0, metavar="X", help="The least share of any arm.")
@click.option("--control-share", default=0.0, metavar="X", help="The least share of the control.")
@click.option("--control-arm", metavar="LABEL", help="The control.  [default: the first arm]")
@click.option(
    "--stop-if-best", type=float, metavar="X", help="Decide for an arm whose P(best) is at least X."
)
@click.option(
    "--pending",
    type=int,
    multiple=True,
    metavar="K",
    help="For a design with a delay, as in lookup: the subjects on C in each unseen cohort.",
)
@click.option(
    "--seed", type=int, metavar="N", help="Fixes the rounding.  [default: drawn, and reported]"
)
@click.option(
    "--arm-column", metavar="NAME", help="The column of names.  [default: name, variant or arm]"
)
@click.option("--successes-column", default="successes", metavar="NAME", help="Likewise successes.")
@click.option("--subjects-column", default="subjects", metavar="NAME", help="Likewise subjects.")
@options.common
def next(
    files: tuple[str, ...], counts: str | None, design: str | None, style: str, **settings: Any
) -> None:
    """Split the next cohort among 2 to 100 arms, from their totals.

    For each arm it prints the probability that it is the best, the success rate that choosing it
    now is expected to lose, and its subjects in the next cohort.

    \b
    Example:
      bb next --counts 15/500,20/500,12/500 --cohort 1000
      bb next totals.csv --cohort 50000 --floor 0.05 --stop-if-best 0.99 --format csv
    """
    from contextlib import redirect_stdout

    from ...totals.api import next_cohort
    from ..render.next_table import print_shares
    from ..render.output import emit

    table, rule = _sources(files, design, counts)
    with redirect_stdout(sys.stderr):
        rows = next_cohort(table, design=rule, **settings)
    if style == "table":
        print_shares(rows, settings["stop_if_best"])
    else:
        emit([{name: x for name, x in vars(row).items() if x is not None} for row in rows], style)
