"""When a design that explores commits, in a trial whose outcomes may be late. It needs no Numba."""

from typing import Any

import numpy as np

from ..arrays import Ints
from ..design import Design
from ..errors import InputError

NEVER, EARLY, SINCE = range(3)  # the arms last left their turns before its moment, or since


def floors_refused(label: str) -> InputError:
    return InputError(
        f"{label} would commit to the arm that chance gave the most subjects, which may be the "
        "worse. Leave out clip and control, or take another design."
    )


def commitments(design: Design, subjects: Any, judged: Ints, pending: Any, strayed: Any) -> Ints:
    """By row, after so many subjects: at its moment, or later if outcomes were late.

    `judged` holds the states that it commits by, in which some outcome may still be `pending`.
    While the arms are in turn it may or may not have committed, so the same choice is made again.
    """
    moment = design.schedule.first_to_see(design.exploration)
    s, arms = judged[:, ::2], len(design.problem.priors)
    n = np.maximum(s + judged[:, 1::2], 1) if design.schedule.cohort > 1 else np.ones_like(s)
    turn = [moment % arms]
    ahead = s[:, turn] * n - s * n[:, turn]  # of each arm, for the one whose turn is at the moment
    if arms == 2:
        settled, since = (ahead == 0).all(axis=1), moment  # a tie
    else:  # it holds to the arm that is ahead of its turns, as they stood a subject ago
        settled = (ahead >= 0).all(axis=1) & (subjects == moment + 1)
        since = moment + (subjects - 1 - moment) % arms
    if design.scoring.floored:
        settled |= (strayed == EARLY) | (not design.schedule.immediate)
    late = np.where(pending, design.problem.horizon + 1, np.where(settled, moment, subjects))
    return np.asarray(np.where(subjects < moment, moment, np.where(strayed == SINCE, since, late)))
