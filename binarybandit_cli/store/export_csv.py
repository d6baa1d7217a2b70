"""Write a design out as CSV, a little at a time. It needs no Numba."""

from collections.abc import Iterator
from math import comb

import numpy as np

from ..arrays import Ints
from ..checks import whole
from ..errors import InputError
from ..runtime.progress import Progress, unwatched
from .cohorts.file import CohortDesign
from .cohorts.shape import cells_in
from .cohorts.situations import most_unseen, pending_of
from .listing import listing_of
from .reader import DesignFile
from .strips.file import of_two_arms

ROWS_AT_ONCE = 2**17


def layer_range(design: DesignFile, layers: tuple[int, int] | None) -> range:
    known = design if isinstance(design, CohortDesign) else of_two_arms(design)
    last = known.problem.horizon - 1
    first, last = (whole("A layer", t, 0, last) for t in layers or (0, last))
    if first > last:
        raise InputError(f"The first layer, {first}, comes after the last, {last}. Swap them.")
    if isinstance(design, CohortDesign) and not _rows_in(design, range(first, last + 1)):
        raise InputError(
            f"No cohort starts with from {first} to {last} outcomes seen. The layers are "
            f"the multiples of {design.problem.schedule.cohort} up to {design.cohorts[-1].seen}."
        )
    return range(first, last + 1)


def _rows_in(design: DesignFile, layers: range) -> list[tuple[int, int]]:
    """Outcomes seen, with a number of rows that have so many."""
    if isinstance(design, CohortDesign):
        return [(x.seen, cells_in(x, False)) for x in design.cohorts if x.seen in layers]
    return [(t, comb(t + 3, 3)) for t in layers]


def csv_bytes(design: DesignFile, layers: tuple[int, int] | None) -> int:
    """Roughly; a count is a quarter of its layer on average."""
    rest = 16 + 2 * most_unseen(design.problem) if isinstance(design, CohortDesign) else 12
    counts = _rows_in(design, layer_range(design, layers))
    return sum(rows * (rest + 4 * len(str(t // 4))) for t, rows in counts)


def export_csv(
    design: DesignFile, layers: tuple[int, int] | None = None, progress: Progress = unwatched
) -> Iterator[bytes]:
    """The layers from first to last, with what `bb lookup` says of each row, as CSV in parts."""
    chosen, listing = layer_range(design, layers), listing_of(design)
    done, total = 0, sum(rows for _, rows in _rows_in(design, chosen))
    yield listing.csv_header().encode()
    for rows in _batches(design, chosen):
        yield listing.lines(rows, "csv").encode()
        progress((done := done + len(rows)) / total)


def _batches(design: DesignFile, layers: range) -> Iterator[Ints]:
    if not isinstance(design, CohortDesign):
        yield from (states for t in layers for states in _states_of(t))
        return
    for cohort in (x for x in design.cohorts if x.seen in layers):
        for states in _states_of(cohort.seen):
            count = len(states) * cohort.histories
            for first in range(0, count, ROWS_AT_ONCE):
                places = np.arange(first, min(first + ROWS_AT_ONCE, count))
                at, histories = np.divmod(places, cohort.histories)
                yield np.hstack([states[at], pending_of(design.problem, cohort.number, histories)])


def _states_of(t: int) -> Iterator[Ints]:
    """A layer's states, by sC, then fC, then sD, in batches of a bounded size."""
    sC, nC = np.triu_indices(t + 1)
    parts = 1 + comb(t + 3, 3) // ROWS_AT_ONCE
    for some_sC, some_nC in zip(np.array_split(sC, parts), np.array_split(nC, parts), strict=True):
        line, sD = (np.arange(t + 1) <= t - some_nC[:, None]).nonzero()
        s, n = some_sC[line], some_nC[line]
        yield np.stack([s, n - s, sD, t - n - sD], axis=1)
