"""What a trial decides from the counts, at a look or at its end. It needs no Numba."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..errors import InputError
from ..model import Prior
from ..schedule import Stopping
from .greater import Tail, prob_greater, tail

SLACK = 1 - 1e-12  # exact equalities are common, so rounding must not decide them
INTEGRAL_SLACK = 1e-9  # nor must the error of an integral


class Decision(IntEnum):
    CONTINUE = 0  # at the end, that neither arm was shown to be better
    C = 1
    D = 2
    FUTILE = 3

    @property
    def word(self) -> str:
        return self.name if len(self.name) == 1 else self.name.lower()


def require_unlike_decisions(labels: Sequence[str]) -> None:
    """Where a decision is given as the winner's label."""
    for label in labels:
        if label.strip().lower() in (Decision.CONTINUE.word, Decision.FUTILE.word):
            raise InputError(f"A win for the arm {label!r} would read as no win. Rename it.")


def z_of(nC: Any, nD: Any, sC: Any, sD: Any) -> Any:
    """The pooled statistic: positive if D looks better, and 0 where it is undefined."""
    t, total = nC + nD, sC + sD
    spread = np.maximum(1.0 * total * (t - total) * nC * nD, 1.0)
    return (sD * nC - sC * nD) * np.sqrt(t / spread)


def z_in(states: Ints) -> Floats:
    sC, fC, sD, fD = states.T
    return np.asarray(z_of(sC + fC, sD + fD, sC, sD))


def decide(
    stopping: Stopping, at: int, z: Callable[[], Any], prob_d: Callable[[], Any]
) -> NDArray[np.int8]:
    """At a look, by its number, or at the end, which comes after the last."""
    if stopping.stop_if_best:
        lead, boundary = prob_d() - 0.5, stopping.stop_if_best * SLACK - 0.5
    else:
        lead, boundary = z(), stopping.efficacy[at] * SLACK
    decisions = np.zeros(np.shape(lead), np.int8)
    if stopping.futility is not None and at < len(stopping.look):
        decisions[z() <= stopping.futility + (1 - SLACK)] = Decision.FUTILE
    if not stopping.one_sided:
        decisions[lead <= -boundary] = Decision.C
    decisions[lead >= boundary] = Decision.D
    return decisions


def decisions_in(
    stopping: Stopping, at: int, priors: Sequence[Prior], states: Ints, tail: Tail = tail
) -> NDArray[np.int8]:
    """For any states, a row each."""

    def prob_d() -> Any:
        distinct, places = np.unique(states, axis=0, return_inverse=True)
        posteriors = (distinct + np.ravel(priors)).tolist()
        chances = [prob_greater(Prior(*x[2:]), Prior(*x[:2]), tail) for x in posteriors]
        return np.array(chances)[places]

    return decide(stopping, at, lambda: z_in(states), prob_d)


def winners(stopping: Stopping, prob_best: Floats) -> Ints:
    """For each row of P(best), the arm from 0 that `stop_if_best` decides for, or -1."""
    assert stopping.stop_if_best
    decided = prob_best.max(axis=-1) >= stopping.stop_if_best - INTEGRAL_SLACK
    return np.where(decided, prob_best.argmax(axis=-1), -1)
