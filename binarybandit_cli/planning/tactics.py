"""What each round of the search for a power asks for, given how the last ones went."""

from dataclasses import replace

from ..inference.power import Assessment
from ..model import CohortProblem
from .constraints import POWER, Limit, first_limits
from .prices import Trial
from .spending import rough_boundaries

GAP = 0.004  # between value and bound, as a share, that ends the search
HOPELESS = 0.03  # the power that a randomised design lacks, after straining for it


class Tactics:
    """If the power seems out of reach, some rounds *strain* for as much as can be had."""

    def __init__(self, problem: CohortProblem) -> None:
        requirement = problem.requirement
        assert requirement
        self.problem, self.wanted = problem, requirement.required_power
        self.subjects = problem.horizon + problem.after
        limits = list(first_limits(problem, requirement))
        edge = [x for x in limits if x.at == POWER and x.d < x.c + requirement.difference + 1e-9]
        self.prices = dict.fromkeys(limits, 0.5)
        self.prices |= dict.fromkeys(edge, self.subjects / 13 / len(edge))
        self.planned = replace(problem.stopping, efficacy=rough_boundaries(problem))
        self.straining = False
        self.margin = 0.0  # the power that is asked for beyond the required one
        self._misses = 0  # rounds that did not meet their constraints
        self._patience = 70 + 5000 // problem.horizon  # in steps

    @property
    def gap(self) -> float:
        """Each miss doubles it, and with it the slack that is sought."""
        return GAP * self.subjects * (10 if self.straining else 0.5 * 2 ** min(self._misses, 3))

    def strain(self) -> None:
        self.straining, self.prices = True, {x: 30 * price for x, price in self.prices.items()}

    def goes_on(self, trial: Trial, assessment: Assessment, steps: int, refuted: bool) -> bool:
        """Learn from a round. If `refuted`, no design has the power with the planned boundaries.

        Other boundaries may still serve, but the larger the trial, the less they differ.
        """
        short, met = self.wanted - assessment.power, trial.slack.min() >= 0
        settled = not self._add_worst(trial, assessment) or self.problem.stopping.look
        self._misses += not (met or self.straining)
        if settled if met else (self.straining or refuted or self._misses > 2):
            self.planned = assessment.design.stopping
        if self.straining or not met:
            self._patience -= steps + 5 + refuted * self.problem.horizon // 2
        elif settled:
            self.margin = 1.5 * self.margin + min(max(short, 0), 0.002)
        self.straining &= short > 0
        hopeless = self.straining and short > HOPELESS and self.problem.randomize < 1
        return short <= 0 or self._patience >= 0 and not hopeless

    def _add_worst(self, trial: Trial, assessment: Assessment) -> bool:
        """Keep the trial's prices, and constrain its design's worst points, if any is new."""
        worst = [Limit(POWER, *x[1:]) for x in assessment.troughs if x.chance < self.wanted]
        worst += [Limit(at, *x[1:]) for at, x in assessment.excesses]
        worst += [Limit(at, *x[0][1:]) for at, x in enumerate(assessment.peaks)]
        new = [x for x in worst if not any(map(x.is_near, self.prices))]
        self.prices = dict(zip(self.prices, trial.prices.tolist(), strict=True))
        self.prices |= dict.fromkeys(new, 0.1)
        return bool(new)
