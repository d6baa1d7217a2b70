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
@click.option(
    "--pending",
    type=int,
    multiple=True,
    metavar="K",
    help="With a schedule, the subjects on C in an unseen cohort: once for each, oldest first.",
)
@options.common
def lookup(path: str, counts: tuple[str, ...], pending: tuple[int, ...], style: str) -> None:
    """Say which arm the next subject gets.

    The counts are the successes and failures seen on arm C, then on arm D. Prints C, D or
    either, with its probability if the design is randomised. A three-arm design
    takes six counts and prints the best arms. A design for a schedule prints how many of the next
    cohort's places are for C. With no counts, answers each line of stdin as it arrives.

    \b
    Example:
      bb lookup design.h5 412 390 37 51
      bb lookup cohorts.h5 6 4 3 7 --pending 8
      bb lookup design.h5 < states.csv
    """
    import numpy as np

    from ...store.layouts import open_design
    from ...store.listing import listing_of
    from ...text.statelist import read_states

    for word in path, *counts:
        if word.startswith("--"):
            raise click.NoSuchOption(word)
    if len(counts) == 1:
        counts = tuple(re.split("[ ,;]+", counts[0].strip()))
    if not counts and not sys.stdin:
        raise InputError("There is no state to look up: give its counts, or a list on stdin.")
    with open_design(path) as design:
        names, listing = design.problem.counts, listing_of(design, pending)
        if len(counts) not in (0, len(names)):
            raise InputError(
                f"A state is {len(names)} counts, {' '.join(names)}, and {len(counts)} were given."
            )
        batches: Iterable[Any] = read_states(0, listing)
        if counts:
            batches = [np.array([listing.one(counts)])]
        elif sys.stdin.isatty():
            click.echo(f"Type {' '.join(names)} on each line. Ctrl-D ends.", err=True)
        header = listing.csv_header() if style == "csv" else ""
        for states in batches:
            sys.stdout.write(header + listing.lines(states, style))
            sys.stdout.flush()
            header = ""
        click.echo(header, nl=False)
