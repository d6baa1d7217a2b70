"""bb sweep"""

import logging
import signal
from pathlib import Path
from typing import Any

import click

from ..errors import BanditError, InputError
from . import options
from .usage import Command


def is_a_studys(table: Path) -> bool:
    with table.open("rb") as file:
        return file.read(24) == b"design,horizon,prior_c_a"


def write_table(rows: Any, path: Path) -> None:
    from io import TextIOWrapper

    from ..files import new_file
    from .output import write_records

    with new_file(path, force=True) as file:
        write_records(rows, "csv", text := TextIOWrapper(file, "utf-8", newline=""))
        text.detach()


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
@click.option(
    "--drift",
    type=float,
    multiple=True,
    metavar="X",
    help="Both rates rise by X over the trial. Repeats.",
)
@options.cases
@options.computing
@options.style
def sweep(progress: bool | None, style: str, **settings: Any) -> None:
    """Evaluate every combination in a study.

    STUDY is a TOML file whose [sweep] table holds any of the flags below. A rerun does only what is
    missing.

    \b
    Example:
      bb sweep configs/study.toml --out results/
    """
    from .. import sweeping
    from .output import emit, printable
    from .progress import working

    if settings["scheduler"]:
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # a lost connection must not end us silently
        logging.disable()  # nor with Dask's tracebacks
    table = Path(settings["out"], "results.csv")
    if table.exists() and not is_a_studys(table):
        raise InputError(f"{table} exists, and is not from a study. Choose another folder.")
    with working("Sweeping", progress) as report:
        study = sweeping.sweep(**settings, progress=report)
    if study.finished:
        write_table(study.rows(), table)
    counts = {
        "finished": len(study.finished),
        "failed": len(study.failures),
        "tasks_run": study.ran,
    }
    emit([{"results": str(table) if study.finished else None, **counts}], style)
    if study.failures:
        raise BanditError("\n".join(["Part of the study failed.", *map(printable, study.failures)]))
