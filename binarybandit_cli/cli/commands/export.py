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
    type=click.Choice(["binarybandit", "csv"], case_sensitive=False),
    required=True,
    help="BinaryBandit.jl's vector of two bits a state, or a row for each state.",
)
@options.file_option("--out", help="The file to write.  [default: stdout]")
@click.option(
    "--layers",
    type=int,
    nargs=2,
    metavar="FIRST LAST",
    help="With csv, only the states with so many outcomes seen.",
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
    """Write out the action of every state, or the plan of every situation.

    \b
    Example:
      bb export design.h5 --as binarybandit --out policy.bin
      bb export design.h5 --as csv --layers 0 10 --out first.csv
    """
    from ...runtime.files import new_file
    from ...runtime.machine import require_disk
    from ...store.export_csv import csv_bytes, export_csv
    from ...store.layouts import open_design
    from ...store.strips.file import of_two_arms
    from ..progress import working

    stdout = sys.stdout.buffer
    if kind != "csv" and layers:
        raise InputError(
            "The policy vector holds every layer. Leave out --layers, or use --as csv."
        )
    if kind != "csv" and out is None and stdout.isatty():
        raise InputError("The policy vector is binary. Give --out FILE, or a pipe.")
    with open_design(path) as design, working("Exporting", progress) as report:
        if kind == "csv":
            parts, size = export_csv(design, layers, report), csv_bytes(design, layers)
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
