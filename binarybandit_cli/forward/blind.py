"""Designs that ignore outcomes: the arms' sizes have a law of their own."""

import numpy as np

from ..arrays import Floats
from ..design import Design, Split

NEGLIGIBLE = 1e-300  # denormal products would be slow


def _by_fair_coins(subjects: int) -> Floats:
    above = np.arange(subjects // 2, subjects)
    upper = np.cumprod(np.append(1.0, (subjects - above) / (above + 1)))
    law = np.append(upper[::-1][: subjects // 2], upper)
    return np.asarray(law / law.sum())


def split_law(design: Design, subjects: int) -> Floats:
    """The probability that 0, 1, ... of the first so many subjects get D."""
    if design.split is Split.COINS:
        return _by_fair_coins(subjects)
    law, start = np.zeros(subjects + 1), 0
    if design.split is Split.EVEN:  # the arms are level after each whole block
        start = subjects - subjects % int(design.scoring.settings.size or 2)
    law[start // 2] = 1
    for t in range(start, subjects):
        nD = np.flatnonzero(law > NEGLIGIBLE)
        allocated = np.stack([t - nD, nD], 1)
        failures = np.kron(allocated, [0, 1])
        to_d = law[nD] * design.chances(failures, allocated)[:, 1]
        law[nD] -= to_d
        law[nD + 1] += to_d
    return law
