"""bb info"""

import os
from math import comb

import click

from . import options
from .solve import solution_fields


@click.command()
@click.argument("path", metavar="DESIGN", type=click.Path(readable=False))
@click.option("--verify", is_flag=True, help="Check every stored byte that an answer depends on.")
@options.common
def info(path: str, verify: bool, style: str) -> None:
    """Describe a design file.

    \b
    Example:
      bb info design.h5 --verify
    """
    from ..store.design import Design
    from .output import emit

    with Design(path) as design:
        if verify:
            design.verify()
        problem, finale = design.problem, design.problem.finale
        record = {
            "file": path,
            **vars(problem),
            "finale": finale and finale.name,
            "finale_digest": finale and finale.digest,
            **solution_fields(design.solution),
            "states": comb(problem.horizon + 3, 4),
            "bytes": os.path.getsize(path),
            "precision": design.precision,
            "format_version": design.format_version,
            "fingerprint": design.fingerprint,
            "verified": verify,
        }
    del record["seconds"]
    emit([record], style)
