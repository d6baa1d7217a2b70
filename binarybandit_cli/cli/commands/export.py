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
    help="With csv, only the states with so many subjects.",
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
    """Write out the action of every state.

    \b
    Example:
      bb export design.h5 --as binarybandit --out policy.bin
      bb export design.h5 --as csv --layers 0 10 --out first.csv
    """
    from ...runtime.files import new_file
    from ...runtime.machine import require_disk
    from ...store import export as exporting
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
    with open_design(path) as opened, working("Exporting", progress) as report:
        design = of_two_arms(opened)
        if kind == "csv":
            parts = exporting.export_csv(design, layers, report)
            size = exporting.csv_bytes(exporting.layer_range(design, layers))
        else:
            parts = exporting.export_policy(design, threads, report)
            size = exporting.policy_bytes(design.problem.horizon)
        if out is None:
            stdout.writelines(parts)
            stdout.flush()
            return
        if os.path.exists(out) and os.path.samefile(out, path):
            raise InputError(f"{out} is the design itself. Choose another name.")
        with new_file(out, force) as file:
            require_disk(Path(out), size, "Free some space, or export a few --layers as CSV.")
            file.writelines(parts)
