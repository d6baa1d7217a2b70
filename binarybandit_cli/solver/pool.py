"""Memory for bands: pages that are handed back as soon as they are read, and used again."""

import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import BanditError
from ..policy import DEPTH, WIDTH
from ..vector import LANES
from .band import columns_for


def aligned_zeros(size: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An array that starts on a cache line. Its pages cost nothing until they are written."""
    spare = np.zeros(size + 64, dtype)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size]


class Pool:
    """Equal pages of one array, named by their first column."""

    def __init__(self, horizon: int, precision: int, size: int) -> None:
        """Reserve at most `size` bytes: less, if two layers of whole rows would take less."""
        self.page = WIDTH * columns_for(horizon)
        whole_layers = 2 * (horizon + 2 * DEPTH) ** 3 // (5 * LANES) + (horizon + 64) * self.page
        columns = min(size // precision, whole_layers, 2**32 - 1)
        self.cells = aligned_zeros(columns * LANES, f"float{precision}")
        self._free = list(range(0, columns - self.page + 1, self.page))[::-1]
        self._lock = threading.Lock()

    def take(self) -> int:
        with self._lock:
            if not self._free:
                raise BanditError(
                    "The solve ran out of memory. Lower the horizon or free some memory."
                )
            return self._free.pop()

    def release(self, pages: list[int]) -> None:
        with self._lock:
            self._free += pages
