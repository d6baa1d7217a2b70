"""All that a report says of a design, and of permuted blocks under the same schedule."""

from contextlib import ExitStack
from typing import NamedTuple

from ..design import Design
from ..designs.resolve import two_arm_designs
from ..evaluation.measures import Evaluation
from ..inference.boundaries import with_boundaries
from ..inference.tests import P_SLACK
from ..runtime.progress import Progress, shares_of
from ..runtime.workers import Workers
from ..schedule import SPENDINGS, Flags
from ..store.reader import DesignFile
from .exact import Exact, error_of, exact_figures, middle_of, worst
from .rehearsal import Rehearsal, rehearse
from .scope import Scope


class Figures(NamedTuple):
    run: Design  # with its boundaries
    exact: Exact
    planned: Rehearsal  # where D is better
    late: list[Rehearsal]  # where the arms are alike, and where D is better
    lost: list[Rehearsal]  # the same

    @property
    def peak(self) -> Evaluation:
        """Where the type I error is largest."""
        return worst(self.exact.null)

    @property
    def drifting_peak(self) -> Evaluation:
        return worst(list(map(worst, self.exact.drifting)))

    def drifting_near(self, rate: float) -> Evaluation:
        """The worse of the rise and the fall whose middles are nearest a rate."""
        ways = self.exact.drifting
        return worst([min(rows, key=lambda row: abs(middle_of(row) - rate)) for rows in ways])

    @property
    def trough(self) -> Evaluation:
        """Where the power is least, over the control range."""
        return min(self.exact.in_range, key=lambda row: row.reject_for_d or 0)


class Findings(NamedTuple):
    file: DesignFile
    scope: Scope
    design: Figures
    blocks: Figures

    @property
    def alpha(self) -> float:
        return self.file.stopping.alpha

    def over_alpha(self, row: Evaluation) -> bool:
        return error_of(row) > self.alpha * P_SLACK**2


def _figures(design: Design, scope: Scope, workers: Workers, progress: Progress) -> Figures:
    bounding, evaluating, *stages = shares_of(progress, [2, 12, 1, 1, 1, 1, 1])
    design = with_boundaries(design, workers, bounding)
    exact = exact_figures(design, scope, workers, evaluating)
    # Not `under`, which refuses a look that comes too late to stop anyone. It is still made.
    delayed, (alike, better, _) = design.but(schedule=scope.late), scope.thetas
    cases = [(design, better, 0.0), (delayed, alike, 0.0), (delayed, better, 0.0)]
    cases += [(design, alike, scope.dropout), (design, better, scope.dropout)]
    planned, *others = (
        rehearse(*case, scope.runs, scope.seed, stage)
        for case, stage in zip(cases, stages, strict=True)
    )
    return Figures(design, exact, planned, others[:2], others[2:])


def findings_of(file: DesignFile, scope: Scope, workers: Workers, progress: Progress) -> Findings:
    """A file that holds no test is given an exact boundary at its end."""
    flags: Flags = {} if file.stopping.decides else {"spending": SPENDINGS[0]}
    cohort = file.schedule.cohort
    blocks = f"blocks:size={4 if cohort % 2 else cohort}"
    with ExitStack() as stack:
        designs = two_arm_designs([file, blocks], None, None, None, stack, flags)
        stages = zip(designs, shares_of(progress, [3, 1]), strict=True)
        return Findings(file, scope, *(_figures(x, scope, workers, part) for x, part in stages))
