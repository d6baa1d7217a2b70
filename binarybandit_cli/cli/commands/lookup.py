"""bb lookup"""

import re
import sys
from collections.abc import Iterable
from typing import Any

import click

from ...errors import InputError
from .. import options
from ..usage import Command


@click.command(
    cls=Command, context_settings={"ignore_unknown_options": True}
)  # so that -1 is a bad count
@options.design_file
@click.argument("counts", metavar="[sC fC sD fD]", nargs=-1)
@options.common
def lookup(path: str, counts: tuple[str, ...], style: str) -> None:
    """Say which arm the next subject gets.

    The counts are the successes and failures seen on arm C, then on arm D. Prints C, D or
    either, with its probability if the design is randomised. A three-arm design
    takes six counts and prints the best arms. With no counts, answers each line of stdin as it
    arrives.

    \b
    Example:
      bb lookup design.h5 412 390 37 51
      bb lookup design.h5 < states.csv
    """
    import numpy as np

    from ...store.layouts import open_design
    from ...text.statelist import answer_lines, csv_header, parse_count, read_states

    for word in path, *counts:
        if word.startswith("--"):
            raise click.NoSuchOption(word)
    if len(counts) == 1:
        counts = tuple(re.split("[ ,;]+", counts[0].strip()))
    if not counts and not sys.stdin:
        raise InputError("There is no state to look up: give its counts, or a list on stdin.")
    with open_design(path) as design:
        names = design.problem.counts
        if len(counts) not in (0, len(names)):
            raise InputError(
                f"A state is {len(names)} counts, {' '.join(names)}, and {len(counts)} were given."
            )
        batches: Iterable[Any] = read_states(0, design.problem)
        if counts:
            batches = [np.array([list(map(parse_count, names, counts))])]
        elif sys.stdin.isatty():
            click.echo(f"Type {' '.join(names)} on each line. Ctrl-D ends.", err=True)
        header = csv_header(design.problem) if style == "csv" else ""
        for states in batches:
            sys.stdout.write(
                header + answer_lines(design.problem, states, design.lookup_many, style)
            )
            sys.stdout.flush()
            header = ""
        click.echo(header, nl=False)
