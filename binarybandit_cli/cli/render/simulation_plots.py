"""Pictures of simulations: regret over time or, for several sets of arms, against the gap."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...simulation.api import Simulation
from .output import printable
from .plots import legend, panels
from .simulation_tables import brief, setting_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _gap(result: Simulation) -> float:
    second, best = sorted(result.means)[-2:]
    return round(best - second, 12)


def _x_axis(rows: list[Simulation]) -> tuple[str, Any]:
    """For one design's rows, in the order of their gaps."""
    if len(rows) == 1:
        return f"Round, with means {brief(rows[0].means)}", rows[0].curve.rounds
    if len(set(map(_gap, rows))) == len(rows):
        return "Gap between the two best arms", list(map(_gap, rows))
    return "Means", [brief(row.means).replace(" ", "\n") for row in rows]


def draw_simulations(figure: "Figure", results: Sequence[Simulation], bounds: bool) -> None:
    (axes,), first = panels(figure, 1), results[0]
    figure.set_size_inches(7.5, 5)
    for design in dict.fromkeys(result.design for result in results):
        rows = sorted((result for result in results if result.design == design), key=_gap)
        (name, x), several = _x_axis(rows), len(rows) > 1
        mean, se = (
            np.array([row.curve[at][-1] for row in rows]) if several else rows[0].curve[at]
            for at in (1, 2)
        )
        (line,) = axes.plot(x, mean, ".-" if several else "-", label=printable(design))
        colour = line.get_color()
        axes.fill_between(x, mean - 2 * se, mean + 2 * se, color=colour, alpha=0.25, linewidth=0)
        if bounds and rows[0].regret_bound is not None:
            where, marks = (x, "--") if several else ([first.horizon], "v")
            limits: Any = [row.regret_bound for row in rows]
            axes.plot(where, limits, marks, color=colour, label=f"bound of {printable(design)}")
    axes.set(xlabel=name, ylabel="Pseudo-regret, with two standard errors", ylim=0)
    axes.set_title(setting_of(first))
    legend(figure)
