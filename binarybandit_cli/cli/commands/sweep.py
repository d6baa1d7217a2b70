"""bb sweep"""

import logging
import signal
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ...errors import BanditError
from .. import options
from ..usage import Command


@click.command(cls=Command)
@click.argument(
    "study",
    type=click.Path(readable=False),
    is_eager=True,
    expose_value=False,
    callback=options.configure,
)
@click.option(
    "--out",
    required=True,
    type=click.Path(readable=False),
    metavar="FOLDER",
    help="Where the results go.",
)
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler.  [default: this machine]")
@click.option("--design", multiple=True, metavar="NAME", help=f"{options.NAMED} Repeats.")
@options.horizons
@options.priors(None, multiple=True)
@options.drifts
@options.cases
@click.option(
    "--cohort",
    type=int,
    multiple=True,
    metavar="B",
    help="Subjects enter in cohorts of B. Repeats.  [default: 1]",
)
@click.option(
    "--delay",
    type=int,
    multiple=True,
    metavar="N",
    help="Outcomes are seen N subjects late. Repeats.  [default: 0]",
)
@options.stopping
@click.option(
    "--runs",
    type=int,
    metavar="N",
    help="Simulate each case N times.  [default: evaluate it exactly]",
)
@click.option("--seed", type=int, metavar="N", help="Fixes the random numbers of --runs.")
@options.file_option("--plot", help="Draw the results in a PNG, SVG or PDF file.")
@options.target
@click.option(
    "--force/--no-force",
    help="Drop the rows of results.csv that are not in this study, and replace the picture.",
)
@options.computing
@options.style
def sweep(
    progress: bool | None,
    style: str,
    scheduler: str | None,
    threads: int | None,
    force: bool,
    plot: str | None,
    power: float | None,
    **settings: Any,
) -> None:
    """Evaluate every combination in a study.

    STUDY is a TOML file whose [sweep] table holds any of the flags below. A rerun does only what is
    missing.

    \b
    Example:
      bb sweep configs/study.toml --out results/
    """
    from ...study.plan import planned
    from ...study.running import carry_out, make_folders
    from ..progress import working
    from ..render.output import emit, printable
    from ..render.plots import picture, target_of
    from ..render.study_plot import draw_study
    from ..render.study_table import Table

    if scheduler:
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # a lost connection must not end us silently
        logging.disable()  # nor with Dask's tracebacks
    target = target_of(power, plot)
    with ExitStack() as drawing:
        with working("Sweeping", progress) as report:
            cases = planned(**settings, force=force, local=scheduler is None)
            table = Table(Path(settings["out"], "results.csv"), cases, force)
            table.check()
            make_folders(settings["out"])  # the picture may go there
            draw = drawing.enter_context(picture(plot, force))
            study = carry_out(cases, settings["out"], scheduler, threads, report)
        kept = table.write(study) if study.finished else 0
        counts = {
            "finished": len(study.finished),
            "failed": len(study.failures),
            "tasks_run": study.ran,
        }
        emit([{"results": str(table.path) if study.finished else None, **counts}], style)
        if study.finished:
            draw(draw_study, study.finished, target)
            drawing.close()  # the picture stays, even if other cases failed
        if study.failures:
            note = f" Those cases keep their earlier rows in {table.path}." if kept else ""
            lines = [f"Part of the study failed.{note}", *map(printable, study.failures)]
            raise BanditError("\n".join(lines))
