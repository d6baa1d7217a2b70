"""A picture of where a design switches between the arms."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Ints
from ...model import Action, CohortProblem, Problem
from ...store.header import settings_of
from ...store.strips.file import TwoArmDesign
from .output import readable
from .plots import legend, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

COLOURS = {Action.C: "#9ecae1", Action.D: "#fdae6b", Action.EITHER: "#636363"}
TIMES = 0.1, 0.4, 0.7, 0.95
SHARES_ON_D = 0.5, 0.15, 0.04
PIXELS = 400


def draw_boundary(figure: "Figure", design: TwoArmDesign) -> None:
    times = sorted({int(share * design.problem.horizon) for share in TIMES})
    blocks = [(t, round(share * t)) for share in SHARES_ON_D for t in times]
    for axes, (t, nD) in zip(panels(figure, len(blocks), len(times)), blocks, strict=True):
        _draw_block(axes, design, t - nD, nD)
    for action, colour in COLOURS.items():
        figure.axes[0].fill([], [], color=colour, label=action.arm)
    figure.suptitle(
        f"The preferred arm, by time and by the split so far\n{settings_text(design.problem)}"
    )
    legend(figure)


def settings_text(problem: Problem) -> str:
    plain = settings_of(CohortProblem(1))
    parts = [f"T = {problem.horizon}"]
    for name, value in settings_of(problem).items():
        if name != "horizon" and value != plain[name]:
            parts.append(f"{name.replace('_', '-')} {readable('', getattr(value, 'name', value))}")
    return ", ".join(parts)


def _draw_block(axes: "Axes", design: TwoArmDesign, nC: int, nD: int) -> None:
    from matplotlib.colors import ListedColormap

    actions = design.lookup_many(pixels_of(nC, nD))
    paint(axes, nC, nD, actions, ListedColormap(list(COLOURS.values())), 1, 3)
    annotate(axes, design.problem, nC, nD)
    axes.set_title(f"t = {nC + nD}: {nC} on C, {nD} on D", fontsize="medium")


def pixels_of(nC: int, nD: int) -> Ints:
    """The states of a block, by sD and sC. A large one is thinned."""
    sC, sD = np.meshgrid(
        *(np.linspace(0, n, min(n + 1, PIXELS)).round().astype(int) for n in (nC, nD))
    )
    return np.stack([sC, nC - sC, sD, nD - sD], axis=-1)


def _box(nC: int, nD: int) -> tuple[float, float, float, float]:
    return -0.5, nC + 0.5, -0.5, nD + 0.5


def paint(
    axes: "Axes", nC: int, nD: int, values: Any, colours: Any, low: float, high: float
) -> "AxesImage":
    return axes.imshow(
        values,
        colours,
        vmin=low,
        vmax=high,
        aspect="auto",
        interpolation="nearest",
        origin="lower",
        extent=_box(nC, nD),
    )


def annotate(axes: "Axes", problem: Problem, nC: int, nD: int) -> None:
    box = _box(nC, nD)
    (aC, bC), (aD, bD) = problem.priors
    level = (aC + np.array(box[:2])) / (aC + bC + nC) * (aD + bD + nD) - aD
    axes.plot(box[:2], level, "k--", linewidth=1, label="equal posterior means")
    axes.set(xlim=box[:2], ylim=box[2:], xlabel="Successes on C", ylabel="Successes on D")
    axes.locator_params(integer=True, min_n_ticks=1)
