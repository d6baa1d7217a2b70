"""Efficacy boundaries that are exact for a design, from Lan and DeMets's spending functions.

At a common success rate θ, the chance of any set of states with N subjects is Σ_S share[S] ·
Binomial(S; N, θ), where share[S] is the set's probability given S successes in all. That is a
polynomial in Bernstein's form, so its maximum over θ can be bounded, and not only sampled.
"""

from dataclasses import replace
from functools import lru_cache, partial
from math import e, erfc, inf, log1p, sqrt
from statistics import NormalDist

import numpy as np

from ..arrays import Floats, Ints
from ..design import Design
from ..errors import BanditError, TooLargeError
from ..evidence.decisions import SLACK, z_of
from ..forward.endings import Course, Histories, histories_in
from ..forward.layer import Layer
from ..forward.memory import require_room
from ..forward.outcomes import for_reaching
from ..model import require_solvable
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from ..schedule import Stopping
from .tests import P_SLACK, log_factorials


def allowances(stopping: Stopping, horizon: int) -> list[float]:
    """The most that the chance of having rejected may be, by each look and by the end."""
    sides = 1 if stopping.one_sided else 2
    alpha, shares = stopping.alpha / sides, [n / horizon for n in stopping.look]
    if stopping.spending == "pocock":
        spent = [alpha * log1p((e - 1) * share) for share in shares]
    else:
        spent = [erfc(-NormalDist().inv_cdf(alpha / 2) / sqrt(2 * share)) for share in shares]
    return [sides * x for x in (*spent, alpha)]


@lru_cache(1)
def _halving(degree: int) -> Floats:
    """What takes Bernstein coefficients on an interval to those on its first half."""
    matrix = np.eye(degree + 1)
    for row in range(1, degree + 1):
        matrix[row] = (matrix[row - 1] + np.roll(matrix[row - 1], 1)) / 2
    return matrix.T


def stays_within(shares: Floats, limit: float) -> bool:
    """At every θ. On an interval, the coefficients are bounds, and those at its ends are values."""
    pieces, halving = shares[None], _halving(len(shares) - 1)
    for _ in range(40):
        if not len(pieces := pieces[pieces.max(axis=1) > limit]):
            return True
        if pieces[:, [0, -1]].max() > limit:
            return False
        pieces = np.concatenate([pieces @ halving, pieces[:, ::-1] @ halving])
    return False


def raised_to(shares: Floats, degree: int) -> Floats:
    """The same polynomial, by the total successes of more subjects."""
    for n in range(len(shares), degree + 1):
        total = np.arange(n + 1)
        shares = (total * np.append(0, shares) + (n - total) * np.append(shares, 0)) / n
    return shares


def _candidates(
    t: int, one_sided: bool, f: Floats, histories: Histories
) -> tuple[Floats, Ints, Floats]:
    """Of a block's states that could reject: z, the total successes S, and P(state | S)."""
    nC, nD, cells, rows, mass = histories.total(t)
    z = z_of(nC, nD, cells, rows[:, None])
    row, cell = np.nonzero((mass > 0) & ((z if one_sided else abs(z)) > 0))
    sC, sD = cells[cell], rows[row]
    ways = f[nC + 1] - f[sC] - f[nC - sC] + f[nD + 1] - f[sD] - f[nD - sD]
    share = mass[row, cell] * np.exp(ways + f[sC + sD] + f[t - sC - sD] - f[t])
    return abs(z[row, cell]), sC + sD, share


def _lowest_boundary(
    layer: Layer, one_sided: bool, spent: Floats, limit: float, workers: Workers
) -> tuple[float, Floats]:
    """By bisection over the states, with the shares of all the rejections so far."""
    task = partial(_candidates, layer.t, one_sided, log_factorials(layer.t + 1))
    found = list(workers.map(task, list(histories_in(layer))))
    z, total, share = map(np.concatenate, zip(*found, strict=True)) if found else np.zeros((3, 0))
    boundary = inf
    while len(z):
        sample = np.sort(z[:: 1 + len(z) // 999])
        trial = float(sample[len(sample) // 2])
        rejected = z >= trial * SLACK
        more = spent + np.bincount(total, share * rejected, len(spent))
        if stays_within(more, limit * P_SLACK):
            boundary, spent, left = trial, more, ~rejected
        else:
            left = z * SLACK > trial
        z, total, share = z[left], total[left], share[left]
    return boundary, spent


def with_boundaries(design: Design, workers: Workers, progress: Progress) -> Design:
    """The design, with any boundaries that its spending function has yet to set.

    Each in turn is the lowest z that the design can reach at which the chance of having rejected is
    within its allowance at every common rate. Futility is ignored, so that it binds nobody.
    """
    stopping, horizon = design.stopping, design.problem.horizon
    if not stopping.needs_boundaries:
        return design
    try:
        require_solvable(horizon, 2)
        require_room(design, outcomes := for_reaching())
    except BanditError as error:
        raise TooLargeError(str(error)) from error
    course, spent = Course(design, outcomes, workers), np.zeros(1)
    limits, found = allowances(stopping, horizon), [inf] * (len(stopping.look) + 1)
    for at, layer in enumerate(course.analyses(progress)):
        spent = raised_to(spent, layer.t)
        found[at], spent = _lowest_boundary(layer, stopping.one_sided, spent, limits[at], workers)
        if layer.t < horizon:
            course.take_ended(layer, replace(stopping, efficacy=tuple(found), futility=None))
    return design.but(stopping=replace(stopping, efficacy=tuple(found)))
