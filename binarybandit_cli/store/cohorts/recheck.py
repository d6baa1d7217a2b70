"""Hold some plans of a design's last cohort against the problem that its header states.

No choice follows that cohort, so each plan's worth is a plain sum. The situations are taken where
the arms are nearly level, which is where a change to the problem shows.
"""

from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Floats, Ints
from ...model import CohortProblem
from ..header import require
from ..recheck import penalty_of
from .plans import laws_of
from .situations import pending_of

if TYPE_CHECKING:
    from .file import CohortDesign

SAMPLES, TERMS = 64, 2**24  # the most situations, and about the most terms in all their sums
TOLERANCE = 1e-9  # of the rewards' range: wider than any tie or error


def recheck_plans(design: "CohortDesign") -> None:
    problem, cohort = design.problem, design.cohorts[-1]
    if problem.finale or problem.requirement:
        return  # the file does not hold the rewards
    unseen, random = problem.horizon - cohort.seen, np.random.default_rng(0)
    count = min(TERMS // (cohort.size * unseen**2) + 1, SAMPLES) if problem.after else SAMPLES
    nC = random.integers(cohort.seen + 1, size=count)
    n, (a, b) = np.stack([nC, cohort.seen - nC], axis=1), np.transpose(problem.priors)
    s = np.clip(np.rint(random.random((count, 1)) * (a + b + n) - a), 0, n).astype(np.int64)
    states = np.stack([s, n - s], axis=2).reshape(-1, 4)
    histories = random.integers(cohort.histories, size=count)
    on_c = pending_of(problem, cohort.number, histories).sum(axis=1)
    codes, laws = (
        design.codes_in(cohort, states, histories),
        laws_of(cohort.size, problem.randomize),
    )
    tolerance = TOLERANCE * (problem.horizon + problem.after + penalty_of(problem))
    for at in np.flatnonzero(design.decisions_in(cohort, states) <= 0):
        counts = on_c[at] + np.arange(cohort.size + 1)
        worth = laws @ [_worth(problem, states[at], np.array([c, unseen - c])) for c in counts]
        sound = worth[codes[at]] >= worth[1::2].max() - tolerance
        require(sound, "its plans do not solve the problem in its header")


def _worth(problem: CohortProblem, state: Ints, further: Ints) -> float:
    """Of ending the trial with so many unseen subjects on each arm."""
    counts = state.reshape(2, 2)
    a, b = (counts + problem.priors).T
    short = (counts.sum(axis=1) + further).min() < problem.min_per_arm
    worth = further @ (a / (a + b)) - penalty_of(problem) * short
    if problem.after:
        (law_c, mean_c), (law_d, mean_d) = map(_final_means, a, b, further)
        worth += problem.after * law_c @ np.maximum.outer(mean_c, mean_d) @ law_d
    return float(worth)


def _final_means(a: float, b: float, n: int) -> tuple[Floats, Floats]:
    """The law of an arm's successes among n more subjects, and its posterior mean after each."""
    s = np.arange(n + 1)
    steps = np.log((n - s[:-1]) * (a + s[:-1])) - np.log(s[1:] * (b + (n - s[1:])))
    logs = np.append(0, steps.cumsum())
    law = np.exp(logs - logs.max())
    return law / law.sum(), (a + s) / (a + b + n)
