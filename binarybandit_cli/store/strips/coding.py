"""What the writer and the reader agree on. docs/format.md is the specification."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from ...arrays import Ints
from .shape import DEPTH, WIDTH, Strip

PATCHES_ACROSS = WIDTH // DEPTH  # a patch is DEPTH values of s in DEPTH layers
MAX_GAP = 2**16 - 1


class Patch(NamedTuple):
    """The coefficients of a bilinear surface of switch points, as numbers or as arrays."""

    level: Any
    by_row: Any
    by_layer: Any
    twist: Any


class Changes(NamedTuple):
    """A strip's stored changes of action, unpacked."""

    places: Ints
    offsets: Ints  # of the cells, from their rows' predictions
    actions: NDArray[np.uint8]


PATCH = np.dtype([(name, "<u4") for name in Patch._fields])
CHANGE = np.dtype([("gap", "<u2"), ("low", "u1"), ("high", "<u2")])  # of 4 * fold(move) + action
ENTRY = np.dtype([("patch", "<u8"), ("change", "<u8"), ("count", "<u8"), ("crc", "<u4")])


class Piece(NamedTuple):
    """A strip, as it is stored."""

    strip: Strip
    patches: NDArray[np.void]
    changes: NDArray[np.void]

    @property
    def crc(self) -> int:
        crc = zlib_ng.crc32(np.array(self.strip, "<u4").data)
        crc = zlib_ng.crc32(self.patches.view("u1").data, crc)
        return zlib_ng.crc32(self.changes.view("u1").data, crc)

    def unpack_patches(self) -> NDArray[np.int32]:
        """The coefficients, by block and patch."""
        differences = unfold(self.patches.view("<u4")).view(np.int32).reshape(-1, PATCHES_ACROSS, 4)
        return np.asarray(differences.cumsum(0, np.int32).cumsum(0, np.int32))

    def unpack_changes(self) -> Changes:
        gaps = self.changes["gap"].astype(np.int64)
        low = self.changes["low"].copy()
        offsets = unfold(self.changes["high"] << 6 | low >> 2).view(np.int16).astype(np.int64)
        later = np.flatnonzero(gaps == 0)  # these move from the change before them
        if len(later):
            total = offsets[later].cumsum()
            opens = np.diff(later, prepend=-1) > 1
            before = (offsets[later - 1] - total + offsets[later])[opens]
            offsets[later] = total + before[opens.cumsum() - 1]
        return Changes(gaps.cumsum() - 1, offsets, low & 3)


def entry_of(horizon: int, half: Any, t: Any, s: Any) -> tuple[Any, Any, Any]:
    """The place in the index of the strip that holds these rows."""
    return (horizon - 1 - t) // DEPTH, half, s // WIDTH


def index_shape(horizon: int, halves: int) -> tuple[int, int, int]:
    return (horizon - 1) // DEPTH + 1, halves, (horizon - 1) // 2 // WIDTH + 1


def predict(patch: Patch, i: Any, k: Any, size: Any) -> Any:
    """The switch point that a patch predicts for its row i in its layer k, of `size` cells."""
    u, v = 2 * i - (DEPTH - 1), 2 * k - (DEPTH - 1)
    scaled = 256 * patch.level + 16 * (patch.by_row * u + patch.by_layer * v) + patch.twist * u * v
    return np.minimum(np.maximum(scaled >> 13, 0), size)


def fold(x: Any) -> Any:
    """Number 0, -1, 1, -2, ... as 0, 1, 2, 3, ..., so that small numbers have zero high bytes."""
    return (x << 1) ^ (x >> 31)


def unfold(x: Any) -> Any:
    return (x >> 1) ^ -(x & 1)
