"""bb evaluate"""

from contextlib import ExitStack
from typing import Any

import click

from .. import options
from ..three_arms import arm_options, report_three_arms, settled
from ..usage import Command

OF_THE_CASES = "theta", "grid", "null", "tests", "unconditional", "interval", "level"


def list_designs(style: str) -> None:
    from ...designs.catalogue import CATALOGUE, COMMON
    from ..render.output import emit, print_table

    def usage(parameters: dict[str, Any]) -> str:
        shown = {
            key: f"{x.default:g}"
            if x.default is not None and x.default >= x.low
            else key[0].upper()
            for key, x in parameters.items()
        }
        return ",".join(f"{key}={value}" for key, value in shown.items())

    records = [
        {"design": name, "parameters": usage(entry.parameters), "summary": entry.summary}
        for name, entry in CATALOGUE.items()
    ]
    if style != "table":
        emit(records, style)
        return
    print_table(
        [[x["design"], f"{x['summary']}\n  {x['parameters']}".strip()] for x in records], left=2
    )
    click.echo(f"\nEvery design also takes {usage(COMMON)}. Write one as name:key=value,key=value.")


def problems_of(designs: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """By label, what each design is for: its priors, and any power that it was solved for."""
    from ...designs.resolve import two_arm_designs
    from ...schedule import Flags

    given = [settings[name] for name in ("horizon", "prior_c", "prior_d")]
    flags: Any = {name: settings[name] for name in Flags.__annotations__ if name in settings}
    with ExitStack() as stack:
        return {
            x.label: x.problem
            for x in two_arm_designs(designs, given[0], given[1], given[2], stack, flags)
        }


@click.command(cls=Command)
@options.designs("For more values, repeat the flag, as in --T 20 --T 40.")
@options.horizons
@options.cases
@options.conduct
@options.drifts
@options.priors(None)
@arm_options
@click.option("--list", "listing", is_flag=True, help="Describe the named designs.")
@options.dry_run
@options.plot
@options.target
@options.computing
@options.common
def evaluate(
    files: tuple[str, ...],
    names: tuple[str, ...],
    listing: bool,
    dry_run: bool,
    plot: str | None,
    force: bool,
    power: float | None,
    progress: bool | None,
    style: str,
    **settings: Any,
) -> None:
    """Find a design's exact successes, regret, bias and power.

    A DESIGN is a file from bb solve. Named designs beside it share its horizon, priors, schedule
    and looks.

    \b
    Example:
      bb evaluate design.h5 --theta 0.3 0.5
      bb evaluate three.h5 --means 0.3,0.4,0.5
      bb evaluate --T 240 --design optimal --design ucb:alpha=0.18 --null 0.1 --tests
      bb evaluate --T 120 --design blocks --cohort 10 --delay 4 --look 60 --theta 0.3 0.5
    """

    from ...evaluation import api as evaluating
    from ...evaluation.measures import records_of
    from ..progress import working
    from ..render.costs import print_costs
    from ..render.evaluation_plots import draw_evaluations
    from ..render.evaluation_tables import print_evaluations
    from ..render.output import emit
    from ..render.plots import picture, target_of

    if listing:
        list_designs(style)
        return
    designs = options.all_designs(files, names)
    arms, settings = settled(designs, settings)
    if dry_run:
        from ...evaluation.forecast import forecast_evaluation

        with working("Trying", show=False):
            costs = forecast_evaluation(designs, arms, **settings)
        print_costs("evaluation", costs._asdict(), style)
        return
    if arms == 3:
        report_three_arms(designs, settings, bool(plot or power), progress, style)
        return
    with picture(plot, force) as draw, working("Evaluating", progress) as report:
        problems = problems_of(designs, settings) if plot or style == "csv" else {}
        required = [getattr(x, "requirement", None) for x in problems.values()]
        target = target_of(power, plot, [x.required_power for x in required if x])
        results = evaluating.evaluate(designs, **settings, progress=report)
        first = results[0]
        theta: Any = None if first.theta_c is None else (first.theta_c, first.theta_d)
        laws = evaluating.final_laws(
            designs,
            theta=theta,
            **{name: x for name, x in settings.items() if name not in OF_THE_CASES},
        )
        draw(draw_evaluations, results, settings["grid"] is not None, laws, target)
    if style == "table":
        print_evaluations(results, settings["theta"])
    else:
        records = records_of(results)
        for record in records if style == "csv" else ():
            record["prior_c"], record["prior_d"] = problems[record["design"]].priors
        emit(records, style)
