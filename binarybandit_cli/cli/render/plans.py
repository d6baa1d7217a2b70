"""A picture of how a design for a schedule shares its cohorts between the arms."""

from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Floats, Ints
from ...schedule import Cohort
from ...store.cohorts.file import CohortDesign
from ...store.cohorts.situations import most_unseen, pending_of
from .boundary import TIMES, Following, draw_blocks
from .output import readable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SHADES = "#e6550d", "#bdb0a0", "#2171b5"  # from all on D to all on C
OTHERS = {
    "": ("#252525", "a coin between two plans"),
    "C": ("#7a0177", "stop for C"),
    "D": ("#238b45", "stop for D"),
    "futile": ("#e6c700", "stop for futility"),
}


def draw_plans(figure: "Figure", design: CohortDesign, following: Following) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgb

    shades = LinearSegmentedColormap.from_list("plans", SHADES)

    def paint(axes: "Axes", number: int, history: int, states: Ints) -> Floats:
        plans = design.lookup_many(states, pending := _pending(design, number, history))
        colours = np.array(shades(plans["plan"] / design.cohorts[number].size))[..., :3]
        for word, (colour, label) in OTHERS.items():
            where = plans["decision"] == word if word else plans["plan"] != plans["other_plan"]
            if where.any():
                colours[where] = to_rgb(colour)
                axes.fill([], [], color=colour, label=label)
        if len(pending):
            axes.set_title(f"pending on C: {readable('', tuple(pending.tolist()))}")
        return colours

    steps = {x.number: (x.seen, f"Cohort {x.number + 1}") for x in _chosen(design)}
    draw_blocks(figure, design, steps, paint, following, "The plans")
    key = ScalarMappable(Normalize(0, 1), shades)
    figure.colorbar(key, ax=figure.axes, shrink=0.5, label="Share of the cohort's places for C")


def _pending(design: CohortDesign, number: int, history: int) -> Ints:
    """With no history, the pending subjects are split as evenly as they can be."""
    unseen = min(number, most_unseen(design.problem))
    if history < 0:
        return np.diff(np.arange(unseen + 1) * design.problem.schedule.cohort // 2)
    return pending_of(design.problem, number, np.array([history]))[0, :unseen]


def _chosen(design: CohortDesign) -> list[Cohort]:
    """A few through the trial. Each gives way to a look, if it is the nearest to one."""
    seeing = [cohort for cohort in design.cohorts if cohort.seen] or design.cohorts[-1:]
    usual = [seeing[int(share * len(seeing))] for share in TIMES]
    chosen = {cohort: cohort for cohort in usual}
    for look in (cohort for cohort in seeing if cohort.seen in design.stopping.look):
        chosen[min(usual, key=lambda cohort: abs(cohort.seen - look.seen))] = look
    return sorted(chosen.values())
