"""What the writer and the reader agree on. docs/format.md is the specification."""

import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .shape import DEPTH, WIDTH, Strip

FORMAT = "binarybandit-design"
VERSION = 1
LAYOUTS = {2: "two-arm-strips", 3: "three-arm-blocks"}  # by the number of arms

PATCHES_ACROSS = WIDTH // DEPTH  # a patch is DEPTH values of s in DEPTH layers
MAX_GAP = 2**16 - 1

PATCH = np.dtype([("level", "<u4"), ("by_row", "<u4"), ("by_layer", "<u4"), ("twist", "<u4")])
CHANGE = np.dtype([("gap", "<u2"), ("low", "u1"), ("high", "<u2")])  # of 4 * fold(move) + action
ENTRY = np.dtype([("patch", "<u8"), ("change", "<u8"), ("count", "<u8"), ("crc", "<u4")])


class Piece(NamedTuple):
    """A strip, as it is stored."""

    strip: Strip
    patches: NDArray[np.void]
    changes: NDArray[np.void]

    @property
    def crc(self) -> int:
        crc = zlib.crc32(np.array(self.strip, "<u4").data)
        return zlib.crc32(
            self.changes.view("u1").data, zlib.crc32(self.patches.view("u1").data, crc)
        )


def entry_of(horizon: int, strip: Strip) -> tuple[int, int, int]:
    """A strip's place in the index."""
    return (horizon - 1 - strip.top) // DEPTH, strip.half, strip.first // WIDTH


def index_shape(horizon: int, halves: int) -> tuple[int, int, int]:
    return (horizon - 1) // DEPTH + 1, halves, (horizon - 1) // 2 // WIDTH + 1


def predict(level: Any, by_row: Any, by_layer: Any, twist: Any, i: Any, k: Any, size: Any) -> Any:
    """The switch point that a patch predicts for its row i in its layer k, of `size` cells."""
    u, v = 2 * i - (DEPTH - 1), 2 * k - (DEPTH - 1)
    cell = (256 * level + 16 * (by_row * u + by_layer * v) + twist * u * v) >> 13
    return np.minimum(np.maximum(cell, 0), size)


def fold(x: Any) -> Any:
    """Number 0, -1, 1, -2, ... as 0, 1, 2, 3, ..., so that small numbers have zero high bytes."""
    return (x << 1) ^ (x >> 31)


def unfold(x: Any) -> Any:
    return (x >> 1) ^ -(x & 1)
