"""bb size"""

from dataclasses import asdict
from typing import Any

import click

from .. import options
from ..usage import Command


@click.command(cls=Command)
@click.option("--design", required=True, metavar="NAME", help=options.NAMED)
@options.power
@options.conduct
@options.priors(None)
@click.option("--after", type=int, metavar="N", help="For optimal: as in bb solve.")
@click.option("--randomize", type=float, metavar="P", help="For optimal: as in bb solve.")
@click.option("--min-per-arm", type=int, metavar="L", help="For optimal: as in bb solve.")
@options.plot
@options.computing
@options.common
def size(plot: str | None, force: bool, progress: bool | None, style: str, **settings: Any) -> None:
    """Find the fewest subjects that give a design a power.

    The test is the design's own exact one, and the size is in whole cohorts. With --design optimal
    it is the smallest that bb solve --power can serve, and further rows show what a larger trial
    buys.

    \b
    Example:
      bb size --design blocks --power 0.8 --difference 0.25 --control 0.15 0.35
      bb size --design optimal --randomize 0.9 --power 0.8 --difference 0.25 --plot size.png
    """
    from ...schedule import ALPHA
    from ...study import size as sizing
    from ..progress import working
    from ..render.output import emit
    from ..render.plots import picture
    from ..render.size_plot import draw_sizing
    from ..render.size_table import print_sizing

    with picture(plot, force) as draw, working("Searching", progress) as report:
        result = sizing.size(**settings, compare=plot is not None, progress=report)
        draw(draw_sizing, result, settings["alpha"] or ALPHA)
    if style == "table":
        print_sizing(result)
    else:
        priors = {x: settings[x] or (1.0, 1.0) for x in ("prior_c", "prior_d") if style == "csv"}
        emit([asdict(row) | priors for row in (result.smallest, *result.larger)], style)
