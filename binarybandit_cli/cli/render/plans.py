"""A picture of how a design for a schedule shares its cohorts between the arms."""

from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from ...schedule import Cohort
from ...store.cohorts.file import CohortDesign
from ...store.cohorts.situations import most_unseen
from .boundary import SHARES_ON_D, TIMES, annotate, paint, pixels_of, settings_text
from .plots import legend, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

SHADES = "#e6550d", "#f7f7f7", "#3182bd"  # from all on D to all on C
OTHERS = {
    "": ("#636363", "a coin between two plans"),
    "C": ("#9e9ac8", "stop for C"),
    "D": ("#74c476", "stop for D"),
    "futile": ("#cccccc", "stop for futility"),
}


def draw_plans(figure: "Figure", design: CohortDesign) -> None:
    cohorts = _chosen(design)
    blocks = [(cohort, round(share * cohort.seen)) for share in SHARES_ON_D for cohort in cohorts]
    for axes, (cohort, nD) in zip(panels(figure, len(blocks), len(cohorts)), blocks, strict=True):
        image = _draw_block(axes, design, cohort, nD)
    legend(figure)
    figure.colorbar(image, ax=figure.axes, shrink=0.5, label="Share of the cohort's places for C")
    lines = ["The plan, by cohort and by the split of the outcomes seen"]
    lines.append(fill(settings_text(design.problem), int(9 * figure.get_figwidth())))
    if most_unseen(design.problem):
        lines.append("The pending subjects are split as evenly as they can be")
    figure.suptitle("\n".join(lines))


def _chosen(design: CohortDesign) -> list[Cohort]:
    """A few through the trial. Each gives way to a look, if it is the nearest to one."""
    seeing = [cohort for cohort in design.cohorts if cohort.seen] or design.cohorts[-1:]
    usual = [seeing[int(share * len(seeing))] for share in TIMES]
    chosen = {cohort: cohort for cohort in usual}
    for look in (cohort for cohort in seeing if cohort.seen in design.stopping.look):
        chosen[min(usual, key=lambda cohort: abs(cohort.seen - look.seen))] = look
    return sorted(chosen.values())


def _draw_block(axes: "Axes", design: CohortDesign, cohort: Cohort, nD: int) -> "AxesImage":
    from matplotlib.colors import LinearSegmentedColormap, ListedColormap

    problem, nC = design.problem, cohort.seen - nD
    unseen = min(cohort.number, most_unseen(problem))
    pending = np.diff(np.arange(unseen + 1) * problem.schedule.cohort // 2)
    plans = design.lookup_many(pixels_of(nC, nD), pending)
    shades = LinearSegmentedColormap.from_list("plans", SHADES)
    image = paint(axes, nC, nD, plans["plan"] / cohort.size, shades, 0, 1)
    for word, (colour, label) in OTHERS.items():
        where = plans["decision"] == word if word else plans["plan"] != plans["other_plan"]
        if where.any():
            paint(axes, nC, nD, np.where(where, 1, np.nan), ListedColormap([colour]), 0, 1)
            axes.fill([], [], color=colour, label=label)
    annotate(axes, problem, nC, nD)
    axes.set_title(f"Cohort {cohort.number + 1} sees {nC} on C, {nD} on D", fontsize="medium")
    return image
