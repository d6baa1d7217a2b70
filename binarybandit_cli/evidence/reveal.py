"""The law of an arm's next successes, and the banded products that reveal a cohort's outcomes.

After s successes and f failures, with N = a + b + s + f, k of the next c subjects succeed with
probability

    ways[k] · won[k](s) · lost[c - k](s)

where won[k] = Π (a + s + i) / (N + i) over i < k, lost is the same with b + f, and ways[k] is
C(c, k) (N)_k (N)_(c-k) / (N)_c. Only `ways` depends on c, and no factor overflows. At a fixed
success rate `ways` is the whole law, and the others are 1.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..runtime.jit import step
from ..runtime.simd import (
    LANES,
    Vector,
    aligned_zeros,
    columns_for,
    fused,
    load_from,
    maximum,
    minimum,
    splat,
    store_from,
)

FOUR = 4 * LANES  # cells. Four sums at once keep the processor's multipliers busy

Four = tuple[Vector, Vector, Vector, Vector]


class Prediction(NamedTuple):
    """One thread's scratch for one arm. Tables go by k, and then by s from some first value on."""

    won: Floats
    lost: Floats
    weights: Floats
    ways: Floats
    counts: Floats


def new_prediction(size: int, width: int) -> Prediction:
    """For up to so many subjects at once, and so many values of s."""
    width = LANES * (columns_for(width) + 1 | 1)
    won, lost, weights = aligned_zeros(3 * (size + 1) * width).reshape(3, size + 1, width)
    won[:] = lost[:] = 1
    return Prediction(won, lost, weights, np.zeros(size + 1), np.arange(1.0 * width))


@step
def predict_from(
    arm: Prediction, prior: tuple[float, float], n: int, size: int, first: int, count: int
) -> None:
    """Tabulate `count` values of s from `first` on, after n outcomes, for up to `size` more."""
    a, b = prior
    for at in range(0, count, LANES):
        s = minimum(maximum(load_from(arm.counts, at) + first, 0.0), n)
        won = lost = splat(1.0)
        for k in range(1, size + 1):
            inverse = 1 / (a + b + (n + k - 1))
            won, lost = won * (a + (s + (k - 1))) * inverse, lost * (b + (n + k - 1 - s)) * inverse
            store_from(arm.won[k], at, won)
            store_from(arm.lost[k], at, lost)


@step
def count_ways(arm: Prediction, prior: tuple[float, float], n: int, c: int) -> None:
    weight, arm.ways[0] = prior[0] + prior[1], 1.0
    for k in range(c):
        ratio = (c - k) * (weight + (n + k)) / ((k + 1) * (weight + (n + c - k - 1)))
        arm.ways[k + 1] = arm.ways[k] * ratio


@step
def weigh(arm: Prediction, c: int, first: int, count: int) -> None:
    """Set the weights of c subjects, for `count` of the tabulated values from `first` on."""
    for k in range(c + 1):
        ways, won, lost, weights = arm.ways[k], arm.won[k], arm.lost[c - k], arm.weights[k]
        for at in range(0, count, LANES):
            weight = ways * load_from(won, first + at) * load_from(lost, first + at)
            store_from(weights, at, weight)


@step
def along_rows(
    weights: Floats, at: int, weights_step: int, cells: Floats, start: int, stride: int, terms: int
) -> Four:
    """In a column of four rows, Σ weights · the cells k further along. Weights vary by cell."""
    a = b = c = d = splat(0.0)
    for k in range(terms):
        weight, i = load_from(weights, at + k * weights_step), start + k
        a = fused(weight, load_from(cells, i), a)
        b = fused(weight, load_from(cells, i + stride), b)
        c = fused(weight, load_from(cells, i + 2 * stride), c)
        d = fused(weight, load_from(cells, i + 3 * stride), d)
    return a, b, c, d


@step
def across_rows(
    weights: Floats, at: int, weights_step: int, cells: Floats, start: int, stride: int, terms: int
) -> Four:
    """In four columns of a row, Σ weight · the cells k strides on. Weights are flat numbers."""
    a = b = c = d = splat(0.0)
    for k in range(terms):
        weight, i = weights.flat[np.uint64(at + k * weights_step)], start + k * stride
        a = fused(weight, load_from(cells, i), a)
        b = fused(weight, load_from(cells, i + LANES), b)
        c = fused(weight, load_from(cells, i + 2 * LANES), c)
        d = fused(weight, load_from(cells, i + 3 * LANES), d)
    return a, b, c, d


@step
def store_four(cells: Floats, start: int, stride: int, sums: Four) -> None:
    store_from(cells, start, sums[0])
    store_from(cells, start + stride, sums[1])
    store_from(cells, start + 2 * stride, sums[2])
    store_from(cells, start + 3 * stride, sums[3])
