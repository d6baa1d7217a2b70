"""A picture of where a design switches between the arms, and of where its trials go."""

from collections.abc import Callable, Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...checks import real
from ...forward.layer import Block
from ...forward.memory import memory_for, require_room
from ...forward.outcomes import at_theta, over_priors
from ...forward.visits import Visit, visits
from ...model import Action, CohortProblem, Problem
from ...runtime.machine import fits
from ...runtime.progress import Progress
from ...runtime.workers import Workers
from ...store.header import settings_of
from ...store.strips.file import TwoArmDesign
from .output import readable
from .plots import legend
from .sections import drawable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLOURS = {Action.C: "#2171b5", Action.D: "#e6550d", Action.EITHER: "#252525"}
TIMES = 0.1, 0.4, 0.7, 0.95
SHARES_ON_D = 0.5, 0.15, 0.04  # where the trials cannot be followed
PIXELS = 400
LIKELY, POSSIBLE = 0.9, 0.999  # of the trials in a block
STRENGTHS = 1, 0.5, 0.16  # of the colour there, and elsewhere
LONGEST_OVER_PRIORS = 1000  # horizon, past which following the trials would take too long

Painter = Callable[
    ["Axes", int, int, Ints], Floats
]  # from a step, a history and states, to colours


class Following(NamedTuple):
    """How the trials are followed."""

    theta: tuple[float, float] | None
    workers: Workers
    progress: Progress


def draw_boundary(figure: "Figure", design: TwoArmDesign, following: Following) -> None:
    from matplotlib.colors import to_rgb

    colours = np.array([to_rgb(colour) for colour in COLOURS.values()])

    def paint(axes: "Axes", step: int, history: int, states: Ints) -> Floats:
        for action, colour in COLOURS.items():
            axes.fill([], [], color=colour, label=action.arm)
        return np.take(colours, design.lookup_many(states) - 1, axis=0)

    times = sorted({int(share * design.problem.horizon) for share in TIMES})
    steps = {t: (t, f"t = {t}") for t in times}
    draw_blocks(figure, design, steps, paint, following, "The preferred arm")


def draw_blocks(
    figure: "Figure",
    design: Any,
    steps: dict[int, tuple[int, str]],
    paint: Painter,
    following: Following,
    title: str,
) -> None:
    """A column for each step, which has its outcomes seen and a name. Each row is a split."""
    found, how = _followed(design, steps, following)
    top = int(any(x.blocks for x in found))
    rows = max(len(x.blocks) or len(SHARES_ON_D) for x in found)
    heights = [1.7] * top + [3.1] * rows
    figure.set_size_inches(max(3.6 * len(steps), 9), sum(heights) + 1.4)
    grid = figure.add_gridspec(len(heights), len(steps), height_ratios=heights)
    for column, ((step, (seen, name)), visit) in enumerate(zip(steps.items(), found, strict=True)):
        if visit.blocks:
            _draw_splits(figure.add_subplot(grid[0, column]), visit, name)
        for row, (history, block) in enumerate(visit.blocks or _unvisited(seen), top):
            axes = figure.add_subplot(grid[row, column])
            sC, sD = (
                _window(block.nC, block.sC, block.mass.sum(0)),
                _window(block.nD, block.sD, block.mass.sum(1)),
            )
            c, d = np.meshgrid(sC, sD)
            colours = paint(axes, step, history, np.stack([c, block.nC - c, d, block.nD - d], -1))
            _draw_block(axes, design.problem, block, sC, sD, colours)
            split = f"{block.nC} on C, {block.nD} on D"
            axes.set_title(f"{name}: {split}\n{axes.get_title()}".strip(), size="medium")
    width = int(9 * figure.get_figwidth())
    lines = f"{title}, {settings_text(design.problem)}", how
    figure.suptitle("\n".join(fill(line, width) for line in lines))
    legend(figure)


def _followed(design: Any, steps: Any, following: Following) -> tuple[Sequence[Visit], str]:
    """The visits, and words for them. The boundary is drawn even if the trials cannot be."""
    horizon, (theta, workers, progress) = design.problem.horizon, following
    outcomes, where = over_priors(horizon, *design.problem.priors), "over the priors"
    if theta:
        c, d = (real("Theta", x, 0, 1) for x in theta)
        outcomes, where = at_theta(horizon, (c, d), 0), f"at θC = {c:g}, θD = {d:g}"
    if theta or horizon <= LONGEST_OVER_PRIORS and fits(memory_for(design, outcomes)):
        require_room(design, outcomes)
        return list(visits(design, outcomes, steps, workers, progress)), (
            f"Where trials go, {where}: full colour holds {LIKELY:.0%} of those with each split, "
            f"and half colour the rest up to {POSSIBLE:.1%}"
        )
    how = "The trial is too large to follow over the priors. Give --theta to see where it goes"
    return [Visit(np.zeros(0), [])] * len(steps), how


def _unvisited(seen: int) -> list[tuple[int, Block]]:
    splits, none = dict.fromkeys(round(share * seen) for share in SHARES_ON_D), np.arange(0)
    return [(-1, Block(seen - nD, nD, none, none, np.zeros((0, 0)))) for nD in splits]


def settings_text(problem: Problem) -> str:
    plain = settings_of(CohortProblem(1))
    parts = [f"T = {problem.horizon}"]
    for name, value in settings_of(problem).items():
        if name != "horizon" and value != plain.get(name):
            text = drawable(readable("", getattr(value, "name", value))).replace("\n", " ")
            parts.append(f"{name.replace('_', '-')} {text}")
    return ", ".join(parts)


def _draw_splits(axes: "Axes", visit: Visit, name: str) -> None:
    on_d, shown = visit.on_d, [block.nD for _, block in visit.blocks]
    axes.stairs(on_d, np.arange(len(on_d) + 1) - 0.5, fill=True, color="0.65", label="_nolegend_")
    axes.plot(shown, on_d[shown], "kv", clip_on=False, label="quartiles of the split, drawn below")
    running = f": {on_d.sum():.0%} of trials get here" * bool(on_d.sum() < 0.995)
    axes.set(xlabel="Outcomes seen on D", ylabel="Probability")
    axes.set_title(name + running, size="medium")
    axes.locator_params("x", integer=True, min_n_ticks=1)


def _window(n: int, counts: Ints, mass: Floats) -> Ints:
    """The successes on one arm that are drawn: those that trials have, and a margin."""
    low, high = 0, n
    if mass.any():
        low, high = counts[np.searchsorted(mass.cumsum(), mass.sum() * np.array([1e-4, 1 - 1e-4]))]
    margin = 2 + (high - low) // 4
    low, high = max(low - margin, 0), min(high + margin, n)
    return np.linspace(low, high, min(high - low + 1, PIXELS)).round().astype(np.int64)


def _strengths(block: Block, sC: Ints, sD: Ints) -> Floats:
    """By how likely a region each state is in."""
    if not block.mass.any():
        return np.full((len(sD), len(sC)), STRENGTHS[1])
    falling = np.sort(block.mass, axis=None)[::-1]
    least = falling[np.searchsorted(falling.cumsum(), falling.sum() * np.array([LIKELY, POSSIBLE]))]
    whole = np.zeros((block.nD + 1, block.nC + 1))
    whole[np.ix_(block.sD, block.sC)] = block.mass
    rarity = (whole[np.ix_(sD, sC)][..., None] < least * (1 - 1e-9)).sum(axis=-1)
    return np.asarray(np.take(STRENGTHS, rarity))


def _draw_block(
    axes: "Axes", problem: Problem, block: Block, sC: Ints, sD: Ints, colours: Floats
) -> None:
    box = sC[0] - 0.5, sC[-1] + 0.5, sD[0] - 0.5, sD[-1] + 0.5
    faded = 1 - _strengths(block, sC, sD)[..., None] * (1 - colours)
    axes.imshow(faded, aspect="auto", interpolation="nearest", origin="lower", extent=box)
    (aC, bC), (aD, bD) = problem.priors
    level = (aC + np.array(box[:2])) / (aC + bC + block.nC) * (aD + bD + block.nD) - aD
    axes.plot(box[:2], level, "k--", linewidth=1, label="equal posterior means")
    axes.set(xlim=box[:2], ylim=box[2:], xlabel="Successes on C", ylabel="Successes on D")
    axes.locator_params(integer=True, min_n_ticks=1)
