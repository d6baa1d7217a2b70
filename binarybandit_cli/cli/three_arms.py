"""The part of bb evaluate that is for three arms."""

from typing import Any

import click

from ..errors import InputError
from . import options

arm_options = options.together(
    click.option(
        "--means",
        multiple=True,
        metavar="P,P[,P]",
        help="True success rates of two arms, as --theta, or of three. Repeats.",
    ),
    click.option(
        "--arms",
        type=int,
        metavar="2|3",
        help="With three, the design must be optimal.  [default: as the means or the file]",
    ),
    options.prior_arm,
)


def settled(designs: Any, settings: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """The number of arms, and the settings for so many."""
    from ..evaluation.arms import by_arms
    from .commands.simulate import parse_means

    parsed: dict[str, Any] = {"means": list(map(parse_means, settings["means"]))}
    return by_arms(designs, **settings | parsed)


def report_three_arms(
    designs: Any, settings: dict[str, Any], drawing: bool, progress: bool | None, style: str
) -> None:
    from ..evaluation.three_arms import evaluate_three_arms
    from .progress import working
    from .render.output import emit
    from .render.three_arm_table import print_three_arms

    if drawing:
        raise InputError("bb evaluate draws plots for two arms only. For three, use bb simulate.")
    with working("Evaluating", progress) as report:
        results = evaluate_three_arms(designs, **settings, progress=report)
    if style == "table":
        print_three_arms(results)
    else:
        emit([vars(row) for row in results], style)
