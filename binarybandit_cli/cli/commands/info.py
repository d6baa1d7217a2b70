"""bb info"""

import os
from math import comb

import click

from ...errors import InputError
from .. import options
from ..usage import Command
from .solve import solution_fields


@click.command(cls=Command)
@options.design_file
@click.option("--verify", is_flag=True, help="Check every stored byte that an answer depends on.")
@options.plot
@click.option(
    "--theta",
    type=float,
    nargs=2,
    metavar="C D",
    help="--plot shows where trials go at these true rates.  [default: over the priors]",
)
@options.computing
@options.common
def info(
    path: str,
    verify: bool,
    plot: str | None,
    force: bool,
    theta: tuple[float, float] | None,
    threads: int | None,
    progress: bool | None,
    style: str,
) -> None:
    """Describe a design file, check it, or draw its decision boundary or its plans.

    \b
    Example:
      bb info design.h5 --verify
      bb info design.h5 --plot boundary.png --theta 0.3 0.5
    """
    from ...store.cohorts.file import CohortDesign
    from ...store.cohorts.shape import cells_in
    from ...store.header import settings_of
    from ...store.layouts import open_design
    from ...store.strips.file import of_two_arms
    from ...text.statelist import best_arms
    from ..render.output import emit

    if theta and plot is None:
        raise InputError("--theta says where the trials of a picture go. Add --plot.")
    with open_design(path) as design:
        if verify:
            design.verify()
        if plot is not None:
            from ...runtime.workers import Workers
            from ..progress import working
            from ..render.boundary import Following, draw_boundary
            from ..render.plans import draw_plans
            from ..render.plots import picture

            with (
                picture(plot, force) as draw,
                working("Drawing", progress) as report,
                Workers(threads) as workers,
            ):
                following = Following(theta, workers, report)
                if isinstance(design, CohortDesign):
                    draw(draw_plans, design, following)
                else:
                    draw(draw_boundary, of_two_arms(design), following)
        problem, solution = design.problem, design.solution
        record = {"file": path, **settings_of(problem)}
        if "finale" in record:
            finale = problem.finale
            record |= {"finale": finale and finale.name, "finale_digest": finale and finale.digest}
        record |= solution_fields(solution)
        if isinstance(design, CohortDesign):
            record |= {name: getattr(solution, name) for name in ("plan", "other_plan", "efficacy")}
            if style == "table":
                record["look"] = record["look"] or None
            record["situations"] = sum(cells_in(cohort, False) for cohort in design.cohorts)
        else:
            record["states"] = comb(problem.horizon + len(problem.counts) - 1, len(problem.counts))
        record |= {
            "bytes": os.path.getsize(path),
            "precision": design.precision,
            "format_version": design.format_version,
            "fingerprint": design.fingerprint,
            "verified": verify or style == "table" and "not checked: add --verify",
        }
    del record["seconds"]
    if style == "csv":
        record |= best_arms(solution.action, len(problem.priors))
    emit([record], style)
