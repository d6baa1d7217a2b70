"""bb info"""

import os
from math import comb

import click

from .. import options
from ..usage import Command
from .solve import solution_fields


@click.command(cls=Command)
@options.design_file
@click.option("--verify", is_flag=True, help="Check every stored byte that an answer depends on.")
@options.plot
@options.common
def info(path: str, verify: bool, plot: str | None, force: bool, style: str) -> None:
    """Describe a design file, check it, or draw its decision boundary.

    \b
    Example:
      bb info design.h5 --verify
    """
    from ...store.layouts import open_design
    from ...store.strips.file import of_two_arms
    from ..render.output import emit

    with open_design(path) as design:
        if verify:
            design.verify()
        if plot is not None:
            from ..render.boundary import draw_boundary
            from ..render.plots import picture

            with picture(plot, force) as draw:
                draw(draw_boundary, of_two_arms(design))
        problem = design.problem
        record = {"file": path, **vars(problem)}
        if "finale" in record:
            finale = problem.finale
            record |= {"finale": finale and finale.name, "finale_digest": finale and finale.digest}
        record |= {
            **solution_fields(design.solution),
            "states": comb(problem.horizon + len(problem.counts) - 1, len(problem.counts)),
            "bytes": os.path.getsize(path),
            "precision": design.precision,
            "format_version": design.format_version,
            "fingerprint": design.fingerprint,
            "verified": verify or style == "table" and "not checked: add --verify",
        }
    del record["seconds"]
    emit([record], style)
