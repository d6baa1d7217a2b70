"""Pictures of simulations: regret over time or, for several sets of arms, against the gap."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..simulating import Simulation
from .output import printable
from .plots import legend, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _gap(result: Simulation) -> float:
    second, best = sorted(result.means)[-2:]
    return best - second


def draw_simulations(figure: "Figure", results: Sequence[Simulation], bounds: bool) -> None:
    (axes,), first = panels(figure, 1), results[0]
    figure.set_size_inches(7.5, 5)
    by_gap = any(result.means != first.means for result in results)
    for design in dict.fromkeys(result.design for result in results):
        rows = sorted((result for result in results if result.design == design), key=_gap)
        x: Any = list(map(_gap, rows)) if by_gap else rows[0].curve.rounds
        mean, se = (
            np.array([row.curve[at][-1] for row in rows]) if by_gap else rows[0].curve[at]
            for at in (1, 2)
        )
        (line,) = axes.plot(x, mean, label=printable(design))
        axes.fill_between(
            x, mean - 2 * se, mean + 2 * se, color=line.get_color(), alpha=0.25, linewidth=0
        )
        if bounds and rows[0].regret_bound is not None:
            where, marks = (x, "--") if by_gap else ([first.horizon], "v")
            limits: Any = [row.regret_bound for row in rows]
            axes.plot(
                where, limits, marks, color=line.get_color(), label=f"bound of {printable(design)}"
            )
    axes.set(
        xlabel="Gap between the two best arms" if by_gap else "Round",
        ylabel="Pseudo-regret",
        ylim=0,
    )
    axes.set_title(f"T = {first.horizon}, {first.runs} runs, with two standard errors")
    legend(figure)
