"""Simulations for a person to read in 80 columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from textwrap import fill

import click

from ...checks import listed
from ...simulation.api import Simulation
from .output import print_table, printable, readable

SHOWN_ARMS = 10

Label = Callable[[Simulation], str]

FIELDS = {  # with their headers and decimals
    "regret_mean": ("regret", 2),
    "regret_se": ("s.e.", 3),
    "regret_bound": ("bound", 2),
    "successes_mean": ("successes", 2),
    "prob_best_arm": ("P(best is\nmost used)", 3),
    "prob_pick_best": ("P(pick\nis best)", 3),
}

ENDINGS = {  # with their labels and decimals
    "subjects_mean": ("Subjects", 1),
    "reject_for_d": ("Decides for D", 4),
    "reject_for_c": ("Decides for C", 4),
    "prob_futile": ("Stops as futile", 4),
    "prob_decide": ("Decides for arm", 4),
    "prob_decide_wrong": ("Decides for a worse arm", 4),
    "prob_stop": ("Stops at look", 4),
    "prob_under_minimum": ("Under the minimum", 4),
    "reject_z": ("z test rejects", 4),
    "reject_fisher": ("Fisher's test rejects", 4),
}
ABREAST, WIDTH = 3, 16  # the designs in a table of endings, and their columns


def brief(values: Sequence[float]) -> str:
    return readable("", tuple(values[:SHOWN_ARMS])) + " ..." * (len(values) > SHOWN_ARMS)


def setting_of(result: Simulation, horizon: bool = True) -> str:
    runs = f"{result.runs:,} run{'s' * (result.runs > 1)}"
    return f"T = {result.horizon}, " * horizon + f"{_schedule(result)}, {runs}, seed {result.seed}"


def _schedule(result: Simulation) -> str:
    return f"cohorts of {result.cohort}, " * (result.cohort > 1) + f"delay {result.delay}"


def _cell(result: Simulation, field: str) -> str:
    value = getattr(result, field)
    return "-" if value is None else f"{value:.{FIELDS[field][1]}f}"


def _pulls(result: Simulation, width: int = 14) -> str:
    return fill(brief([*map(round, result.pulls)]), width)


def _width(rows: Sequence[Sequence[str]]) -> int:
    columns = zip(*rows, strict=True)
    return sum(2 + max(map(len, "\n".join(cells).splitlines())) for cells in columns) - 2


def _estimates(result: Simulation) -> dict[str, str]:
    """Each with its standard error, by label."""
    cells = {}
    for name, (label, decimals) in ENDINGS.items():
        values, errors = getattr(result, name), listed(getattr(result, f"{name}_se"))
        for at, value in enumerate(listed(values)):
            error = f" ({errors[at]:.{decimals}f})" if errors else ""
            number = {
                "prob_decide": range(1, len(result.pulls) + 1),
                "prob_stop": result.looks,
            }.get(name)
            cells[f"{label} {number[at]}" if number else label] = f"{value:.{decimals}f}{error}"
    return cells


def _heading(design: str) -> str:
    parts = re.findall("[^:,]+[:,]*", printable(design)) if len(design) > WIDTH else [design]
    return "\n".join(fill(printable(part), WIDTH) for part in parts)


def _print_endings(results: Sequence[Simulation], label: Label) -> None:
    results = [x for x in results if _estimates(x)]
    for start in range(0, len(results), ABREAST):
        some = results[start : start + ABREAST]
        columns = list(map(_estimates, some))
        names = dict.fromkeys(name for column in columns for name in column)
        rows = [[name, *(column.get(name, "-") for column in columns)] for name in names]
        header = ["mean (s.e.)", *(_heading(label(x)) for x in some)]
        print_table(rows, header)
        click.echo()


def _notes(results: Sequence[Simulation], label: Label) -> Iterator[str]:
    for x in results:
        if x.efficacy:
            how = {None: "Boundaries", True: "Exact boundaries", False: "Inexact boundaries"}
            values = " ".join("-" if z is None else f"{z:.3f}" for z in x.efficacy)
            yield f"{how[x.efficacy_exact]} of {printable(label(x))}: {values}"
    if any(x.efficacy_exact is False for x in results):
        yield (
            "Inexact boundaries were simulated, or stored for a shorter delay. They may exceed "
            "the spending function."
        )
    yield setting_of(results[0], len({x.horizon for x in results}) == 1)
    for x in results:
        if _schedule(x) != _schedule(results[0]):
            yield f"{printable(x.design)} has its own schedule: {_schedule(x)}"


def print_simulations(results: Sequence[Simulation], bounds: bool) -> None:
    several = len({x.horizon for x in results}) > 1

    def label(x: Simulation) -> str:
        return x.design + f", T = {x.horizon}" * several

    fields = [name for name in FIELDS if bounds or name != "regret_bound"]
    header = ["design", *["T"] * several, *(FIELDS[name][0] for name in fields), "pulls"]
    for means in dict.fromkeys(result.means for result in results):
        some = [x for x in results if x.means == means]
        rows = [
            [
                printable(x.design),
                *[str(x.horizon)] * several,
                *(_cell(x, f) for f in fields),
                _pulls(x),
            ]
            for x in some
        ]
        title = f"Means {brief(means)}" if means else "Means drawn from the priors"
        if _width([header, *rows]) <= 80:
            print_table(rows, header, title=title)
        else:
            print_table([row[:-1] for row in rows], header[:-1], title=title)
            pulls = [[printable(label(x)), _pulls(x, 44)] for x in some]
            print_table(pulls, ["design", "pulls"], left=2)
            click.echo()
        _print_endings(some, label)
    for line in dict.fromkeys(_notes(results, label)):
        click.echo(fill(line, 80))
