"""bb export"""

import os
import sys
from pathlib import Path

import click

from ...errors import InputError
from .. import options
from ..usage import Command


@click.command(cls=Command)
@options.design_file
@click.option(
    "--as",
    "kind",
    type=click.Choice(["binarybandit", "csv", "boundary"], case_sensitive=False),
    required=True,
    help="BinaryBandit.jl's vector of two bits a state, CSV with a row for each state, or CSV with "
    "a row for each point where the preferred arm switches.",
)
@options.file_option("--out", help="The file to write.  [default: stdout]")
@click.option(
    "--layers",
    type=int,
    nargs=2,
    metavar="FIRST LAST",
    help="With csv or boundary, only the states with so many outcomes seen.",
)
@options.force
@options.computing
@options.config
def export(
    path: str,
    kind: str,
    out: str | None,
    layers: tuple[int, int] | None,
    force: bool,
    threads: int | None,
    progress: bool | None,
) -> None:
    """Write out the action of every state, the plan of every situation, or the boundary.

    \b
    Example:
      bb export design.h5 --as binarybandit --out policy.bin
      bb export design.h5 --as csv --layers 0 10 --out first.csv
      bb export design.h5 --as boundary --layers 50 50
    """
    from ...runtime.files import new_file
    from ...runtime.machine import require_disk
    from ...store.export_csv import csv_bytes, export_csv
    from ...store.layouts import open_design
    from ...store.strips.file import of_two_arms
    from ..progress import working

    stdout = sys.stdout.buffer
    if kind == "binarybandit" and layers:
        raise InputError(
            "The policy vector holds every layer. Leave out --layers, or use --as csv."
        )
    if kind == "binarybandit" and out is None and stdout.isatty():
        raise InputError("The policy vector is binary. Give --out FILE, or a pipe.")
    with open_design(path) as design, working("Exporting", progress) as report:
        if kind == "csv":
            parts, size = export_csv(design, layers, report), csv_bytes(design, layers)
        elif kind == "boundary":
            from ...store.export_boundary import boundary_bytes, export_boundary

            size = boundary_bytes(design, layers)
            parts = export_boundary(design, layers, threads, report)
        else:
            plain = of_two_arms(design)
            from ...store.export import export_policy, policy_bytes  # these need Numba

            parts, size = export_policy(plain, threads, report), policy_bytes(plain.problem.horizon)
        if out is None:
            stdout.writelines(parts)
            stdout.flush()
            return
        if os.path.exists(out) and os.path.samefile(out, path):
            raise InputError(f"{out} is the design itself. Choose another name.")
        with new_file(out, force) as file:
            require_disk(Path(out), size, "Free some space, or export a few --layers as CSV.")
            file.writelines(parts)
