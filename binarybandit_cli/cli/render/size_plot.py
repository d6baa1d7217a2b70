"""What a trial's size buys."""

from typing import TYPE_CHECKING, Any

from ...study.size import Size, Sizing
from .charts import Panel, mark
from .evaluation_fields import values_of
from .plots import legend, panels
from .sections import drawable
from .size_table import requirement_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def draw_sizing(figure: "Figure", sizing: Sizing, level: float) -> None:
    """Successes at the sizes that have the power, and the test at every size near by."""
    best, required = sizing.smallest, sizing.requirement.required_power
    rows = sorted([best, *sizing.neighbours, *sizing.larger], key=lambda x: x.horizon)
    enough = [x for x in rows if x.power >= required]
    figure.suptitle(f"Sizes with {requirement_text(sizing.requirement)}")
    titles = {
        "successes_mean": f"At θC = {best.theta_c:g}, θD = {best.theta_d:g}",
        "successes_prior": "Over the priors",
    }
    tests = {
        "power": Panel("Least power", {}, levels=[level], target=required, scale="unit"),
        "type_one_error": Panel("Greatest type I error", {}, levels=[level], scale="zero"),
    }
    all_axes = panels(figure, len(titles) + len(tests))
    for axes, (field, title) in zip(all_axes, titles.items(), strict=False):
        _successes(axes, sizing, enough, field)
        axes.set(title=title, ylabel="Expected successes / T")
        axes.yaxis.set_major_formatter("{x:.1%}")
    for axes, (field, panel) in zip(all_axes[len(titles) :], tests.items(), strict=True):
        horizons, values = values_of(rows, "horizon"), values_of(rows, field)
        axes.plot(horizons, values, "o-", label="_nolegend_")
        if (short := values_of(rows, "power") < required).any():
            axes.plot(horizons[short], values[short], "C0o", mfc="w", label="short of the power")
        axes.set(title=panel.title)
        mark(axes, panel)
    for axes in all_axes:
        axes.set(xlabel="Horizon T")
        axes.locator_params("x", integer=True)
    legend(figure)


def _successes(axes: "Axes", sizing: Sizing, rows: list[Size], field: str) -> None:
    def points(rows: list[Size]) -> Any:
        return [x.horizon for x in rows], [getattr(x, field) / x.horizon for x in rows]

    axes.plot(*points(rows), "o-", label=drawable(sizing.smallest.design))
    marked = [sizing.smallest, *(x for x in sizing.larger if x in rows)]
    if even := sizing.even:
        label = f"1:1 allocation, which needs T = {even.horizon}"
        axes.plot(*points([even]), "s", color="C1", label=label)
        axes.axhline(points([even])[1][0], color="C1", linestyle=":", label="_nolegend_")
        marked.append(even)
    for row, point in zip(marked, zip(*points(marked), strict=True), strict=True):
        text = f"{getattr(row, field):.1f} of {row.horizon}"
        offset = 0, -14 if row is sizing.smallest else 7
        axes.annotate(text, point, offset, textcoords="offset points", ha="center", size="small")
    low, high = axes.get_ylim()
    room = max(0.02 - (high - low), 0) / 2 + 0.08 * (high - low)  # rounding is no trend
    axes.set_ylim(low - room, high + room)
    axes.margins(x=0.2)
