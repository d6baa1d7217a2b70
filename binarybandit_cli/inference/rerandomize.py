"""The re-randomisation test: keep each subject's outcome and its timing, and allocate again.

If the arm changes neither, the trial's own allocation is one more draw from the law of the repeats,
whatever the drift in the outcomes. See Simon and Simon (2011), Statistics & Probability Letters 81.
"""

import hashlib
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..checks import whole
from ..design import SCORED, THOMPSON, Design
from ..evidence.decisions import SLACK, Decision, decisions_in, z_of
from ..runtime.progress import Progress, between
from ..runtime.workers import Workers
from .repeats import PENDING, Record, Repeats, distinct, most_held
from .shuffles import shuffle_of

__all__ = ["Record", "rerandomized_p"]

BATCH = 2**17  # repeats at once
ROOM = 2**27  # bytes, for the arms of subjects whose outcomes are still to come
PART = 2048  # situations for a thread


def rerandomized_p(
    design: Design, record: Record, analysed: int, runs: int, workers: Workers, progress: Progress
) -> float:
    """For a trial that ended with the analysis of its first `analysed` subjects."""
    runs = whole("The number of runs", runs, 1, 10**12)
    if not analysed:
        return 1.0
    record = _first(record, analysed)
    rng, (arms, outcomes, _) = _generator(design, record), record
    own = np.bincount((2 * arms + outcomes)[outcomes < PENDING], minlength=4)[None]
    looks = {look for look in design.stopping.look if look < analysed}
    shuffle = None if looks else shuffle_of(design, outcomes)
    batch, extreme = BATCH if shuffle else min(BATCH, ROOM // most_held(record) + 1), 0
    for done in range(0, runs, batch):
        size = min(batch, runs - done)
        told, earlier = between(progress, done / runs, (done + size) / runs), np.zeros(size, bool)
        if shuffle:
            states = shuffle.states(size, rng, workers, told)
        else:
            repeats = Repeats(design, record, size, partial(_ask, workers))
            for subjects in repeats.allocate(rng):
                if subjects in looks:
                    earlier |= _rejects(design, subjects, repeats.final.states())
                told(subjects / analysed)
            states = repeats.final.states()
        extreme += int((earlier | _as_extreme(design, analysed, states, own)).sum())
        told(1)
    return (1 + extreme) / (1 + runs)


def _first(record: Record, subjects: int) -> Record:
    """All that bears on the first subjects' arms and outcomes."""
    arms, outcomes, events = (np.asarray(x, np.int64) for x in record)
    events = events.reshape(-1, 3)
    return Record(arms[:subjects], outcomes[:subjects], events[events[:, 0] < subjects])


def _generator(design: Design, record: Record) -> np.random.Generator:
    digest = hashlib.sha256(design.fingerprint.encode())
    for part in record:
        digest.update(part.astype("<i8").tobytes())
    return np.random.Generator(np.random.PCG64(int(digest.hexdigest(), 16)))


def _ask(workers: Workers, design: Design, seen: Ints, allocated: Ints, recent: Ints) -> Floats:
    """Only named rules gain from threads, and are known to be safe in them."""

    def prob_c(part: slice) -> Floats:
        return design.chances(seen[part], allocated[part], recent[part])[:, 0]

    if design.scoring.kind not in (SCORED, THOMPSON) or len(seen) <= PART:
        return prob_c(slice(None))
    parts = [slice(start, start + PART) for start in range(0, len(seen), PART)]
    return np.concatenate(list(workers.map(prob_c, parts)))


def _rejects(design: Design, look: int, states: Ints) -> NDArray[np.bool_]:
    stopping, (rows, places) = design.stopping, distinct(list(states.T[:2]))
    decisions = decisions_in(
        stopping, stopping.look.index(look), design.problem.priors, states[rows]
    )
    return np.isin(decisions, [Decision.C, Decision.D])[places]


def _as_extreme(design: Design, analysed: int, states: Ints, own: Ints) -> NDArray[np.bool_]:
    """At a look, all that reject come before all that do not: P(best) need not rise with z."""

    def lead(states: Ints) -> Floats:
        sC, fC, sD, fD = states.T
        z: Floats = z_of(sC + fC, sD + fD, sC, sD)
        return z if design.stopping.one_sided else abs(z)

    as_far: NDArray[np.bool_] = lead(states) >= lead(own) - abs(lead(own)) * (1 - SLACK)
    if analysed not in design.stopping.look:
        return as_far
    rejects = _rejects(design, analysed, states)
    return as_far & rejects if _rejects(design, analysed, own)[0] else as_far | rejects
