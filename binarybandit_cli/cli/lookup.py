"""bb lookup"""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from . import options

if TYPE_CHECKING:
    from ..model import Problem

_COUNTS = {"table": "", "csv": "{},{},{},{},", "json": '{{"sC": {}, "fC": {}, "sD": {}, "fD": {}, '}


def endings(problem: "Problem", style: str) -> dict[int, str]:
    """What each action's line holds after the counts."""
    from ..model import Action

    lines = {}
    for action in Action:
        code, arm, prob_c = int(action), action.arm, problem.prob_c(action)
        chance = 0.5 if action is Action.EITHER else problem.randomize
        lines[code] = {
            "table": f"{arm} {chance}\n" if problem.randomize < 1 else f"{arm}\n",
            "csv": f"{code},{arm},{prob_c}\n",
            "json": f'"action": {code}, "arm": "{arm}", "prob_c": {prob_c}}}\n',
        }[style]
    return lines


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
    from ..statelist import parse_count, read_states
    from ..store.design import Design

    for word in path, *counts:
        if word.startswith("--"):
            raise click.NoSuchOption(word)
    if len(counts) not in (0, 4):
        raise InputError(f"A state is four counts, sC fC sD fD, and {len(counts)} were given.")
    with Design(path) as design:
        batches: Iterable[Any] = read_states(0, design.problem)
        if counts:
            batches = [np.array([list(map(parse_count, COUNTS, counts))])]
        ending = endings(design.problem, style)
        header = "sC,fC,sD,fD,action,arm,prob_c\n" if style == "csv" else ""
        for states in batches:
            lines = map(ending.__getitem__, design.lookup_many(states).tolist())
            if style != "table":
                lines = map((_COUNTS[style] + "{}").format, *states.T.tolist(), lines)
            sys.stdout.write(header + "".join(lines))
            sys.stdout.flush()
            header = ""
        click.echo(header, nl=False)
