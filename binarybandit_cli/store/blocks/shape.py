"""How three-arm states are laid out, in the solver's memory and in the file alike.

A *block* is the states of one layer with the same subjects n on each arm. Its *axes* are the arms
from the most played to the least, lower numbers first among equals. Its cells run fastest along
the first axis's successes. If all priors are equal, only the blocks with falling n are kept.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints

PADDING = 8  # cells after each block, which vectors may overrun

Masks = NDArray[np.uint8]  # a bit for each of the best axes


def axes_of(n: Ints) -> Ints:
    return np.argsort(-n, axis=-1, kind="stable")


class LayerShape(NamedTuple):
    n: Ints  # by block and arm
    starts: Ints  # each block's first cell, and then the layer's size
    numbers: Ints  # of the blocks, by the first two arms' n
    symmetric: bool

    def number_of(self, n: Ints) -> Ints:
        """The block that is kept for any subjects on each arm."""
        kept = -np.sort(-n) if self.symmetric else n
        return self.numbers[kept[..., 0], kept[..., 1]]

    def locate(self, n: Ints) -> tuple[Ints, Ints]:
        """For any subjects on each arm: the block's first cell, and each arm's stride."""
        axes = axes_of(n)
        ranked = np.take_along_axis(n, axes, -1)
        strides = np.empty_like(n)
        np.put_along_axis(strides, axes, np.cumprod(ranked + 1, -1) // (ranked + 1), -1)
        return self.starts[self.number_of(n)], strides


@lru_cache(8)
def layer_of(t: int, symmetric: bool) -> LayerShape:
    first, both = np.triu_indices(t + 1)
    n = np.stack([first, both - first, t - both], axis=1)
    if symmetric:
        n = n[(n[:, 0] >= n[:, 1]) & (n[:, 1] >= n[:, 2])]
    numbers = np.zeros((t + 1, t + 1), np.int64)
    numbers[n[:, 0], n[:, 1]] = np.arange(len(n))
    sizes = ((n + 1).prod(axis=1) + 2 * PADDING - 1) // PADDING * PADDING
    return LayerShape(n, np.append(0, sizes.cumsum()), numbers, symmetric)


def layer_starts(horizon: int, symmetric: bool) -> Ints:
    """Where each layer begins, when they are laid end to end from the last to the first."""
    sizes = [layer_of(t, symmetric).starts[-1] for t in reversed(range(horizon))]
    return np.append(0, np.cumsum(sizes))[::-1][1:]


def encode_masks(masks: Masks) -> Masks:
    """Two to a byte. The masks are overwritten."""
    pairs = masks.view("<u2")
    pairs *= 0x110  # gathers both in the high byte
    pairs >>= 8
    return pairs.astype(np.uint8)
