"""Share out a whole cohort under a rule that acts subject by subject, for many states at once.

No outcome is seen within a cohort. So turns can be counted rather than taken, and once a rule's
chances no longer depend on who has been allocated, they serve for all the rest.
"""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..design import PHASED, PLANNED, Design, Split

Streams = Callable[[int], np.random.Generator]  # by step, so that no row depends on later ones


class Allotment(NamedTuple):
    """By row, and then by arm."""

    placed: Ints
    rest: Ints  # the subjects who each get an arm by the chances
    chances: Floats


def _alternates(design: Design) -> bool:
    return design.split is Split.EVEN and not design.scoring.settings.size


def _period(design: Design) -> int:
    """While it takes turns, the arms are level after every so many subjects. Otherwise 0."""
    turn = len(design.problem.priors) if design.exploration else design.scoring.settings.size
    return 0 if design.scoring.floored else int(turn)


def _counts(design: Design) -> bool:
    return design.scoring.counting or bool(design.problem.min_per_arm)


def allots_at_once(design: Design) -> bool:
    """Whether `allotment` takes few steps in a trial of this design, however large the cohort."""
    plain = design.scoring.kind not in (PHASED, PLANNED)
    return plain and (not _counts(design) or _alternates(design) or _period(design) > 0)


def _levelled(n: Ints, most: int, size: int, random: np.random.Generator) -> Ints:
    """After so many subjects each go to an arm with the fewest, while it has under `most`."""
    arms = np.arange(1, n.shape[1] + 1)
    level = ((size + np.sort(n).cumsum(axis=1)) // arms).min(axis=1, keepdims=True)
    filled = np.maximum(n, np.minimum(level, most))
    spare = (size - (filled - n).sum(axis=1, keepdims=True)) * (level < most)
    places = (random.random(n.shape) + (filled > level)).argsort().argsort()
    return np.asarray(filled + (places < spare))


def _last_turn(design: Design) -> float:
    return design.exploration + design.scoring.settings.wait if design.exploration else np.inf


def _whole_turns(design: Design, n: Ints, ends: Ints) -> Ints:
    """The subjects that each arm is sure to get from the whole periods ahead."""
    if not (period := _period(design)):
        return np.zeros_like(ends)
    subjects = n.sum(axis=1)
    level = (np.ptp(n, axis=1) == 0) & (subjects % period == 0)
    ahead = np.maximum(np.minimum(ends, _last_turn(design)).astype(int) - subjects, 0)
    return np.asarray(level * (ahead // period * period // n.shape[1]))


def _steady(design: Design, n: Ints) -> Any:
    """Whether the chances will stay as they are until more outcomes are seen."""
    if _counts(design):
        return (n.sum(axis=1) > _last_turn(design)) & (_period(design) > 0)
    return n.min(axis=1) >= design.scoring.trying


def allotment(
    design: Design, seen: Ints, allocated: Ints, size: int, streams: Streams
) -> Allotment:
    ends, chances = allocated.sum(axis=1) + size, np.zeros(allocated.shape)
    most = ends.max(initial=0) if _alternates(design) else design.scoring.burn_in
    n = _levelled(allocated, most, size, streams(0)) if most else allocated.copy()
    rows = np.arange(len(n))
    for step in count(1):
        n[rows] += _whole_turns(design, n[rows], ends[rows])[:, None]
        if not len(rows := rows[n[rows].sum(axis=1) < ends[rows]]):
            break
        chances[rows] = design.chances(seen[rows], n[rows])
        rows = rows[~_steady(design, n[rows])]
        n[rows] += streams(step).multinomial(1, chances[rows])
    return Allotment(n - allocated, ends - n.sum(axis=1), chances)
