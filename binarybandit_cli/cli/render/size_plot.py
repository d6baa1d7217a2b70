"""What a trial's size buys."""

from typing import TYPE_CHECKING, Any

from ...study.size import Size, Sizing
from .output import printable
from .plots import legend, panels
from .size_table import requirement_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def draw_sizing(figure: "Figure", sizing: Sizing) -> None:
    """Successes at the sizes that have the power. A design that is not solved shows power too."""
    best, required = sizing.smallest, sizing.requirement.required_power
    rows = sorted([best, *sizing.neighbours, *sizing.larger], key=lambda x: x.horizon)
    figure.suptitle(f"Sizes with {requirement_text(sizing.requirement)}")
    titles = {
        "successes_mean": f"At θC = {best.theta_c:g}, θD = {best.theta_d:g}",
        "successes_prior": "Over the priors",
    }
    all_axes = panels(figure, len(titles) + (not sizing.larger))
    for axes, (field, title) in zip(all_axes, titles.items(), strict=False):
        _successes(axes, sizing, [x for x in rows if x.power >= required], field)
        axes.set(title=title, ylabel="Expected successes / T")
        axes.yaxis.set_major_formatter("{x:.1%}")
    for axes in all_axes[len(titles) :]:
        axes.plot([x.horizon for x in rows], [x.power for x in rows], "o-", label="_nolegend_")
        axes.axhline(required, color="grey", linestyle="--", label="Required power")
        axes.set(title="Least power")
    for axes in all_axes:
        axes.set(xlabel="Horizon T")
        axes.locator_params("x", integer=True)
    legend(figure)


def _successes(axes: "Axes", sizing: Sizing, rows: list[Size], field: str) -> None:
    def points(rows: list[Size]) -> Any:
        return [x.horizon for x in rows], [getattr(x, field) / x.horizon for x in rows]

    axes.plot(*points(rows), "o-", label=printable(sizing.smallest.design))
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
