"""The backward recursion on the advantage, for one (nD, sD) in all the layers of a pass.

With P the probability that the preferred arm is given, and r = (1 - P) / P, let

    upper = max(Δ, r Δ)        lower = min(Δ, r Δ)

Then Δ = P (E_C[upper] + E_D[lower]) over the next layer (docs/method.md). Level k of a *stack* is
layer t - k. It needs the uppers of the stack's own level k - 1, and the lowers of level k - 1 in
the stacks (nD + 1, sD) and (nD + 1, sD + 1). So uppers live in a single row, and a stack's
advantages overwrite those of (nD + 1, sD) in their slot.

Each term has a loop of its own, since a processor overlaps short chains of arithmetic best.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, record
from ...runtime.jit import step
from ...runtime.simd import (
    LANES,
    Vector,
    aligned_zeros,
    columns_for,
    load,
    maximum,
    minimum,
    mix,
    shift,
    store,
    store_unrolled,
)
from ...store.strips.shape import DEPTH, WIDTH
from .cells import Model, closed_form
from .signs import Signs, Stack, new_signs, note_signs

LEVELS = DEPTH + 1

#: The columns lo to hi that a slot holds. They are all D before `mixed`, and all C from `right`.
EXTENT = record("lo mixed right hi")


class Scratch(NamedTuple):
    """One thread's rows. They span every column, but only windows are touched."""

    upper: Floats
    slots: Floats  # of advantages: see `place_of`
    stride: int  # between slots
    extents: NDArray[Any]  # an EXTENT for each slot
    signs: Signs


class Span(NamedTuple):
    """The columns to compute. At every level they are D before `mixed`, and C from `right`."""

    lo: int
    mixed: int
    right: int
    hi: int


def new_scratch(horizon: int) -> Scratch:
    columns, count = columns_for(horizon) + 1, min(WIDTH + DEPTH, horizon) + 1
    stride = (LEVELS * columns + horizon | 63) + 26  # so that neighbours' addresses do not alias
    upper, slots = aligned_zeros((columns + 1) * LANES), aligned_zeros(count * stride * LANES)
    return Scratch(upper, slots, stride, np.zeros(count, EXTENT), new_signs(LEVELS, columns))


@step
def place_of(scratch: Scratch, slot: int, nC: int, j: int) -> int:
    """Where a row's column j has its advantages.

    A stack's window is contiguous, and each row takes the place of the one with the same nC.
    """
    return slot * scratch.stride + LEVELS * j + nC


@step
def both_terms(model: Model, span: Span) -> tuple[int, int]:
    """The columns that have both. Without randomisation, D's ends at `right` and C's at `mixed`."""
    return (span.lo, span.hi) if model.odds else (span.mixed, span.right)


@step
def upper_of(model: Model, advantage: Vector) -> Vector:
    return maximum(advantage, model.odds * advantage)


@step
def mean_over_d(model: Model, scratch: Scratch, stack: Stack, place: int, on_d: bool) -> Vector:
    """Where both sources are on D, their lowers are their advantages."""
    failure, success = load(scratch.slots, place), load(scratch.slots, place + scratch.stride)
    if not on_d:
        failure = minimum(failure, model.odds * failure)
        success = minimum(success, model.odds * success)
    return failure - stack.pD * (failure - success)


@step
def put_d_term(model: Model, scratch: Scratch, stack: Stack, lo: int, hi: int, on_d: bool) -> None:
    """Write E_D[lower] in the stack's slot, at every level."""
    for j in range(lo, hi):
        first = place_of(scratch, stack.slot, stack.nC - stack.depth, j)
        if stack.depth == DEPTH:
            for k in range(DEPTH):
                term = mean_over_d(model, scratch, stack, first + k, on_d)
                store_unrolled(scratch.slots, first + k, term)
        else:
            for place in range(first, first + stack.depth):
                store(scratch.slots, place, mean_over_d(model, scratch, stack, place, on_d))


@step
def add_c_term(model: Model, scratch: Scratch, stack: Stack, span: Span, level: int) -> None:
    """Finish a level. Each upper is loaded once, and kept for its neighbour."""
    nC, (lo, hi), upper = stack.nC - level, both_terms(model, span), scratch.upper
    P, inverse = model.randomize, model.inverse[np.uint64(nC)]
    store(upper, span.hi, closed_form(model, nC + 1, stack.pD, span.hi))
    here = load(upper, lo)
    for j in range(lo, hi):
        beyond, place = load(upper, j + 1), place_of(scratch, stack.slot, nC, j)
        rise = load(model.alpha, j) * (P * inverse) * (shift(here, beyond) - here)
        advantage = rise + P * (here + load(scratch.slots, place))
        store(upper, j, upper_of(model, advantage))
        store(scratch.slots, place, advantage)
        here = beyond
    for j in range(hi, span.hi):
        beyond = load(upper, j + 1)
        store(upper, j, mix(here, shift(here, beyond), load(model.alpha, j) * inverse))
        here = beyond


@step
def spread_left(scratch: Scratch, span: Span) -> Span:
    """Before a level: if C is preferred in the first mixed cell, it may be in the one before.

    Past the span C is preferred, and the uppers are another stack's.
    """
    if span.mixed and (span.mixed == span.hi or scratch.upper[np.uint64(span.mixed * LANES)] > 0):
        return Span(span.lo, span.mixed - 1, span.right, span.hi)
    return span


@step
def read_signs(model: Model, scratch: Scratch, stack: Stack, span: Span) -> None:
    for j in range(span.mixed, span.right):
        for level in range(1, stack.depth + 1):
            advantage = load(scratch.slots, place_of(scratch, stack.slot, stack.nC - level, j))
            note_signs(model, scratch.signs, level, j - span.mixed, advantage)
