"""bb analyze"""

from typing import TYPE_CHECKING, Any

import click

from . import options
from .logs import trial_arguments, trial_options
from .usage import Command

if TYPE_CHECKING:
    from ..trial.analysis import Analysis


def print_analysis(x: "Analysis", keyed: bool) -> None:
    from textwrap import fill

    from .output import print_table, printable, readable

    def cells(*values: Any) -> list[str]:
        return [readable("", value, 3) for value in values]

    arms = [
        cells("C", x.sC, x.fC, x.rate_c, x.mean_c, f"{x.low_c:.3f} to {x.high_c:.3f}"),
        cells("D", x.sD, x.fD, x.rate_d, x.mean_d, f"{x.low_d:.3f} to {x.high_d:.3f}"),
    ]
    header = "arm", "successes", "failures", "rate", "posterior mean", "95% interval"
    print_table(
        arms,
        header,
        title=f"{x.sC + x.fC + x.sD + x.fD} outcomes and {x.pending} pending, of {x.horizon}",
    )
    lines = {
        "Difference in rates, D - C": x.difference,
        "Posterior P(D is better)": "over 0.999" if x.prob_d_better > 0.999 else x.prob_d_better,
        "p, exact under this design": x.p_exact,
        "p, z test (ignores the design)": x.p_z,
        "p, Fisher (ignores the design)": x.p_fisher,
        "Allocations checked" + ", with no key" * (not keyed): x.checked,
    }
    print_table([cells(*line) for line in lines.items()], left=2)
    if x.withheld:
        click.echo("\n" + fill(f"No exact p-value. {printable(x.withheld)}", 80))


@click.command(cls=Command)
@click.option(
    "--state",
    type=int,
    nargs=4,
    metavar="sC fC sD fD",
    help=f"In place of a log, the final {options.STATE}.",
)
@options.file_option("--key-file", "key", help="Also check each draw against the trial's secret.")
@trial_options
@options.computing
@options.common
def analyze(progress: bool | None, style: str, **settings: Any) -> None:
    """Estimate, and test validly, at the end of a trial.

    The LOG is a CSV file with a header, and a row for each subject, such as 0041,C,1.

    \b
    Example:
      bb analyze design.h5 trial.csv --key-file trial.key
      bb analyze --T 12 --design play-the-winner --state 0 1 11 0
    """
    from ..trial import analysis
    from .output import emit
    from .progress import working

    with working("Testing", progress) as report:
        result = analysis.analyze(
            **trial_arguments(settings, not settings["state"]), progress=report
        )
    if style == "table":
        print_analysis(result, keyed=bool(settings["key"]))
    else:
        emit([vars(result)], style)
