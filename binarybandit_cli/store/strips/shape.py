"""The shape in which a policy passes from the solver to the store and on to its readers.

The states fall in two halves. In half 0 the *major* arm is C, and in half 1 it is D; a state
belongs to the half whose major arm has more observations, and to half 0 if neither has. A *row*
fixes the layer t, and the observations n and successes s of the other, *minor*, arm. Its cells are
the major arm's successes, 0 to t - n. A *strip* is the rows of one half in DEPTH layers and for
WIDTH values of s.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DEPTH = 16
WIDTH = 64

MAJOR, MINOR, EITHER = 1, 2, 3

#: A change of action: the row's flat place in its strip, the cell, and the action from there on.
LISTED = np.dtype([("place", np.int32), ("cell", np.int32), ("action", np.int32)])


class Strip(NamedTuple):
    """The rows with t = top - k for k below DEPTH, and s = first + i for i below WIDTH."""

    half: int
    top: int
    first: int

    @property
    def shape(self) -> tuple[int, int, int]:
        """A row's place is (top // 2 - n, i, k). Places with s > n or 2n > t hold no row."""
        return self.top // 2 - self.first + 1, WIDTH, DEPTH


class Actions(NamedTuple):
    """The actions of a strip.

    Every row is MINOR before the cell `switch[place]`. Most are MAJOR from there on. The others
    list all of their changes of action in `changes`, as LISTED records in order.
    """

    strip: Strip
    switch: NDArray[np.int16]
    changes: NDArray[Any]

    def first_in_row(self, place: int) -> int:
        """The action in a row's cell 0."""
        listed = self.changes["action"][self.changes["place"] == place]
        return MINOR if self.switch.flat[place] else int(listed[0]) if len(listed) else MAJOR


def place_in_strip(top: Any, n: Any, i: Any) -> Any:
    """The flat place of a row in a strip's first layer. Those of the next layers follow it."""
    return ((top // 2 - n) * WIDTH + i) * DEPTH


def strips_of(top: int, halves: int) -> list[Strip]:
    """The strips of the pass that starts at a layer, largest first."""
    return [Strip(h, top, first) for first in range(0, top // 2 + 1, WIDTH) for h in range(halves)]


def tops_of(horizon: int) -> range:
    """The first layer of each pass."""
    return range(horizon - 1, -1, -DEPTH)
