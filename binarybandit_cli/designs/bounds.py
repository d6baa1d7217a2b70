"""Upper bounds on regret, from Hoeffding's inequality. docs/simulate.md derives them."""

from math import log
from typing import Any

import numpy as np

from ..design import Design, Settings
from .catalogue import CATALOGUE
from .dispatch import code_of


def _gaps(means: tuple[float, ...]) -> Any:
    return max(means) - np.array(means)


def _exploring(m: Any, gaps: Any, horizon: int) -> Any:
    wrong = sum(gap * np.exp(-m * gap**2) for gap in gaps)
    return m * gaps.sum() + np.maximum(horizon - m * len(gaps), 0) * wrong


def _candidates(most: int) -> Any:
    """Every count up to 2,000, and then counts 0.1% apart."""
    sparse = np.geomspace(1, most, 20_000).round()
    return np.union1d(np.arange(1, min(most, 2000) + 1), sparse)


def best_exploration(means: tuple[float, ...], horizon: int) -> int:
    """The m that minimises explore-then-commit's bound."""
    m = _candidates(max(horizon // len(means), 1))
    return int(m[_exploring(m, _gaps(means), horizon).argmin()])


def _ucb(settings: Settings, gaps: Any, horizon: int) -> float:
    if delta := settings.delta:
        spread, misled = -2 * log(delta), horizon**2 * delta**4
    else:
        spread, power = settings.alpha * log(horizon), 2 - 2 * settings.alpha
        misled = horizon if power > 1 else (horizon**power - 1) / power if power else log(horizon)
    u = _candidates(horizon)
    margins = (np.maximum(gap - np.sqrt(spread / u), 0) for gap in gaps)
    pulls = [(u + misled + horizon * np.exp(-2 * u * margin**2)).min() for margin in margins]
    return float(gaps @ pulls)


def regret_bound(design: Design, means: tuple[float, ...]) -> float | None:
    """For `etc` and `ucb` as they are, with immediate outcomes."""
    scoring, gaps, horizon = design.scoring, _gaps(means), design.problem.horizon
    if scoring.burn_in or scoring.floored:
        return None
    if design.exploration:
        bound = _exploring(scoring.settings.m, gaps, horizon)
    elif scoring.code == code_of(CATALOGUE["ucb"]):
        bound = _ucb(scoring.settings, gaps, horizon)
    else:
        return None
    return float(min(bound, horizon * gaps.max()))
