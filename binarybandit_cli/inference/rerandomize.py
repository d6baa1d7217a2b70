"""The re-randomisation test: keep each subject's outcome and its timing, and allocate again.

If the arm changes neither, the trial's own allocation is one more draw from the law of the repeats,
whatever the drift in the outcomes. See Simon and Simon (2011), Statistics & Probability Letters 81.

With more arms, each is compared with the control, and is held against the largest of a repeat's
comparisons. So the least p-value is that of one test, of whether any arm changes anything.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..checks import whole
from ..design import Design
from ..designs.named import named_design
from ..evidence.decisions import SLACK, Decision, decisions_in, winners, z_of
from ..runtime.progress import Progress, between
from ..runtime.workers import Workers
from .repeats import PENDING, Record, Repeats, Script, ask, distinct
from .shuffles import shuffle_of

__all__ = ["Record", "against", "rerandomized_p"]

BATCH = 2**17  # repeats at once
ROOM = 2**27  # bytes, for the arms of subjects whose outcomes are still to come
COUNTS = 2**21  # in the states of the repeats, at once


def rerandomized_p(
    design: Design,
    record: Record,
    analysed: int,
    runs: int,
    workers: Workers,
    progress: Progress,
    control: int = 0,
) -> list[float]:
    """For each arm but the control, in a trial that ended with the analysis of so many subjects."""
    runs, width = whole("The number of runs", runs, 1, 10**12), len(design.problem.priors)
    if not analysed:
        return [1.0] * (width - 1)
    record = _first(record, analysed)
    rng, (arms, outcomes, _) = _generator(design, record), record
    own = np.bincount((2 * arms + outcomes)[outcomes < PENDING], minlength=2 * width)[None]
    looks = {look for look in design.stopping.look if look < analysed}
    shuffle, script = None if looks else shuffle_of(design, outcomes), Script(design, record)
    batch, extreme = min(BATCH, COUNTS // (2 * width)), np.zeros(width - 1, np.int64)
    if not shuffle:
        batch = min(batch, ROOM // (script.most_held * (width - 1)) + 1)
    for done in range(0, runs, batch):
        size = min(batch, runs - done)
        told, earlier = between(progress, done / runs, (done + size) / runs), np.zeros(size, bool)
        if shuffle:
            states = shuffle.states(size, rng, workers, told)
        else:
            repeats = Repeats(script, size, rng, workers)
            for subjects in repeats.allocate():
                if subjects in looks:
                    earlier |= _rejects(design, subjects, repeats.final.states(), workers)
                told(subjects / analysed)
            states = repeats.final.states()
        extreme += (earlier | _as_extreme(design, analysed, states, own, control, workers)).sum(1)
        told(1)
    return [(1 + count) / (1 + runs) for count in extreme.tolist()]


def against(control: int, states: Ints) -> Floats:
    """By state, the z of each other arm against the control."""
    s, n = states[:, ::2], states[:, ::2] + states[:, 1::2]
    z: Floats = z_of(n[:, [control]], n, s[:, [control]], s)
    return np.delete(z, control, axis=1)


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


def _rejects(design: Design, look: int, states: Ints, workers: Workers) -> NDArray[np.bool_]:
    stopping, (rows, places) = design.stopping, distinct(list(states.T[:-2]))
    states, priors = states[rows], design.problem.priors
    if len(priors) > 2:
        thompson, allocated = (
            named_design("thompson", design.problem),
            states[:, ::2] + states[:, 1::2],
        )
        prob_best = ask(workers, thompson, states, allocated, states[:, :0])
        return np.asarray(winners(stopping, prob_best) >= 0)[places]
    decisions = decisions_in(stopping, stopping.look.index(look), priors, states)
    return np.isin(decisions, [Decision.C, Decision.D])[places]


def _as_extreme(
    design: Design, analysed: int, states: Ints, own: Ints, control: int, workers: Workers
) -> NDArray[np.bool_]:
    """By comparison and repeat.

    At a look, two arms that reject come before all that do not: P(best) need not rise with z.
    With more arms z alone counts there, since a stop for one arm says nothing of the others.
    """

    def leads(states: Ints) -> Floats:
        z = against(control, states)
        return z if design.stopping.one_sided else abs(z)

    lead = leads(own).T
    as_far: NDArray[np.bool_] = leads(states).max(axis=1) >= lead - abs(lead) * (1 - SLACK)
    if analysed not in design.stopping.look or len(lead) > 1:
        return as_far
    rejects = _rejects(design, analysed, states, workers)
    return as_far & rejects if _rejects(design, analysed, own, workers)[0] else as_far | rejects
