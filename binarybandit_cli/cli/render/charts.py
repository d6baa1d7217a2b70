"""Compare any number of designs: by lines where x is a scale, and by dots where it is not."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .sections import Section, drawable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS, MARKERS = 10, "os^Dv<>PXh*"
DASHES = "-", "-.", ":"
TOGETHER = 7  # lines that can be told apart in a panel
ACROSS = 4  # panels
MARKED = 25  # points of a line, past which it has no markers

Styles = dict[str, dict[str, Any]]  # by label


class Series(NamedTuple):
    x: Any  # numbers, or for dots the names of cases
    y: Any  # NaN where undefined
    error: Any = None  # to each side
    bound: Any = None


class Panel(NamedTuple):
    title: str
    series: Mapping[str, Series]
    across: str = ""  # what x is
    levels: Sequence[float] = ()
    target: float | None = None
    scale: str = "free"  # "zero" starts there, and "unit" goes from 0 to 1


def on_a_line(points: Any) -> bool:
    """Whether scenarios are steps along one straight path, so that a line may join them."""
    if len(points) < 3 or len({len(point) for point in points}) > 1:
        return False
    return bool(np.linalg.matrix_rank(np.subtract(points, points[0]), 1e-6) == 1)


def mark(axes: "Axes", panel: Panel, axis: str = "y") -> None:
    """The level and the target, and a scale that shows them."""
    marks = [(x, f"level {x:g}", "--") for x in panel.levels]
    marks += [(panel.target, f"target {panel.target:g}", ":")] if panel.target else []
    for value, text, dashes in marks:
        line = axes.axhline if axis == "y" else axes.axvline
        line(value, color="k", linestyle=dashes, linewidth=1, zorder=1.5, label="_nolegend_")
        where: Any = {"xy": (1, value), "xycoords": ("axes fraction", "data"), "va": "center"}
        if axis == "x":
            where = {"xy": (value, 1), "xycoords": ("data", "axes fraction"), "ha": "center"}
        shift = (2, 0) if axis == "y" else (0, 3)
        text = text.replace(" ", "\n") if axis == "y" else text
        axes.annotate(text, xytext=shift, textcoords="offset points", size="small", **where)
    low, high = getattr(axes.dataLim, f"interval{axis}")
    if panel.scale == "free":  # rounding is no trend
        low, high = min(low, -0.01), max(high, 0.01)
    else:
        every = [x.y for x in panel.series.values() if panel.levels]  # alike in every column
        low, high = 0, np.nanmax(np.hstack([high, *panel.levels, *every]))
        high = 1 if panel.scale == "unit" or not high > 1e-9 else high
    axes.set(**{f"{axis}lim": (low - 0.03 * (high - low), high + 0.05 * (high - low))})


def _style(number: int, dashes: str = "") -> dict[str, Any]:
    marker = MARKERS[number % len(MARKERS)]
    return {"color": f"C{number % COLOURS}", "marker": marker, "linestyle": dashes}


def _line_styles(labels: Sequence[str]) -> Styles:
    return {x: _style(at, DASHES[at // COLOURS % len(DASHES)]) for at, x in enumerate(labels)}


def _key(styles: Styles, bounded: bool) -> tuple[list[Any], list[str]]:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **style) for style in styles.values()]
    handles += [Line2D([], [], color="grey", linestyle="", marker="x")] * bounded
    return handles, [*map(drawable, styles), *["its bound"] * bounded]


def _bounded(panels: Sequence[Panel]) -> bool:
    return any(x.bound is not None for panel in panels for x in panel.series.values())


def _labels(panels: Sequence[Panel]) -> list[str]:
    return list({label: None for panel in panels for label in panel.series})


def _key_size(labels: Sequence[str], width: float) -> tuple[int, float]:
    """The columns and the height of a legend."""
    texts = [drawable(label).splitlines() or [""] for label in labels]
    longest = max(len(line) for text in texts for line in text)
    columns = max(int(11 * width) // (longest + 8), 1)
    return columns, 0.15 + 0.2 * ceil(len(labels) / columns) * max(map(len, texts))


def _key_below(part: Any, styles: Styles, bounded: bool, columns: int) -> None:
    key = _key(styles, bounded)
    part.legend(*key, loc="outside lower center", ncols=columns, frameon=False)


def lines(panels: Sequence[Panel], family: Callable[[str], str] = str) -> list[Section]:
    """Many lines are shared among columns, with the rest in grey. A family stays together."""
    if not panels:
        return []
    labels = _labels(panels)
    if len(labels) > TOGETHER + 1:
        groups = _groups(labels, panels[0], family)
        across = min(len(groups), ACROSS)
        bands = [groups[at : at + across] for at in range(0, len(groups), across)]
        return [_columns(panels, band, across) for band in bands]
    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down, width = ceil(len(panels) / across), max(4.2 * across, 7.5)
    columns, room = _key_size(labels, width)

    def draw(part: Any) -> None:
        for at, panel in enumerate(panels):
            _draw_lines(part.add_subplot(down, across, at + 1), panel, labels)
        _key_below(part, _line_styles(labels), _bounded(panels), columns)

    return [Section(width, (3.2 if across > 1 else 4.2) * down + room, draw)]


def _groups(labels: list[str], first: Panel, family: Callable[[str], str]) -> list[list[str]]:
    """In order of their height in the first panel, so that each group suits one scale."""
    families = [list(run) for _, run in groupby(labels, family)]
    height = {label: np.nansum(x.y) for label, x in first.series.items()}
    families.sort(key=lambda run: sum(height.get(label, 0) for label in run))
    each = max(TOGETHER // max(map(len, families)), 1)
    shares = np.array_split(np.arange(len(families)), ceil(len(families) / each))
    return [[label for at in share for label in families[at]] for share in shares]


def _columns(panels: Sequence[Panel], groups: list[list[str]], across: int) -> Section:
    room = 0.1 + 0.19 * max(sum(1 + drawable(x).count("\n") for x in group) for group in groups)
    room += 0.19 * _bounded(panels)
    heights = [room] + [2.6 if len(panels) > 1 else 3.4] * len(panels)

    def draw(part: Any) -> None:
        grid = part.add_gridspec(len(heights), across, height_ratios=heights)
        for column, group in enumerate(groups):
            (top := part.add_subplot(grid[0, column])).set_axis_off()
            key = _key(_line_styles(group), _bounded(panels))
            top.legend(*key, loc="lower left", frameon=False, borderpad=0, labelspacing=0.3)
            for row, panel in enumerate(panels, 1):
                _draw_lines(part.add_subplot(grid[row, column]), panel, group)

    return Section(4.2 * across, sum(heights) + 0.4, draw)


def _draw_lines(axes: "Axes", panel: Panel, labels: Sequence[str]) -> None:
    from matplotlib.collections import LineCollection

    for at, (label, style) in enumerate(_line_styles(labels).items()):
        if label not in panel.series:
            continue
        x, y, error, bound = panel.series[label]
        every, colour = ceil(len(x) / 6) if len(x) > MARKED else 1, style["color"]
        marks: Any = {"markersize": 4, "markevery": (at * every // len(labels), every)}
        axes.plot(x, y, **style, **marks)
        if error is not None:
            axes.fill_between(x, y - error, y + error, color=colour, alpha=0.2, linewidth=0)
        if bound is not None:
            axes.plot(x, bound, "x--", color=colour, linewidth=1, markersize=4)
    mark(axes, panel)
    others = [np.c_[x.x, x.y] for label, x in panel.series.items() if label not in labels]
    axes.add_collection(LineCollection(others, color="0.88", lw=0.7, zorder=0), autolim=False)
    axes.set_title(panel.title, size="medium")
    axes.set_xlabel(panel.across)
    whole = all(float(x).is_integer() for line in panel.series.values() for x in line.x)
    axes.locator_params("x", integer=whole, nbins=6)


def dots(panels: Sequence[Panel], every: Iterable[str] = ()) -> list[Section]:
    """A row for each design and a marker for each case, or the reverse if cases are many.

    A case's marker goes by its place among `every` case of the figure.
    """
    if not panels:
        return []
    labels = _labels(panels)
    cases = list({case: None for panel in panels for x in panel.series.values() for case in x.x})
    turned = len(cases) > max(len(labels), TOGETHER)
    rows, kinds = (cases, labels) if turned else (labels, cases)
    order = list(dict.fromkeys([*(() if turned else every), *kinds]))
    styles = {kind: _style(order.index(kind)) for kind in kinds}
    across = ceil(len(panels) / ceil(len(panels) / ACROSS))
    down, width = ceil(len(panels) / across), 2.2 + 3 * across
    columns, room = _key_size(kinds, max(width, 7.5))

    def draw(part: Any) -> None:
        for at, panel in enumerate(panels):
            axes = part.add_subplot(down, across, at + 1)
            for label, series in panel.series.items():
                for case, *point in zip(*(_each(x, series.x) for x in series), strict=True):
                    row, kind = (case, label) if turned else (label, case)
                    shift = 0.7 * ((kinds.index(kind) + 0.5) / len(kinds) - 0.5)
                    _draw_dot(axes, rows.index(row) + shift, styles[kind], *point)
            name_rows(axes, rows, at % across == 0)
            mark(axes, panel, "x")
            axes.set_xlabel(panel.title)
            axes.locator_params("x", nbins=5)
        _key_below(part, styles, _bounded(panels), columns)

    height = height_of_rows(rows, min(0.07 * len(kinds), 0.8))
    return [Section(width, height * down + room, draw)]


def _each(values: Any, cases: Sequence[str]) -> Any:
    return [np.nan] * len(cases) if values is None else values


def _draw_dot(axes: "Axes", y: float, style: Any, x: float, error: float, bound: float) -> None:
    axes.plot(x, y, markersize=5, **style)
    if error > 0:
        axes.plot([x - error, x + error], [y, y], color=style["color"], linewidth=1)
    if bound >= 0:
        axes.plot(bound, y, "x", color=style["color"])


def height_of_rows(rows: Sequence[str], least: float = 0.0) -> float:
    each = max(0.07 + 0.16 * max(1 + drawable(row).count("\n") for row in rows), least)
    return 0.9 + max(each * len(rows), 0.7)


def name_rows(axes: "Axes", rows: Sequence[str], labelled: bool) -> None:
    """From the top down, on stripes that lead the eye across."""
    axes.set_yticks(range(len(rows)), map(drawable, rows))
    axes.tick_params(left=False, labelleft=labelled)
    for row in range(0, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0, linewidth=0)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.spines["left"].set_visible(False)


def rejections(
    title: str, null: bool | None, levels: Sequence[float], target: float
) -> Callable[..., Panel]:
    """What makes a panel of type I errors or of powers. Over the priors, `null` is None."""
    if null is None:
        return partial(Panel, f"Rejections: {title}", scale="unit")
    if null:
        return partial(Panel, f"Type I error: {title}", levels=levels, scale="zero")
    return partial(Panel, f"Power: {title}", levels=levels, target=target, scale="unit")
