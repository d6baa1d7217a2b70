"""One measure over the square of rates: a map for each design, all on one scale."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np

from .evaluation_fields import MEASURES, REJECTIONS, Results, values_of
from .sections import Section, drawable

ACROSS = 7
COLOURS = {"regret": "viridis", "bias": "RdBu_r"}


def heat_maps(
    series: Mapping[str, Results], field: str, levels: Sequence[float], target: float
) -> Section:
    down = ceil(len(series) / ACROSS)
    across = ceil(len(series) / down)
    side, tested = 2.8 if across < 4 else 1.9, field in REJECTIONS
    titles = [drawable(label, int(10 * side)) for label in series]
    top = max(np.nanmax(abs(np.append(values_of(x, field), 1e-9))) for x in series.values())
    low, high = -top * (field == "bias"), 1 if tested else top
    marks = (
        dict.fromkeys(levels, ("level", "dashed")) | {target: ("target", "solid")} if tested else {}
    )
    heading = f"Rejection rate: {REJECTIONS[field]}" if tested else MEASURES[field]
    heading += "".join(
        f"; {dashes} line at the {name}, {x:g}" for x, (name, dashes) in marks.items()
    )

    def draw(part: Any) -> None:
        from matplotlib.colors import PowerNorm

        scale = PowerNorm(
            0.5 if field == "regret" else 1, low, high
        )  # or poor designs hide the good
        for at, (title, rows) in enumerate(zip(titles, series.values(), strict=True)):
            axes, points = part.add_subplot(down, across, at + 1), _side(rows)
            rates = values_of(rows[-points:], "theta_d")
            values = values_of(rows[-(points**2) :], field).reshape(points, points).T
            colours = COLOURS.get(field, "Blues")
            mesh = axes.pcolormesh(rates, rates, values, cmap=colours, rasterized=True, norm=scale)
            for value, (_, dashes) in marks.items() if points > 1 else ():
                axes.contour(
                    rates,
                    rates,
                    values,
                    [value],
                    colors="#ff5500",
                    linestyles=dashes,
                    linewidths=1.3,
                )
            axes.set(aspect=1, facecolor="silver", xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
            axes.set(xlabel="θC" * (at + across >= len(series)), ylabel="θD" * (at % across == 0))
            axes.set_title(title, size="medium" if across < 4 else "small")
        part.colorbar(mesh, ax=part.axes, shrink=0.8 / down, aspect=15)
        part.suptitle(heading, weight="bold", size="medium")

    lines = max(title.count("\n") for title in titles)
    return Section(side * across + 1.2, (side + 0.1 + 0.16 * lines) * down + 0.6, draw)


def _side(rows: Results) -> int:
    """The points along a side of the grid, which comes last, with theta_d rising fastest."""
    rising = np.diff(values_of(rows, "theta_d"), prepend=np.inf) > 0
    return int(rising[::-1].argmin()) + 1
