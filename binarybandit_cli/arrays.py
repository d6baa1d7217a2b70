"""Names for the usual kinds of array."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def record(names: str, kind: type = np.int64) -> np.dtype[np.void]:
    """The type of an array whose items have named fields, which kernels can read and write."""
    return np.dtype([(name, kind) for name in names.split()], align=True)
