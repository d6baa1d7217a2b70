"""The last cohorts, whose counts on C a design may need to be told."""

import numpy as np

from ..arrays import Ints
from ..design import Design


def recent_edges(design: Design, before: Ints) -> Ints:
    """A row for each subject with so many before it: where those cohorts start, and then itself."""
    size = design.schedule.cohort
    starts = np.maximum(before[:, None] // size - np.arange(design.recent)[::-1], 0) * size
    return np.column_stack([starts, before])
