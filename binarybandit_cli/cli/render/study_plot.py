"""A study's results, drawn as evaluate or simulate would draw them."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from ...evaluation.measures import Evaluation
from ...simulation.api import Simulation
from ...study.tasks import Evaluate
from .evaluation_plots import draw_evaluations
from .output import readable
from .simulation_plots import draw_simulations

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _settings(case: Evaluate) -> dict[str, Any]:
    return {"prior-c": (*case.problem.prior_c,), "prior-d": (*case.problem.prior_d,)} | vars(
        case.schedule
    )


def draw_study(figure: "Figure", cases: list[Evaluate], target: float) -> None:
    """A design under each prior and schedule counts as a design of its own."""
    varied = [x for x in _settings(cases[0]) if len({_settings(case)[x] for case in cases}) > 1]
    kind: Any = Simulation if cases[0].sampling else Evaluation
    names, results = [x.name for x in fields(kind)], []
    for case in cases:
        label = case.label + "".join(f", {x} {readable('', _settings(case)[x])}" for x in varied)
        plain = {"cohort": None} if case.schedule.immediate and not case.sampling else {}
        for row in case.rows():
            row |= plain | {"design": label, "means": (row["theta_c"], row["theta_d"])}
            results.append(kind(**{name: row.get(name) for name in names}))
    if cases[0].sampling:
        draw_simulations(figure, results, False, target)
    else:
        grid = any(points.crossed for points in cases[0].cases.points)
        draw_evaluations(figure, results, grid, None, target)
