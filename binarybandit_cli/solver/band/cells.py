"""One layer of advantages, kept only where they differ from the closed form pC - pD.

Kernels see one half of the states, and call its major arm C and its minor arm D. A row keeps the
excess over the closed form in a window of columns. Left of the window the action is D and right of
it C, so the window holds every tie and every change of action.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, record
from ...runtime.jit import kernel, step
from ...runtime.simd import LANES, Vector, below, columns_for, load, maximum, store

ALL_LANES = (1 << LANES) - 1


class Model(NamedTuple):
    """The constants of the recursion in one half."""

    alpha: Floats  # aC + sC, by sC
    inverse: Floats  # 1 / (aC + bC + nC), by nC
    aD: float
    bD: float
    randomize: float
    odds: float  # (1 - P) / P
    cut: float  # an excess this small is dropped
    tie: float  # an advantage this small is a tie
    twin_n: int  # the arms are interchangeable where nC - nD = twin_n
    twin_s: int  # and sC - sD = twin_s


class Band(NamedTuple):
    """The rows of one half of a layer."""

    t: int
    cells: NDArray[np.floating]  # the pool of pages that all bands share
    rows: NDArray[Any]  # a WINDOW for each `row_number`


#: The columns lo to hi of a row, and where they start in the pool. Its action is D before the cell
#: `first`, and C from `last` on.
WINDOW = np.dtype([("start", "u4"), ("lo", "u2"), ("hi", "u2"), ("first", "u2"), ("last", "u2")])
Window = tuple[int, int, int]

#: Where a kernel goes on after it has returned False for want of room: the block, the step within
#: it, the free columns of its page, and the number of changes that it has listed.
CURSOR = record("nD step free limit changes")
Cursor = Any  # one such record. Only kernels can read its fields as attributes


def cursor_at(nD: int, step: int = 0) -> Cursor:
    return np.array([(nD, step, 0, 0, 0)], CURSOR)[0]


@step
def row_number(nD: int, sD: int) -> int:
    return nD * (nD + 1) // 2 + sD


@step
def mean_of_d(model: Model, nD: int, sD: int) -> float:
    return (model.aD + sD) / (model.aD + model.bD + nD)


@step
def closed_form(model: Model, nC: int, pD: float, j: int) -> Vector:
    return load(model.alpha, j) * model.inverse[np.uint64(nC)] - pD


@step
def window_of(band: Band, nD: int, sD: int) -> Window:
    """Column j of the row, for lo <= j < hi, is column origin + j of the pool."""
    window = band.rows[row_number(nD, sD)]
    lo, hi = np.int64(window.lo), np.int64(window.hi)
    return np.int64(window.start) - lo, lo, hi  # type: ignore[return-value]


@step
def switches_of(band: Band, nD: int, sD: int) -> tuple[int, int]:
    window = band.rows[row_number(nD, sD)]
    return np.int64(window.first), np.int64(window.last)  # type: ignore[return-value]


@step
def excess_at(band: Band, window: Window, j: int) -> Vector:
    """Outside the window it is the pool's last column, which is 0."""
    origin, lo, hi = window
    return load(
        band.cells,
        origin + j if np.uint64(j - lo) < np.uint64(hi - lo) else len(band.cells) // LANES - 1,
    )


@step
def lanes_over(x: Vector, bound: float) -> int:
    return int(below(bound, maximum(x, 0.0 - x)))


@step
def keep_row(
    model: Model, band: Band, nD: int, sD: int, excess: Floats, lo: int, hi: int, cursor: Cursor
) -> None:
    """Trim the columns lo to hi of a row's excess, and put them on the cursor's page."""
    nC, pD = band.t - nD, mean_of_d(model, nD, sD)
    hi = min(hi, columns_for(nC + 1))
    lo = min(lo, hi)
    for sC in range(nC + 1, hi * LANES):
        excess[sC] = 0.0
    while lo < hi and not lanes_over(load(excess, lo), model.cut):
        if below(closed_form(model, nC, pD, lo), -2 * model.tie) != ALL_LANES:
            break
        lo += 1
    while lo < hi and not lanes_over(load(excess, hi - 1), model.cut):
        if below(2 * model.tie, closed_form(model, nC, pD, hi - 1)) != ALL_LANES:
            break
        hi -= 1
    start, window = cursor.free, band.rows[row_number(nD, sD)]
    for j in range(lo, hi):
        store(band.cells, start + j - lo, load(excess, j))
    window.start, window.lo, window.hi = start, lo, hi
    window.first, window.last = min(lo * LANES, nC + 1), min(hi * LANES, nC + 1)
    cursor.free = start + hi - lo


@step
def page_is_full(band: Band, cursor: Cursor) -> bool:
    return bool(cursor["limit"] - cursor["free"] < columns_for(band.t + 1))


@kernel
def mirror_block(model: Model, band: Band, other: Band, excess: Floats, cursor: Cursor) -> bool:
    """Fill the cursor's block, past the middle of the layer, from the other half."""
    nD = cursor.nD
    nC = band.t - nD
    first, last = 0, 0
    for sD in range(cursor.step, nD + 1):
        if page_is_full(band, cursor):
            cursor.step = sD
            return False
        # The other half's rows are our cells. Before `first` their windows all end left of sD,
        # and from `last` on they all start right of it.
        column = sD // LANES
        if sD == cursor.step or sD % LANES == 0:
            while first <= nC and window_of(other, nC, first)[2] <= column:
                first += 1
            last = nC + 1
            while last > first and window_of(other, nC, last - 1)[1] > column:
                last -= 1
        lo, hi = first // LANES, columns_for(last)
        for sC in range(lo * LANES, min(hi * LANES, nC + 1)):
            origin, start, end = window_of(other, nC, sC)
            excess[sC] = -other.cells[origin * LANES + sD] if start <= column < end else 0.0
        keep_row(model, band, nD, sD, excess, lo, hi, cursor)
    return True
