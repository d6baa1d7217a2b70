"""How a forward pass draws outcomes: at fixed success rates, or as the priors predict."""

from typing import Any, NamedTuple

import numpy as np

from ..model import Prior


class Outcomes(NamedTuple):
    """An arm succeeds with probability (a + s) / (a + b + n) or, if `fixed`, a + b t."""

    fixed: bool
    c: tuple[float, float]
    d: tuple[float, float]
    cut: float  # a state with less probability is dropped

    @property
    def drift(self) -> float:
        """From one subject to the next."""
        return self.c[1] if self.fixed else 0.0

    def rates_at(self, before: Any) -> tuple[Any, Any]:
        """The fixed rates of a subject with so many before it."""
        pC, pD = (np.clip(a + b * before, 0, 1) for a, b in (self.c, self.d))
        return pC, pD


def _cut(horizon: int) -> float:
    """Small enough that all the cells dropped add up to far less than 1e-10."""
    return min(1e-10 / horizon**3, 1e-19)


def at_theta(horizon: int, theta: tuple[float, float], drift: float) -> Outcomes:
    step = drift / max(horizon - 1, 1)
    return Outcomes(True, (theta[0], step), (theta[1], step), _cut(horizon))


def over_priors(horizon: int, *priors: Prior) -> Outcomes:
    c, d = ((a, b) for a, b in priors)
    return Outcomes(False, c, d, _cut(horizon))


def for_reweighting(horizon: int) -> Outcomes:
    """Uniform priors, with a cut that stays safe when a state's weight is multiplied."""
    return Outcomes(False, (1.0, 1.0), (1.0, 1.0), _cut(horizon) / 1e5)


def for_reaching() -> Outcomes:
    """Uniform priors, with a cut that keeps every state that the design can reach."""
    return Outcomes(False, (1.0, 1.0), (1.0, 1.0), 1e-200)
