"""bb lookup"""

import sys
from collections.abc import Iterable
from typing import Any

import click

from ..errors import InputError
from . import options


@click.command(context_settings={"ignore_unknown_options": True})  # so that -1 is a bad count
@click.argument("path", metavar="DESIGN", type=click.Path(readable=False))
@click.argument("counts", metavar="[sC fC sD fD]", nargs=-1)
@options.common
def lookup(path: str, counts: tuple[str, ...], style: str) -> None:
    """Say which arm the next subject gets.

    Prints C, D or either, with its probability if the design is randomised. With no counts, answers
    each line of stdin as it arrives.

    \b
    Example:
      bb lookup design.h5 412 390 37 51
      bb lookup design.h5 < states.csv
    """
    import numpy as np

    from ..model import COUNTS
    from ..statelist import CSV_HEADER, answer_lines, parse_count, read_states
    from ..store.design import Design

    for word in path, *counts:
        if word.startswith("--"):
            raise click.NoSuchOption(word)
    if len(counts) not in (0, 4):
        raise InputError(f"A state is four counts, sC fC sD fD, and {len(counts)} were given.")
    if not counts and not sys.stdin:
        raise InputError("There is no state to look up: give four counts, or a list on stdin.")
    with Design(path) as design:
        batches: Iterable[Any] = read_states(0, design.problem)
        if counts:
            batches = [np.array([list(map(parse_count, COUNTS, counts))])]
        header = CSV_HEADER if style == "csv" else ""
        for states in batches:
            actions = design.lookup_many(states)
            sys.stdout.write(header + answer_lines(design.problem, states, actions, style))
            sys.stdout.flush()
            header = ""
        click.echo(header, nl=False)
