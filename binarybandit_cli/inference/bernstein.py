"""The chance of a set of states at a common success rate θ, and its maximum.

With N subjects it is Σ_S share[S] · Binomial(S; N, θ), where share[S] is the set's probability
given S successes in all. That is a polynomial in Bernstein's form: on an interval, its coefficients
are bounds, and those at the ends are values. So the maximum is bounded, and not only sampled.
"""

from functools import lru_cache

import numpy as np

from ..arrays import Floats, Ints
from ..forward.layer import Block
from .tests import log_factorials


def given_their_totals(block: Block) -> tuple[Ints, Floats]:
    """For each state with a reach, which is the block's mass: its total S, and P(state | S)."""
    nC, nD, sC, sD, reach = block
    (row, cell), t, f = reach.nonzero(), nC + nD, log_factorials(nC + nD)
    by_c, by_d = f[nC] - f[sC] - f[nC - sC], f[nD] - f[sD] - f[nD - sD]
    by_total, total = f[: t + 1] + f[t::-1] - f[t], sC[cell] + sD[row]
    return total, reach[row, cell] * np.exp(by_c[cell] + by_d[row] + by_total[total])


@lru_cache(1)
def _halving(degree: int) -> Floats:
    """What takes the coefficients on an interval to those on its first half."""
    matrix = np.eye(degree + 1)
    for row in range(1, degree + 1):
        matrix[row] = (matrix[row - 1] + np.roll(matrix[row - 1], 1)) / 2
        matrix[row, matrix[row] < 1e-140] = 0  # denormal products would be slow
    return matrix.T


def highest(shares: Floats, limit: float | None = None) -> float:
    """The maximum, to 11 digits. With a limit, any number that is on the same side of it."""
    pieces, halving, best = shares[None], _halving(len(shares) - 1), 0.0
    while len(pieces):
        best = max(best, float(pieces[:, [0, -1]].max()))
        if limit is not None and best > limit:
            break
        pieces = pieces[pieces.max(axis=1) > max(best * (1 + 1e-11), limit or 0)]
        pieces = np.concatenate([pieces @ halving, pieces[:, ::-1] @ halving])
    return best


def raised_to(shares: Floats, degree: int) -> Floats:
    """The same polynomial, by the total successes of more subjects."""
    for n in range(len(shares), degree + 1):
        total = np.arange(n + 1)
        shares = (total * np.append(0, shares) + (n - total) * np.append(shares, 0)) / n
    return shares
