"""Find prices for the constraints, at which the best design meets them.

At any prices, that design's worth less the prices times the goals is a bound on the value of every
design that meets the constraints. L-BFGS-B lowers it. A logarithmic barrier leaves each constraint
slack, and most where slack is cheapest, so the design tends to hold between the points too.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..arrays import Floats
from .constraints import Constraints

TRIES = 40


class Trial(NamedTuple):
    """The best design at some prices."""

    prices: Floats
    bound: float
    slack: Floats  # by constraint

    @property
    def value(self) -> float:
        return self.bound - float(self.prices @ self.slack)


class Dual(NamedTuple):
    try_at: Callable[[Floats], Trial]
    refutes: Callable[[Floats], bool]  # whether prices in this proportion prove them out of reach
    floor: float  # a bound under it proves so too. It is -inf where any design will do


class _Done(Exception):
    pass


def priced_well(
    constraints: Constraints, dual: Dual, start: Floats, dearest: float, gap: float
) -> Trial:
    """A trial within about `gap` of its bound that meets the constraints, or else the nearest.

    A proof that no design meets them ends the search.
    """
    try_at, refutes, floor = dual
    spread, tried = np.minimum(constraints.goals, 1 - constraints.goals), list[Trial]()
    barrier = gap / 2 / len(start)

    def lowered(roots: Floats) -> tuple[float, Floats]:
        tried.append(trial := try_at(prices := roots**2 / spread))
        close, strict = (trial.slack / spread).min() > -0.04, floor > -np.inf
        enough = trial.slack.min() >= 0 if strict else close
        if enough and min(x.bound for x in tried) - trial.value < gap or trial.bound < floor:
            raise _Done
        if strict and close and trial.bound < trial.value and refutes(prices):
            raise _Done
        slope = 2 * (roots * trial.slack / spread - barrier / roots)
        return trial.bound - barrier * float(np.log(prices).sum()), slope

    lowest, highest = (
        np.sqrt(barrier * spread),
        np.sqrt(dearest * np.where(constraints.is_power, spread, 1)),
    )
    with suppress(_Done):
        minimize(
            lowered,
            np.clip(np.sqrt(start * spread), np.sqrt(barrier), highest),
            jac=True,
            method="L-BFGS-B",
            bounds=list(zip(lowest, highest, strict=True)),
            options={"maxfun": TRIES, "maxcor": TRIES, "maxls": 6},
        )
    if tried[-1].bound < floor:
        return tried[-1]
    return max(tried, key=lambda x: (min((x.slack / spread).min(), 0), x.value))
