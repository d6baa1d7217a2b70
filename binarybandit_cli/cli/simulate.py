"""bb simulate"""

import sys
from typing import Any

import click

from ..errors import InputError
from . import options

SHOWN_ARMS = 10


def parse_means(text: str) -> list[float]:
    try:
        return [float(mean) for mean in text.split(",")]
    except ValueError:
        raise InputError(
            f"Means are numbers with commas between, as in 0.5,0.45, not {text!r}."
        ) from None


def print_simulations(results: list[Any], bounds: bool) -> None:
    from .output import print_table, printable, readable

    def brief(values: tuple[float, ...], digits: int) -> str:
        return readable("", values[:SHOWN_ARMS], digits) + " ..." * (len(values) > SHOWN_ARMS)

    fields = {
        "regret_mean": "regret",
        "regret_se": "s.e.",
        "regret_bound": "bound",
        "successes_mean": "successes",
        "prob_best_arm": "P(best)",
    }
    if not bounds:
        del fields["regret_bound"]
    for means in dict.fromkeys(result.means for result in results):
        rows = [
            [
                printable(x.design),
                *(
                    readable(name, getattr(x, name), 3 if name == "regret_se" else 5)
                    for name in fields
                ),
                brief(tuple(map(round, x.pulls)), 9),
            ]
            for x in results
            if x.means == means
        ]
        print_table(rows, ["design", *fields.values(), "pulls"], title=f"Means {brief(means, 6)}")
    first = results[0]
    click.echo(f"T = {first.horizon}, delay {first.delay}, {first.runs} runs, seed {first.seed}")


@click.command()
@options.designs
@click.option("--T", "--horizon", "horizon", type=int, metavar="N", help="Number of rounds.")
@click.option(
    "--means",
    multiple=True,
    required=True,
    metavar="P,P,...",
    help="Each arm's true success rate. Repeats.",
)
@click.option(
    "--runs", type=int, default=1000, metavar="N", help="Runs of each design.  [default: 1000]"
)
@click.option("--seed", type=int, metavar="N", help="[default: drawn, and reported]")
@click.option(
    "--delay", type=int, default=0, metavar="N", help="Reveal each outcome N subjects late."
)
@options.prior_arm
@click.option("--bounds", is_flag=True, help="Add the regret bounds of etc and ucb.")
@click.option("--trace", is_flag=True, help="Print the first run, round by round.")
@options.plot
@options.computing
@options.common
def simulate(
    files: tuple[str, ...],
    names: tuple[str, ...],
    means: tuple[str, ...],
    runs: int,
    bounds: bool,
    trace: bool,
    plot: str | None,
    force: bool,
    progress: bool | None,
    style: str,
    **settings: Any,
) -> None:
    """Compare designs by simulated regret, on up to 1,000 arms.

    \b
    Example:
      bb simulate --T 10000 --means 0.1,0.05,0.02 --design ucb --design thompson --seed 1
      bb simulate design.h5 --means 0.3,0.5 --delay 20
    """
    from .. import simulating
    from .output import emit, write_rows
    from .plots import picture
    from .progress import working
    from .simulation_plots import draw_simulations

    designs = options.all_designs(files, names)
    settings["means"] = list(map(parse_means, dict.fromkeys(means)))
    if trace:
        if plot or bounds:
            raise InputError("A trace has no plot and no bounds. Leave out either.")
        out = sys.stdout
        with working("Tracing", show=False):
            write_rows(simulating.Round._fields, simulating.trace(designs, **settings), style, out)
        return
    with picture(plot, force) as figure, working("Simulating", progress) as report:
        results = simulating.simulate(designs, runs=runs, **settings, progress=report)
        if figure:
            draw_simulations(figure, results, bounds)
    if style == "table":
        print_simulations(results, bounds)
    else:
        hidden = {"curve"} if bounds else {"curve", "regret_bound"}
        emit(
            [
                {name: x for name, x in vars(result).items() if name not in hidden}
                for result in results
            ],
            style,
        )
