"""bb simulate"""

import sys
from typing import Any

import click

from ...errors import InputError
from .. import options
from ..usage import Command


def parse_means(text: str) -> list[float]:
    try:
        return [float(mean) for mean in text.split(",")]
    except ValueError:
        raise InputError(
            f"Means are numbers with commas between, as in 0.5,0.45, not {text!r}."
        ) from None


@click.command(cls=Command)
@options.designs("Means take commas and no blanks, as in --means 0.3,0.5.")
@options.horizon("Number of rounds. Repeats.", multiple=True)
@click.option(
    "--means",
    multiple=True,
    metavar="P,P,...",
    help="Each arm's true success rate. Repeats.  [default: drawn from the priors in each run]",
)
@click.option("--arms", type=int, metavar="K", help="Without --means, the number of arms.")
@click.option(
    "--runs", type=int, default=1000, metavar="N", help="Runs of each design.  [default: 1000]"
)
@click.option(
    "--seed",
    type=int,
    metavar="N",
    help="Fixes the random numbers.  [default: drawn, and reported]",
)
@options.conduct
@click.option("--tests", is_flag=True, help="Add the rejection rates of two tests.")
@options.prior_arm
@click.option("--bounds", is_flag=True, help="Add the regret bounds of etc and ucb.")
@click.option("--trace", is_flag=True, help="Print the first run, round by round.")
@options.dry_run
@options.plot
@options.target
@options.computing
@options.common
def simulate(
    files: tuple[str, ...],
    names: tuple[str, ...],
    means: tuple[str, ...],
    runs: int,
    tests: bool,
    bounds: bool,
    trace: bool,
    dry_run: bool,
    plot: str | None,
    force: bool,
    power: float | None,
    progress: bool | None,
    style: str,
    **settings: Any,
) -> None:
    """Compare designs by simulated regret, on up to 1,000 arms.

    \b
    Example:
      bb simulate --T 10000 --means 0.1,0.05,0.02 --design ucb --design thompson --seed 1
      bb simulate design.h5 --means 0.3,0.5 --cohort 10 --delay 20 --look 30
      bb simulate --T 1000000 --cohort 50000 --arms 5 --prior-arm 30 970 --design thompson
    """
    from ...simulation import api as simulating
    from ..progress import working
    from ..render.costs import print_costs
    from ..render.output import emit, write_rows
    from ..render.plots import picture, target_of
    from ..render.simulation_plots import draw_simulations
    from ..render.simulation_tables import print_simulations

    designs = options.all_designs(files, names)
    settings["means"] = list(map(parse_means, dict.fromkeys(means)))
    target = target_of(power, plot)
    if trace:
        others = {"--plot": plot, "--bounds": bounds, "--tests": tests, "--dry-run": dry_run}
        for flag, given in others.items():
            if given:
                raise InputError(f"Leave out either --trace or {flag}.")
        out = sys.stdout
        with working("Tracing", show=False):
            write_rows(simulating.Round._fields, simulating.trace(designs, **settings), style, out)
        return
    if dry_run:
        from ...simulation.forecast import forecast_simulation

        with working("Trying", show=False):
            costs = forecast_simulation(designs, runs=runs, tests=tests, **settings)
        print_costs("simulation", costs._asdict(), style)
        return
    with picture(plot, force) as draw, working("Simulating", progress) as report:
        results = simulating.simulate(designs, runs=runs, tests=tests, **settings, progress=report)
        draw(draw_simulations, results, bounds, target)
    if style == "table":
        print_simulations(results, bounds)
    else:
        hidden = {"curve", *simulating.unused_fields(results)} | (
            {"regret_bound"} if not bounds else set()
        )
        emit([{k: x for k, x in vars(row).items() if k not in hidden} for row in results], style)
