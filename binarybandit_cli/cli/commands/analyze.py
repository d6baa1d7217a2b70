"""bb analyze"""

from typing import TYPE_CHECKING, Any

import click

from .. import options
from ..logs import trial_arguments, trial_options
from ..usage import Command

if TYPE_CHECKING:
    from ...trial.analysis import Analysis


def print_analysis(x: "Analysis", keyed: bool) -> None:
    from textwrap import fill

    from ..render.output import print_table, printable, readable

    def cells(*values: Any) -> list[str]:
        return [readable("", value, 3) for value in values]

    c, d = x.label_c, x.label_d
    arms = [
        cells(c, x.sC, x.fC, x.rate_c, x.mean_c, f"{x.low_c:.3f} to {x.high_c:.3f}"),
        cells(d, x.sD, x.fD, x.rate_d, x.mean_d, f"{x.low_d:.3f} to {x.high_d:.3f}"),
    ]
    header = "arm", "successes", "failures", "rate", "posterior mean", "95% interval"
    unknown = f", {x.missing} missing" * bool(x.missing) + f" and {x.pending} pending"
    title = f"{x.sC + x.fC + x.sD + x.fD} outcomes{unknown}, of {x.horizon}"
    print_table(
        arms, header, title=title + f"\nColumn {printable(x.coding or '')}" * bool(x.coding)
    )
    lines = {
        f"Difference in rates, {d} - {c}": x.difference,
        f"Posterior P({d} is better)": within(x.prob_d_better, 0.001, 0.999),
        "p, exact under this design": f"under {x.p_exact:g}" if x.p_exact_is_bound else x.p_exact,
        "p, z test (ignores the design)": within(x.p_z, 1e-300, 1),
        "p, Fisher (ignores the design)": within(x.p_fisher, 1e-300, 1),
        "Allocations checked" + ", with no key" * (not keyed): x.checked,
    }
    print_table([cells(*line) for line in lines.items()], left=2)
    if x.withheld:
        click.echo("\n" + fill(f"No exact p-value. {printable(x.withheld)}", 80))
    elif x.coding is None:
        click.echo("\nThe exact p-value assumes the design was followed, with no outcome late.")


def within(value: float, low: float, high: float) -> float | str:
    return f"under {low:g}" if value < low else f"over {high:g}" if value > high else value


@click.command(cls=Command)
@click.option(
    "--state",
    type=int,
    nargs=4,
    metavar="sC fC sD fD",
    help=f"In place of a log, the final {options.STATE}.",
)
@options.file_option("--key-file", "key", help="The trial's secret, to check each draw.")
@trial_options
@options.computing
@options.common
def analyze(progress: bool | None, style: str, **settings: Any) -> None:
    """Estimate the rates, and test for a difference, at the end of a trial.

    The LOG is a CSV file with a header, and a row for each subject, such as 0041,C,1. The exact
    p-value is given only if the log, with the key where the design draws by chance, shows that the
    design was followed. With --state, that is taken on your word.

    \b
    Example:
      bb analyze design.h5 trial.csv --key-file trial.key
      bb analyze --T 12 --design play-the-winner --state 0 1 11 0
    """
    from ...trial import analysis
    from ..progress import working
    from ..render.output import emit

    with working("Testing", progress) as report:
        result = analysis.analyze(
            **trial_arguments(settings, not settings["state"]), progress=report
        )
    if style == "table":
        print_analysis(result, keyed=bool(settings["key"]))
    else:
        emit([vars(result)], style)
