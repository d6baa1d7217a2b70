"""How trials end at one theta: the distributions of their counts, or their looks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Floats
from ...evaluation.measures import Evaluation
from ...forward.law import Law
from .charts import Panel, Series, height_of_rows, lines, name_rows
from .sections import Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COUNTS = {
    "Successes": lambda sC, fC, sD, fD: sC + sD,
    "Subjects on arm C": lambda sC, fC, sD, fD: sC + fC,
}


def distributions(labels: Sequence[str], laws: Iterable[Law]) -> Section:
    """A row for each design, from the most successes down."""
    chances = [list(map(law.distribution, COUNTS.values())) for law in laws]
    rows = sorted(zip(labels, chances, strict=True), key=lambda row: -round(_mean(row[1][0]), 9))

    def draw(part: Any) -> None:
        for at, (axes, name) in enumerate(zip(part.subplots(1, 2), COUNTS, strict=True)):
            for row, (_, both) in enumerate(rows):
                _draw_distribution(axes, row + 0.42, both[at])
            name_rows(axes, [label for label, _ in rows], at == 0)
            axes.set_xlabel(f"{name} (a line marks the mean)")
            axes.locator_params("x", integer=True)

    return Section(10, height_of_rows(labels, max(3 / len(labels), 0.36)), draw)


def _mean(chances: Floats) -> float:
    return float(chances @ np.arange(len(chances)))


def _draw_distribution(axes: "Axes", base: float, chances: Floats) -> None:
    first, last = np.flatnonzero(chances > 1e-3 * chances.max())[[0, -1]]
    heights = base - 0.84 * chances[first : last + 1] / chances.max()
    axes.stairs(
        heights, np.arange(first, last + 2) - 0.5, baseline=base, fill=True, color="#6baed6"
    )
    axes.plot([_mean(chances)] * 2, [base, base - 0.84], "k", linewidth=1)


def looks(results: Mapping[str, Evaluation]) -> list[Section]:
    """The boundaries for z, and when trials stop."""
    series = {
        label: Series([*(x.looks or ()), x.horizon], np.array(x.efficacy, float))
        for label, x in results.items()
        if x.efficacy
    }
    sides = "z" if all(x.one_sided for x in results.values()) else "|z|"
    futile = sorted({x.futility for x in results.values() if x.futility is not None})
    title = f"Boundaries for {sides}" + "".join(f"; futile if z ≤ {z:g}" for z in futile)
    panel = Panel(title, series, "Subjects analysed", scale="zero")
    return [*lines([panel] if series else []), _stops(results)]


def _stops(results: Mapping[str, Evaluation]) -> Section:
    times = sorted({t for x in results.values() for t in (*(x.looks or ()), x.horizon)})

    def draw(part: Any) -> None:
        from matplotlib import colormaps
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import BoundaryNorm

        edges = BoundaryNorm(np.arange(len(times) + 1) - 0.5, 256)
        axes, shades = part.subplots(), ScalarMappable(edges, colormaps["viridis"])
        for row, x in enumerate(results.values()):
            chances = np.append(x.prob_stop or (), 1 - sum(x.prob_stop or ()))
            colours = shades.to_rgba(np.searchsorted(times, [*(x.looks or ()), x.horizon]))
            axes.barh(row, chances, 0.7, chances.cumsum() - chances, color=colours)
        name_rows(axes, list(results), True)
        axes.set(xlabel="Probability", xlim=(0, 1))
        axes.set_title("When trials end", size="medium")
        shown = slice(None, None, 1 + len(times) // 8)
        key = part.colorbar(shades, ax=axes, label="Subjects analysed")
        key.set_ticks(range(len(times))[shown], labels=times[shown])

    return Section(7.5, max(height_of_rows(list(results)) + 0.2, 2.3), draw)
