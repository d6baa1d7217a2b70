"""The two ends of the recursion: the last layer's advantages, and the value at the start."""

from typing import NamedTuple

from ...arrays import Floats
from ...runtime.jit import kernel, step
from ...runtime.simd import LANES, columns_for
from ...store.strips.shape import DEPTH, WIDTH
from .cells import Band, Cursor, Model, keep_row, mean_of_d, page_is_full
from .means import Posterior, gain, updated
from .stack import Scratch, place_of


class Terminal(NamedTuple):
    """The terminal reward F. The finale's values are for one block, or empty if there is none."""

    after: float
    penalty: float
    owed_c: int
    owed_d: int
    strong: bool  # the priors are, so that the means' rounding would matter
    c: Posterior  # at the start
    d: Posterior
    low: float  # the finale's least value, which is taken from all so that rounding stays small
    after_c: Floats  # by row of the strip and cell, if the last subject gets C
    after_d: Floats


@step
def penalty_at(final: Terminal, nC: int, nD: int) -> float:
    return final.penalty if nC < final.owed_c or nD < final.owed_d else 0.0


@step
def add_finale(model: Model, final: Terminal, nC: int, pD: float, row: int, excess: Floats) -> None:
    after_c, worse, better = final.after_c[row], final.after_d[row], final.after_d[row + 1]
    inverse, low = model.inverse[nC], final.low
    for sC in range(len(excess)):
        pC = model.alpha[sC] * inverse
        via_c = pC * (after_c[sC + 1] - low) + (1 - pC) * (after_c[sC] - low)
        excess[sC] += via_c - (pD * (better[sC] - low) + (1 - pD) * (worse[sC] - low))


@step
def seed_row(
    model: Model, final: Terminal, nC: int, nD: int, sD: int, excess: Floats
) -> tuple[int, int]:
    """Write E_C[F] - E_D[F] over the columns in which it can matter, and return those."""
    pD = mean_of_d(model, nD, sD)
    worse_d, better_d = mean_of_d(model, nD + 1, sD), mean_of_d(model, nD + 1, sD + 1)
    spared = penalty_at(final, nC, nD + 1) - penalty_at(final, nC + 1, nD)
    lo, hi = 0, columns_for(nC + 1)
    if not spared and not final.after_c.size:
        reach = 2 * model.tie + (better_d - worse_d if final.after else 0.0)
        left = (pD - reach) / model.inverse[nC] - model.alpha[0] - 2
        right = (pD + reach) / model.inverse[nC] - model.alpha[0] + 3
        lo = int(min(max(left, 0), nC)) // LANES
        hi = columns_for(int(min(max(right, 1), nC + 1)))
    cells = excess[lo * LANES : min(hi * LANES, nC + 1)]
    cells[:] = spared
    for sC in range(lo * LANES, lo * LANES + len(cells) if final.after else 0):
        pC = model.alpha[sC] * model.inverse[nC]
        if final.strong:
            on_c, on_d = updated(final.c, sC, nC - sC), updated(final.d, sD, nD - sD)
            excess[sC] += final.after * (gain(on_c, on_d) - gain(on_d, on_c))
        else:  # `gain` would do, but would move the last bits of stored values
            worse_c = model.alpha[sC] * model.inverse[nC + 1]
            better_c = model.alpha[sC + 1] * model.inverse[nC + 1]
            via_c = pC * max(better_c, pD) + (1 - pC) * max(worse_c, pD)
            via_d = pD * max(pC, better_d) + (1 - pD) * max(pC, worse_d)
            excess[sC] += final.after * (via_c - via_d)
    if final.after_c.size:
        add_finale(model, final, nC, pD, sD % WIDTH, cells)
    return lo, hi


@kernel
def seed(
    model: Model, final: Terminal, band: Band, first: int, end: int, excess: Floats, cursor: Cursor
) -> bool:
    """Fill one strip of the last layer, from the cursor's block down to nD = end."""
    for nD in range(cursor.nD, end - 1, -1):
        for sD in range(cursor.step, min(first + WIDTH, nD + 1)):
            if page_is_full(band, cursor):
                cursor.nD, cursor.step = nD, sD
                return False
            lo, hi = seed_row(model, final, band.t - nD, nD, sD, excess)
            keep_row(model, band, nD, sD, excess, lo, hi, cursor)
        cursor.step = first
    cursor.nD = end - 1
    return True


@kernel
def advance_edge(model: Model, scratch: Scratch, t: int, value: Floats) -> None:
    """Carry V(sC, fC, 0, 0) = pC + E_C[V] - lower through the pass just made from layer t.

    The stack nD = sD = 0 advances last, so its advantages are still in slot 0.
    """
    lo, hi = scratch.extents[0].lo * LANES, scratch.extents[0].hi * LANES
    for nC in range(t, max(t - DEPTH, -1), -1):
        for sC in range(nC + 1):
            pC = model.alpha[sC] * model.inverse[nC]
            if lo <= sC < hi:
                column = place_of(scratch, 0, nC, sC // LANES)
                advantage = scratch.slots[column * LANES + sC % LANES]
                lower = min(model.randomize * advantage, (1 - model.randomize) * advantage)
            else:
                share = model.randomize if sC < lo else 1 - model.randomize
                lower = share * (pC - mean_of_d(model, 0, 0))
            value[sC] += pC * (1 + (value[sC + 1] - value[sC])) - lower
