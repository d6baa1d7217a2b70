"""Pack a strip's actions without loss.

Switch points lie close to a smooth surface. Each patch of 16 by 16 rows stores its least-squares
bilinear fit, and only the rows that the fit does not explain, some 3%, list their changes.
"""

import numpy as np
from numpy.typing import NDArray

from ...runtime.jit import kernel, step
from ...runtime.simd import trailing_zeros
from .coding import CHANGE, MAX_GAP, PATCH, PATCHES_ACROSS, Patch, Piece, fold, predict
from .shape import DEPTH, MAJOR, Actions, place_in_strip

step(predict)
step(fold)
step(place_in_strip)

LARGEST = 2.0**27  # coefficient, so that its second difference fits 32 bits


@step
def rounded(x: float) -> int:
    return int(np.rint(min(max(x, -LARGEST), LARGEST)))


@step
def fit_patch(switch: NDArray[np.int16], start: int, rows: int, layers: int) -> Patch:
    """Fit the first rows and layers of a patch. Its places beyond those layers hold zeros."""
    total = by_i = by_k = by_ik = 0
    for at in range(rows * DEPTH):
        x, i, k = int(switch[np.uint64(start + at)]), at // DEPTH, at % DEPTH
        total, by_i, by_k, by_ik = total + x, by_i + x * i, by_k + x * k, by_ik + x * (i * k)
    # About the centre of these rows and layers, the four terms are orthogonal.
    count, i0, k0 = rows * layers, (rows - 1) / 2, (layers - 1) / 2
    var_i, var_k = max(rows**2 - 1, 1) / 12, max(layers**2 - 1, 1) / 12
    row = (by_i - i0 * total) / (count * var_i)
    layer = (by_k - k0 * total) / (count * var_k)
    twist = (by_ik - i0 * by_k - k0 * by_i + i0 * k0 * total) / (count * var_i * var_k)
    di, dk = (DEPTH - 1) / 2 - i0, (DEPTH - 1) / 2 - k0
    level = total / count + row * di + layer * dk + twist * di * dk + 0.5
    row, layer = row + twist * dk, layer + twist * di
    return Patch(
        rounded(32 * level), rounded(256 * row), rounded(256 * layer), rounded(2048 * twist)
    )


@step
def put(out: NDArray[np.void], count: int, gap: int, move: int, action: int) -> int:
    while gap > MAX_GAP:  # a change that agrees with the prediction bridges a long gap
        out[count]["gap"], out[count]["low"], out[count]["high"] = MAX_GAP, MAJOR, 0
        count, gap = count + 1, gap - MAX_GAP
    code = 4 * fold(move) + action
    out[count]["gap"], out[count]["low"], out[count]["high"] = gap, code & 255, code >> 8
    return count + 1


@step
def surprises(patch: Patch, switch: NDArray[np.int16], row: int, i: int, cells: int) -> int:
    """A bit for each layer in which a patch's row i does not switch where it predicts."""
    bits = 0
    for k in range(DEPTH):
        bits |= (switch[np.uint64(row + k)] != predict(patch, i, k, cells - k)) << k
    return bits


@kernel
def pack_strip(actions: Actions, patches: NDArray[np.int32], out: NDArray[np.void]) -> int:
    """Fill `patches` and `out`, and return the number of changes in `out`. `switch` is flat."""
    (_, top, first), switch, changes = actions
    count, listed, previous = 0, 0, -1
    for block in range(len(patches)):
        n = top // 2 - block
        layers = min(top - 2 * n + 1, DEPTH)
        for across in range(min((n - first) // DEPTH + 1, PATCHES_ACROSS)):
            start = place_in_strip(top, n, across * DEPTH)
            rows = min(n - first - across * DEPTH + 1, DEPTH)
            patch = fit_patch(switch, start, rows, layers)
            for at, coefficient in enumerate(patch):
                patches[block, across, at] = coefficient
            for i in range(rows):
                row = start + i * DEPTH
                notable = surprises(patch, switch, row, i, top - n + 1)
                for at in range(listed, len(changes)):
                    if changes[at].place >= row + DEPTH:
                        break
                    notable |= 1 << changes[at].place - row
                notable &= (1 << layers) - 1
                while notable:
                    k, notable = trailing_zeros(notable), notable & notable - 1
                    place, cell = row + k, predict(patch, i, k, top - k - n + 1)
                    while listed < len(changes) and changes[listed].place == place:
                        move, action = changes[listed].cell - cell, changes[listed].action
                        count = put(out, count, place - previous, move, action)
                        cell, previous, listed = cell + move, place, listed + 1
                    if previous != place:
                        count = put(out, count, place - previous, switch[place] - cell, MAJOR)
                        previous = place
    return count


def encode(actions: Actions) -> Piece:
    strip, switch, changes = actions
    patches = np.zeros((2 + len(switch), PATCHES_ACROSS, 4), np.int32)
    out = np.empty(switch.size + len(changes), CHANGE)
    count = pack_strip(actions._replace(switch=switch.ravel()), patches[2:], out)
    differences = fold(np.diff(patches, 2, axis=0)).astype("<u4")
    return Piece(strip, differences.view(PATCH).ravel(), out[:count].view("u1").copy().view(CHANGE))
