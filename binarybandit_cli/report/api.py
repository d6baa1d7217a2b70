"""Write a design's report."""

import os
import shlex
from dataclasses import replace
from math import sqrt
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from .. import __version__
from ..errors import InputError
from ..evaluation.cases import Pair
from ..inference.boundaries import allowances
from ..runtime.files import PathLike, new_file
from ..runtime.progress import Progress, unwatched
from ..runtime.workers import Workers
from ..store.header import flags_of
from ..store.layouts import open_design
from .charts import charts_of
from .exact import NULL_STEP, error_of, worst
from .findings import Findings, findings_of
from .scope import require_reportable, requirement_for, requirement_in, scope_of

FOLD = 56  # characters, past which a command starts a new line at its next flag


def write_report(
    design: PathLike,
    out: PathLike,
    *,
    power: float | None = None,
    difference: float | None = None,
    control: Pair | None = None,
    drift: float = 0.2,
    dropout: float = 0.1,
    runs: int = 10_000,
    seed: int = 1,
    force: bool = False,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> None:
    """Describe a two-arm design file on one self-contained HTML page.

    Args:
        power, difference, control: The power is held against this target, 0.8 by default, where θD
            is `difference` (0.2) above θC, and θC is in the range `control` (all). A design that
            was solved for a power has its own.
        drift: Both rates rise, and then fall, by this much over the trial.
        dropout: The chance that an outcome is never known.
        runs, seed: Of each simulation.
        force: Replace whatever `out` holds.
    """
    if str(out).lower().endswith(".pdf"):
        raise InputError("The report is an HTML page. End --out in .html, and print it to a PDF.")
    with open_design(design) as file:
        require_reportable(file)
        wanted = requirement_for(file, power, difference, control)
        scope = scope_of(file, wanted, drift, dropout, runs, seed)
        if os.path.exists(out) and os.path.samefile(out, design):
            raise InputError(f"{out} is the design itself. Choose another name.")
        with new_file(out, force) as page, Workers(threads) as workers:
            found = findings_of(file, scope, workers, progress)
            page.write(_page(found).encode(errors="replace"))


def _commands(found: Findings) -> list[str]:
    file, scope, problem = found.file, found.scope, found.file.problem
    if finale := problem.finale:
        quoted: Any = {"finale": replace(finale, name=shlex.quote(finale.name))}
        problem = replace(problem, **quoted)
    low, high = scope.control
    power = f"--power {scope.target} --difference {scope.difference} --control {low} {high} "
    test = f" --spending {found.design.run.stopping.spending}" * (not file.stopping.decides)
    thetas = " ".join(f"--theta {c} {d}" for c, d in scope.thetas)
    return [
        f"bb solve {flags_of(problem, file.precision)} --out design.h5",
        f"bb report design.h5 {power * (not requirement_in(file))}--drift {scope.drift} "
        f"--dropout {scope.dropout} --runs {scope.runs} --seed {scope.seed} --out report.html",
        f"bb evaluate design.h5 --design {found.blocks.run.label}{test} {thetas}",
    ]


def _folded(command: str) -> str:
    """With its own line breaks, so that it still runs when it is copied from a printed page."""
    lines = [""]
    for word in shlex.split(command):
        if word.startswith("--") and len(lines[-1]) > FOLD:
            lines.append(" ")
        lines[-1] += f" {shlex.quote(word)}"
    return " \\\n".join(lines).strip()


def _fixed(value: float | None, digits: int = 1, sign: str = "") -> str:
    return "–" if value is None else f"{value:{sign}z.{digits}f}".replace("-", "−")


def _percent(share: float, digits: int = 1) -> str:
    return f"{_fixed(100 * share, digits)}%"


def _page(found: Findings) -> str:
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "fixed": _fixed,
        "percent": _percent,
        "short": lambda value: f"{value:.6g}".replace("-", "−"),
        "error": error_of,
        "worst": worst,
        "se": lambda share: sqrt(share * (1 - share) / found.scope.runs),
    }
    problem, stopping = found.file.problem, found.design.run.stopping
    return pages.get_template("report.html").render(
        **found._asdict(),
        found=found,
        name=Path(found.file.path).name,
        problem=problem,
        required=requirement_in(found.file),
        schedule=found.file.schedule,
        stopping=stopping,
        allowances=allowances(stopping, problem.horizon),
        charts=charts_of(found),
        commands=list(map(_folded, _commands(found))),
        null_step=NULL_STEP,
        version=__version__,
    )
