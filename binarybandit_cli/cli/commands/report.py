"""bb report"""

from typing import Any

import click

from .. import options
from ..usage import Command


@click.command(cls=Command)
@options.design_file
@options.file_option("--out", required=True, help="The HTML file to write.")
@click.option(
    "--power",
    type=float,
    metavar="P",
    help="The target of the power.  [default: the file's, or 0.8]",
)
@click.option(
    "--difference",
    type=float,
    metavar="X",
    help="Show the power where D's rate is X above C's.  [default: the file's, or 0.2]",
)
@click.option(
    "--control",
    type=float,
    nargs=2,
    metavar="LOW HIGH",
    help="The range of C's rate. Tables take its middle.  [default: the file's, or all]",
)
@click.option(
    "--drift",
    type=float,
    metavar="X",
    help="Try rates that rise, and that fall, by X over the trial.  [default: 0.2]",
)
@click.option(
    "--dropout", type=float, metavar="P", help="Try losing this share of outcomes.  [default: 0.1]"
)
@click.option("--runs", type=int, metavar="N", help="Trials in each simulation.  [default: 10000]")
@click.option("--seed", type=int, metavar="N", help="The simulations' seed.  [default: 1]")
@options.force
@options.computing
@options.config
def report(path: str, out: str, progress: bool | None, **settings: Any) -> None:
    """Describe a design on one printable page, for a protocol.

    The page states the design and its test, and compares it with permuted blocks. It shows what
    drift, a longer delay, dropout and another prior do.

    \b
    Example:
      bb report design.h5 --out report.html
      bb report design.h5 --difference 0.25 --control 0.15 0.35 --out report.html
    """
    from ...report.api import write_report
    from ..progress import working

    given = {name: x for name, x in settings.items() if x is not None}
    with working("Reporting", progress) as told:
        write_report(path, out, **given, progress=told)
