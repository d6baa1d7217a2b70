"""bb analyze"""

from typing import Any

import click

from .. import options
from ..logs import trial_arguments, trial_options
from ..usage import Command


@click.command(cls=Command)
@click.option(
    "--state",
    type=int,
    nargs=4,
    metavar="sC fC sD fD",
    help=f"In place of a log, the {options.STATE}, at a look or the end.",
)
@options.file_option("--key-file", "key", help="The trial's secret, to check each draw.")
@trial_options
@options.computing
@options.common
def analyze(progress: bool | None, style: str, **settings: Any) -> None:
    """Estimate the rates, and test for a difference, at a look or at the end of a trial.

    The LOG is a CSV file with a header, and a row for each subject, such as 0041,C,1. The exact
    p-value is given only if the log, with the key where the design draws by chance, shows that the
    design was followed. With --state, that is taken on your word. A design with boundaries also
    gives its decision.

    \b
    Example:
      bb analyze design.h5 trial.csv --key-file trial.key
      bb analyze --T 12 --design play-the-winner --state 0 1 11 0
    """
    from ...trial import analysis
    from ..progress import working
    from ..render.analysis_table import print_analysis
    from ..render.output import emit

    with working("Testing", progress) as report:
        result = analysis.analyze(
            **trial_arguments(settings, not settings["state"]), progress=report
        )
    if style == "table":
        print_analysis(result, keyed=bool(settings["key"]))
    else:
        emit([result.record()], style)
