"""bb analyze"""

from typing import Any

import click

from .. import options
from ..logs import (
    TrialCommand,
    correct_option,
    date_options,
    export_journal,
    require_exportable,
    trial_arguments,
    trial_options,
)


@click.command(cls=TrialCommand)
@click.option(
    "--state",
    type=int,
    nargs=4,
    metavar="sC fC sD fD",
    help=f"In place of a log, the {options.STATE}, at a look or the end.",
)
@options.file_option("--key-file", "key", help="The trial's secret, to check each draw.")
@options.file_option("--journal", help="The trial's journal from bb allocate. It is only read.")
@options.file_option(
    "--journal-csv", help="Write the journal to this new CSV file. With no design, do only that."
)
@click.option(
    "--compute",
    type=click.Choice(
        ["exact", "unconditional", "rerandomized", "interval", "estimate", "all", "none"], False
    ),
    metavar="NAME",
    multiple=True,
    help="One of exact, unconditional, rerandomized, interval, estimate, all or none. Repeat it "
    "for several.  [default: all up to 500 subjects; then the planned test, and what is quick]",
)
@click.option(
    "--level", type=float, default=0.95, metavar="P", help="Of the intervals.  [default: 0.95]"
)
@click.option(
    "--runs",
    type=int,
    default=100_000,
    metavar="N",
    help="Repeats in the re-randomisation test.  [default: 100000]",
)
@correct_option
@trial_options
@date_options
@options.computing
@options.common
def analyze(progress: bool | None, style: str, journal_csv: str | None, **settings: Any) -> None:
    """Estimate the difference and test it, at a look or at the end of a trial.

    The LOG is a CSV file with a header, and a row for each subject, such as 0041,C,1. Results that
    rest on the design are given only if the log, with the key or the journal where the design draws
    by chance, shows that it was followed. With --state, that is taken on your word. A design with
    boundaries also gives its decision. With more than two arms there is a row for each, which is
    compared with the control by the re-randomisation test.

    \b
    Example:
      bb analyze design.h5 trial.csv --journal trial.db
      bb analyze --T 12 --design play-the-winner --state 0 1 11 0
      bb analyze three.h5 trial.csv --arm-labels placebo,low,high --journal trial.db
    """
    if journal_csv is not None:
        require_exportable(settings["journal"], journal_csv)
        if not (settings["files"] or settings["design"]):
            export_journal(settings["journal"], journal_csv)
            return

    from ...trial import analysis
    from ..progress import working
    from ..render.analysis_arms import print_arms
    from ..render.analysis_table import print_analysis
    from ..render.output import emit

    with working("Testing", progress) as report:
        result = analysis.analyze(
            **trial_arguments(settings, not settings["state"]), progress=report
        )
    if journal_csv is not None:
        export_journal(settings["journal"], journal_csv)
    if isinstance(result, analysis.Analysis):
        print_analysis(result) if style == "table" else emit([result.record()], style)
    else:
        print_arms(result) if style == "table" else emit(result.records(), style)
