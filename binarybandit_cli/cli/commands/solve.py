"""bb solve"""

from typing import TYPE_CHECKING, Any

import click

from ...errors import InputError
from .. import options
from ..usage import Command

if TYPE_CHECKING:
    from ...model import Solution


def solution_fields(solution: "Solution") -> dict[str, Any]:
    names = "horizon", "action", "arm", "value", "proportion", "regret", "advantage", "seconds"
    extra = ("plan", "other_plan") * (solution.plan is not None) + ("efficacy",) * bool(
        solution.efficacy
    )
    extra += ("power", "type_one_error", "bound") * (solution.power is not None)
    fields = {name: getattr(solution, name) for name in names[:3] + extra + names[3:]}
    return fields | {"action": int(solution.action)}


def _priors(arms: int, prior_arm: Any, prior_c: Any, prior_d: Any, **_: Any) -> dict[str, Any]:
    from ...model import arm_priors

    priors = arm_priors(prior_arm, arms) if prior_arm or arms > 2 else (prior_c, prior_d)
    return {"priors": priors} if arms > 2 else {"prior_c": priors[0], "prior_d": priors[1]}


@click.command(cls=Command)
@options.horizon("Number of subjects.", required=True)
@options.priors((1.0, 1.0))
@options.file_option("--out", help="Store the action of every state in this HDF5 file.")
@options.force
@click.option(
    "--from",
    "start",
    type=int,
    nargs=4,
    metavar="sC fC sD fD",
    help=f"Start at this state: {options.STATE}. Nothing is stored.",
)
@click.option(
    "--after",
    type=int,
    default=0,
    metavar="N",
    help="Subjects who get the better-looking arm when the trial ends.",
)
@click.option(
    "--finale",
    metavar="FILE.py:NAME",
    help="Extra terminal reward: NAME(sC, fC, sD, fD) on NumPy arrays.",
)
@click.option(
    "--randomize",
    type=float,
    default=1.0,
    metavar="P",
    help="Give the preferred arm with this probability, from 0.5 to 1.",
)
@click.option(
    "--min-per-arm",
    type=int,
    default=0,
    metavar="L",
    help="Subjects that each arm must get. With P < 1, chance can break it.",
)
@click.option(
    "--precision",
    type=int,
    default=64,
    metavar="64|32",
    help="Bits kept for each cell between passes; 32 halves the memory.  [default: 64]",
)
@click.option(
    "--checkpoint-every",
    type=float,
    metavar="SECONDS",
    help="How often a stored solve saves its progress.  [default: a minute or more]",
)
@click.option("--dry-run", is_flag=True, help="Only estimate the time, memory and disk.")
@click.option(
    "--arms",
    type=int,
    default=2,
    metavar="2|3",
    help="With three, only --prior-arm can change the problem.  [default: 2]",
)
@options.prior_arm
@options.conduct
@options.power
@options.computing
@options.common
def solve(style: str, dry_run: bool, progress: bool | None, **settings: Any) -> None:
    """Find the Bayes-optimal design.

    Prints the first action (1 is arm C, 2 is arm D, 3 is either) and its value: the expected
    successes, with any terminal reward or penalty. Its advantage is what giving the other arm first
    would cost. With --out, also stores the design. If that run is cut short, the same command
    resumes. With --cohort, --delay or --look, each cohort's action is a plan: the number of its
    places that are for C.

    \b
    Example:
      bb solve --T 2000 --out design.h5
      bb solve --T 150 --prior-c 2 3 --randomize 0.9 --min-per-arm 25
      bb solve --T 120 --cohort 10 --delay 4 --look 40 --look 80 --out trial.h5
    """
    from ...planning import api as solving
    from ...text.statelist import best_arms
    from ..progress import working
    from ..render.costs import print_costs
    from ..render.output import emit

    out = settings["out"]
    if out and out.lower().endswith((".csv", ".json", ".png", ".svg", ".pdf")):
        raise InputError(f"--out stores the design in HDF5, so {out} would mislead. End it in .h5.")
    if dry_run:
        estimate = solving.estimate(**settings)
        print_costs("solve", {"horizon": settings["horizon"], **estimate._asdict()}, style)
        return
    with working("Solving", progress) as report:
        solution = solving.solve(**settings, progress=report)
    record = solution_fields(solution) | ({"design": out} if out and style == "table" else {})
    if style == "csv":
        record |= _priors(**settings) | best_arms(solution.action, settings["arms"])
    emit([record], style)
    if style == "table" and solution.proportion is None:
        click.echo("\nThe value includes rewards or penalties. For successes, use bb evaluate.")
