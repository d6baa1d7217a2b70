"""Efficacy boundaries that are exact for a design, from Lan and DeMets's spending functions."""

from collections.abc import Iterable
from dataclasses import replace
from math import e, erfc, inf, log1p, sqrt
from statistics import NormalDist

import numpy as np

from ..arrays import Floats, Ints
from ..design import Design
from ..errors import BanditError, TooLargeError
from ..evidence.decisions import z_of
from ..forward.endings import Course, histories_in, is_product
from ..forward.layer import Block, Layer
from ..forward.memory import require_room
from ..forward.outcomes import for_reaching, for_reweighting
from ..model import require_solvable
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from ..schedule import Stopping
from .bernstein import given_their_totals, highest, raised_to
from .tests import P_SLACK, lowered

LISTED = 8  # a layer's candidates take the memory of so many layers

Candidates = tuple[Floats, Ints, Floats]


def allowances(stopping: Stopping, horizon: int) -> list[float]:
    """The most that the chance of having rejected may be, by each look and by the end."""
    sides = 1 if stopping.one_sided else 2
    alpha, shares = stopping.alpha / sides, [n / horizon for n in stopping.look]
    if stopping.spending == "pocock":
        spent = [alpha * log1p((e - 1) * share) for share in shares]
    else:
        spent = [erfc(-NormalDist().inv_cdf(alpha / 2) / sqrt(2 * share)) for share in shares]
    return [sides * x for x in (*spent, alpha)]


def _candidates(block: Block, one_sided: bool, over: float) -> Candidates:
    """Of a block's states with z over a floor: z, the total successes S, and P(state | S)."""
    nC, nD, sC, sD, mass = block
    z = z_of(nC, nD, sC, sD[:, None])
    reach = mass * ((nC + 1) * (nD + 1)) * ((z := z if one_sided else abs(z)) > over)
    return z[reach != 0], *given_their_totals(block._replace(mass=reach))


def _joined(found: Iterable[Candidates]) -> Candidates:
    none = np.zeros(0), np.zeros(0, np.int64), np.zeros(0)
    z, total, share = map(np.concatenate, zip(none, *found, strict=True))
    return z, total, share


def _candidates_in(layer: Layer, one_sided: bool, workers: Workers) -> Candidates:
    """z is 0 for certain at a rate of 0, so only a higher z can reject."""
    blocks = list(histories_in(layer))
    return _joined(workers.map(lambda x: _candidates(x.total(layer.t), one_sided, 0), blocks))


def _lowest_boundary(candidates: Candidates, spent: Floats, limit: float) -> tuple[float, Floats]:
    """By bisection over the states, with the shares of all the rejections so far."""
    (z, total, share), boundary = candidates, inf
    while len(z):
        sample = np.sort(z[:: 1 + len(z) // 999])
        trial = float(sample[len(sample) // 2])
        rejected = z >= lowered(trial)
        more = spent + np.bincount(total, share * rejected, len(spent))
        if highest(more, limit * P_SLACK) <= limit * P_SLACK:
            boundary, spent, left = trial, more, ~rejected
        else:
            left = z > -lowered(-trial)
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
        require_room(design, outcomes := for_reaching(), LISTED * is_product(design))
    except BanditError as error:
        raise TooLargeError(str(error)) from error
    course, spent = Course(design, outcomes, workers), np.zeros(1)
    limits, found = allowances(stopping, horizon), [inf] * (len(stopping.look) + 1)
    for at, layer in enumerate(course.analyses(progress)):
        found[at], spent = _lowest_boundary(
            _candidates_in(layer, stopping.one_sided, workers),
            raised_to(spent, layer.t),
            limits[at],
        )
        if layer.t < horizon:
            course.take_ended(layer, replace(stopping, efficacy=tuple(found), futility=None))
    return design.but(stopping=replace(stopping, efficacy=tuple(found)))


def unconditional_boundaries(
    design: Design, uniform: Layer | None, workers: Workers, progress: Progress
) -> dict[int, float]:
    """By the subjects seen, the z from which an ending's unconditional p-value is within alpha.

    Earlier stops are more extreme, so once a look has a stop that does not reject, nothing later
    does. `uniform` spares the pass: it is the last layer under uniform priors, with no looks.
    """
    stopping, horizon = replace(design.stopping, futility=None), design.problem.horizon
    found, spent = dict.fromkeys([*stopping.look, horizon], inf), np.zeros(1)
    if stopping.spending:
        return dict(zip(found, stopping.efficacy, strict=True))
    course = Course(design, for_reweighting(horizon), workers)
    for layer in [uniform] if uniform else course.analyses(progress):
        if layer.t == horizon:
            ended = _candidates_in(layer, stopping.one_sided, workers)
        else:
            stops = course.take_ended(layer, stopping)
            ended = _joined(_candidates(x.block, stopping.one_sided, -inf) for x in stops)
        found[layer.t], spent = _lowest_boundary(ended, raised_to(spent, layer.t), stopping.alpha)
        if (ended[0] < lowered(found[layer.t])).any():
            break
    return found
