"""Simulations for a person to read in 80 columns."""

from collections.abc import Sequence
from textwrap import fill

import click

from ...simulation.api import Simulation
from .output import print_table, printable, readable

SHOWN_ARMS = 10

FIELDS = {  # with their headers and decimals
    "regret_mean": ("regret", 2),
    "regret_se": ("s.e.", 3),
    "regret_bound": ("bound", 2),
    "successes_mean": ("successes", 2),
    "prob_best_arm": ("P(best is\nmost used)", 3),
}


def brief(values: Sequence[float]) -> str:
    return readable("", tuple(values[:SHOWN_ARMS])) + " ..." * (len(values) > SHOWN_ARMS)


def setting_of(result: Simulation) -> str:
    runs = f"{result.runs:,} run{'s' * (result.runs > 1)}"
    return f"T = {result.horizon}, delay {result.delay}, {runs}, seed {result.seed}"


def _cell(result: Simulation, field: str) -> str:
    value = getattr(result, field)
    return "-" if value is None else f"{value:.{FIELDS[field][1]}f}"


def _pulls(result: Simulation) -> str:
    return fill(brief([*map(round, result.pulls)]), 14)


def print_simulations(results: Sequence[Simulation], bounds: bool) -> None:
    fields = [name for name in FIELDS if bounds or name != "regret_bound"]
    header = ["design", *(FIELDS[name][0] for name in fields), "pulls"]
    for means in dict.fromkeys(result.means for result in results):
        rows = [
            [printable(x.design), *(_cell(x, f) for f in fields), _pulls(x)]
            for x in results
            if x.means == means
        ]
        print_table(rows, header, title=f"Means {brief(means)}")
    click.echo(setting_of(results[0]))
