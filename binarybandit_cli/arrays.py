"""Names for the usual kinds of array."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def record(names: str, kind: type = np.int64) -> np.dtype[np.void]:
    """The type of an array whose items have named fields, which kernels can read and write."""
    return np.dtype([(name, kind) for name in names.split()], align=True)


def groups(keys: Ints) -> "zip[tuple[int, NDArray[np.intp]]]":
    """Each distinct key, with the places where it stands. Keys are not negative."""
    order = keys.argsort()
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return zip(keys[order[firsts]].tolist(), np.split(order, firsts[1:]), strict=False)
