"""A design as kernels take it, and the steps from scores to chances that all of them share."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..design import ASKED, CHEAP, FOR_EVER, SCORED, THOMPSON, Design, Scoring
from ..evidence.best import LOGS, best_among, log_tables
from ..model import MAX_HORIZON, Prior, require_modest
from ..runtime.jit import step
from ..runtime.simd import Vector, maximum, minimum, one_if_below
from .catalogue import CATALOGUE
from .dispatch import ANY_ARM, Loop, code_of, for_each_rule, link_rule
from .rules import TIE, Arm, Others, Trial

BURN_IN = Scoring(SCORED, code_of(CATALOGUE["alternate"]), weights=False)
MOST_SHARED = 2**24  # scores
FLOOR = 1e-300  # of a weight, so that 0 against 0 is even


class Compiled(NamedTuple):
    """Arrays that the design does not use are empty."""

    scoring: Scoring
    memo: Floats  # dear scores, by distinct prior, t modulo its length, n and s; 0 if unknown
    logs: NDArray[np.void]  # Thompson's


def compiled(design: Design, subjects: int, layers: int) -> Compiled:
    """For states with up to so many subjects, remembering dear scores for so many layers."""
    scoring, priors, logs = design.scoring, design.problem.priors, np.empty(0, LOGS)
    if scoring.kind == SCORED:
        link_rule(scoring)
    if scoring.burn_in:
        link_rule(BURN_IN)
    if scoring.kind == THOMPSON and subjects:
        require_modest(*priors)
        if len(priors) == 2 and subjects <= 2 * MAX_HORIZON:
            logs = log_tables(priors[0], priors[1], subjects)
        else:  # `asked_scores` integrates
            scoring = scoring._replace(kind=ASKED)
    layers = {CHEAP: 0, FOR_EVER: min(layers, 1)}.get(scoring.memory, layers)
    size = subjects * bool(layers)
    return Compiled(scoring, np.zeros((len(set(priors)), layers, size, size)), logs)


@lru_cache(2)
def shared_memo(scoring: Scoring, priors: tuple[Prior, ...], size: int, layers: range) -> Floats:
    """One that lasts from call to call, for these layers. It is empty if it would be too large."""
    size *= len(set(priors)) * len(layers) * size**2 <= MOST_SHARED
    return np.zeros((len(set(priors)), len(layers), size, size))


def asked_scores(design: Design, seen: Ints, allocated: Ints) -> Floats:
    """Those that kernels get from Python."""
    if design.scoring.kind != THOMPSON:
        return design.base.chances(seen, allocated)
    power = design.scoring.settings.power
    best = best_among(design.problem.priors, seen, power)
    return np.asarray((best / best.max(axis=1, keepdims=True)) ** power)


@step
def scoring_at(scoring: Scoring, fewest: float) -> Scoring:
    """That which holds when the arm with the fewest subjects has so many."""
    return BURN_IN if fewest < scoring.burn_in else scoring


@step
def weight_of(scoring: Scoring, score: Vector, best: Vector) -> Vector:
    """An arm's chance is in proportion to this."""
    return score + FLOOR if scoring.weights else 1 - one_if_below(TIE, best - score)


@step
def mixed(scoring: Scoring, chance: Vector, arms: int) -> Vector:
    return scoring.epsilon / arms + (1 - scoring.epsilon) * chance


@step
def mixed_and_clipped(scoring: Scoring, chance: Vector) -> Vector:
    """C's chance. With two arms, the floors of floors.py are bounds on it."""
    lifted = maximum(mixed(scoring, chance, 2), max(scoring.clip, scoring.control))
    return minimum(lifted, 1 - scoring.clip)


def _loop_over(score: Any) -> Loop:
    def one(arm: Arm, trial: Trial, out: Floats) -> None:
        out[0] = score(arm, Others(0.0, 0.0, 0.0), trial)

    return one


score_dear = for_each_rule(_loop_over, ANY_ARM, dear=True)


@step
def recall(rule: Compiled, prior: int, arm: Arm, trial: Trial, out: Floats) -> None:
    """Put a dear score in out[0]. Two threads may both find it, and they will agree."""
    memo, known = rule.memo, out
    if memo.size:
        known = memo[prior, trial.t % memo.shape[1], int(arm.s + arm.f), int(arm.s) :]
    if not memo.size or not known[0]:
        score_dear(rule.scoring.code, arm, trial, known)
    out[0] = known[0]
