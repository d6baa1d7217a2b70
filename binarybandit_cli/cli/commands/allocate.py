"""bb allocate"""

from typing import Any

import click

from .. import options
from ..logs import TrialCommand, correct_option, trial_arguments, trial_options


@click.command(cls=TrialCommand)
@click.option("--subject", required=True, metavar="ID", help="The subject to allocate.")
@options.file_option(
    "--key-file",
    "key",
    required=True,
    help="The trial's secret, for its draws. Make one with openssl rand -hex 32.",
)
@options.file_option(
    "--journal",
    help="Record the allocation, and the outcomes then known, in this SQLite file. The first "
    "allocation makes it.",
)
@click.option(
    "--begin-journal",
    is_flag=True,
    help="Let a new journal take in the subjects already in the log, in the log's order.",
)
@correct_option
@trial_options
@click.option(
    "--past-futility", is_flag=True, help="Go on after a look that advised stopping for futility."
)
@options.threads
@options.common
def allocate(style: str, **settings: Any) -> None:
    """Give the next subject's arm, from the trial's log.

    Prints C, D, E, ... or the arm's label. The same subject, log and key always give the same arm.
    The LOG is a CSV file with a header, and a row for each subject so far, such as 0041,C,1. It is
    only read, and earlier rows are taken as they are: bb analyze checks them against the design and
    key. Once a look has stopped the trial, a new subject is refused. With --journal, several sites
    can allocate at once, the log may lag or be in any order, and late outcomes can be audited.

    \b
    Example:
      bb allocate design.h5 trial.csv --subject 0042 --key-file trial.key --journal trial.db
      bb allocate --design thompson --T 90 --arms 3 trial.csv --subject 7 --key-file k
    """
    from contextlib import redirect_stdout
    from sys import stderr

    from ...trial import allocation
    from ..render.output import printable

    with redirect_stdout(stderr):
        result = allocation.allocate(**trial_arguments(settings))
    if result.overdue:
        click.echo(f"Warning: {printable(result.overdue)}", err=True)
    if style == "table":
        click.echo(result.label)
    else:
        from ..render.output import emit

        emit([result.record()], style)
