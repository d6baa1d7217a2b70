"""Memory for bands: pages that are used again as soon as they have been read."""

import threading
from collections import defaultdict, deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from ...runtime.simd import LANES, aligned_zeros, columns_for
from ...store.strips.shape import DEPTH, WIDTH, Strip


def page_for(horizon: int) -> int:
    """In columns: whole blocks of a disk, and so many that kernels seldom come back for more."""
    return WIDTH * (1 + min(horizon // 500, 3)) * (columns_for(horizon) + 1 & ~1)


class Pool:
    """Equal pages of one array, named by their first column.

    A strip fills its pages from its last block to its first, and the next pass reads them in that
    order. So a pass needs little more memory than one layer.
    """

    def __init__(self, horizon: int, precision: int, size: int) -> None:
        """Reserve at most `size` bytes: less, if two layers of whole rows would take less."""
        self.page = page_for(horizon)
        whole_layers = 2 * (horizon + 2 * DEPTH) ** 3 // (5 * LANES) + (horizon + 64) * self.page
        columns = min(size // precision, whole_layers, 2**32 - 1)
        self.cells = aligned_zeros((columns + 1) * LANES, f"float{precision}")
        self.free = list(range(0, columns - self.page + 1, self.page))[::-1]
        #: Each owner's pages, with the first block that was written to each.
        self.owned: defaultdict[Strip | None, deque[tuple[int, int]]] = defaultdict(deque)
        self._unread: dict[Strip, int] = {}
        self._lock = threading.Lock()

    def take(self, owner: Strip | None, n: int) -> int:
        """A page for the blocks from n down. Those with no owner last until `end_pass`."""
        with self._lock:
            if not self.free:
                raise MemoryError
            self.owned[owner].append((self.free[-1], n))
            return self.free.pop()

    def reached(self, strip: Strip, n: int) -> None:
        """Note that a strip's advance has read every block above n; -1 if it is done."""
        with self._lock:
            self._unread[strip] = n
            # A strip's pages are read by its own advance, and by that of the strip before it.
            for first in strip.first, strip.first + WIDTH:
                own, before = (strip._replace(first=max(x, 0)) for x in (first, first - WIDTH))
                unread = max(self._unread.get(reader, strip.top) for reader in (own, before))
                pages = self.owned[own]
                while pages and unread < (pages[1][1] if len(pages) > 1 else 0):
                    self.free.append(pages.popleft()[0])

    def snapshot(self) -> Ints:
        """Between passes, a row (page, first block, *owner) for each page in use."""
        return np.array(
            [(*page, *owner) for owner, pages in self.owned.items() if owner for page in pages]
        )

    def views(self, snapshot: Ints) -> list[NDArray[Any]]:
        if (snapshot[:, 0].max() + self.page) * LANES >= len(self.cells):
            raise MemoryError
        return [self.cells[page * LANES :][: self.page * LANES] for page in snapshot[:, 0]]

    def restore(self, snapshot: Ints) -> None:
        for page, n, *owner in snapshot.tolist():
            self.owned[Strip(*owner)].append((page, n))
        self.free = sorted(set(self.free) - set(snapshot[:, 0].tolist()), reverse=True)

    def end_pass(self, top: int) -> None:
        """Free what is left of the layer that a pass has read."""
        self._unread.clear()
        for owner in [owner for owner in self.owned if owner is None or owner.top == top]:
            self.free += [page for page, _ in self.owned.pop(owner)]
