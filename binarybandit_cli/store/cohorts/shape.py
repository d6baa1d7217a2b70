"""How a cohort's plans are coded and laid out, in the solver's memory and in the file alike.

They go by block (nD of the seen subjects), then by history, then by sD, then by sC. A symmetric
problem keeps only the blocks with nD <= nC. Kernels compile these functions too.
"""

from typing import Any

import numpy as np

from ...arrays import Ints
from ...schedule import Cohort

MAX_SIZE = 500  # of a cohort, for exact work


def code_of(places: Any, coin: Any) -> Any:
    """Of the plan with so many places for C. With a coin, it is tossed between that and its mirror.

    `places` is then the smaller. No code is 0, which is what a damaged file reads as.
    """
    return 2 * places + coin + 1


def plan_in(code: Any) -> tuple[Any, Any]:
    return (code - 1) >> 1, (code - 1) & 1


def mirrored(code: Any, size: Any) -> Any:
    """The code with the arms swapped."""
    return code + (code & 1) * (2 * (size + 1) - 2 * code)


def code_type(size: int) -> np.dtype[Any]:
    return np.dtype("u1" if code_of(size, 0) < 256 else "<u2")


def blocks_in(seen: int, symmetric: bool) -> int:
    return (seen // 2 if symmetric else seen) + 1


def cells_before(seen: Any, nD: Any) -> Any:
    """The states in the blocks before one."""
    return nD * (nD + 1) * (3 * seen - 2 * nD + 5) // 6


def cells_in(cohort: Cohort, symmetric: bool) -> int:
    return int(cohort.histories * cells_before(cohort.seen, blocks_in(cohort.seen, symmetric)))


def cell_of(cohort: Cohort, history: Any, nD: Any, sD: Any, sC: Any) -> Any:
    width = cohort.seen - nD + 1
    block = cohort.histories * cells_before(cohort.seen, nD)
    return block + (history * (nD + 1) + sD) * width + sC


def filled_in(s: Any, n: Any, late: Any, a: Any, b: Any) -> Any:
    """An arm's successes, if its late outcomes go as its posterior mean says."""
    return s + np.int64(np.rint(late * (a + s) / (a + b + n)))


def counts_on_c(histories: int, size: int) -> Ints:
    """By history of whole cohorts, its subjects on C."""
    counts = np.zeros(1, np.int64)
    while len(counts) < histories:
        counts = np.add.outer(counts, np.arange(size + 1)).ravel()
    return counts
