"""Situations as users give them, and plans as they are told.

A situation is a state and its *pending* counts: the subjects on C in each unseen cohort, oldest
first. Early cohorts have fewer before them, so their rows of counts end in ABSENT.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from ...checks import listed, whole
from ...errors import InputError
from ...evidence.decisions import Decision
from ...model import CohortProblem
from .shape import plan_in

ABSENT = -1
WORDS = [*(decision.word for decision in Decision), ""]  # the last, away from a look


class Plan(NamedTuple):
    """What a cohort is to get."""

    cohort_size: int
    plan: int  # its places for C
    other_plan: int | None  # if a coin is tossed between two
    prob_c: float  # a subject's chance of C, before any of the cohort is drawn
    decision: str | None  # at a look: continue, C, D or futile


PLAN = np.dtype(list(zip(Plan._fields, ["i8", "i8", "i8", "f8", "U8"], strict=True)))


def plans_of(answers: Ints, randomize: float) -> NDArray[np.void]:
    """With no coin, `other_plan` is `plan`. Away from a look, `decision` is empty."""
    size, codes, decisions = answers.T
    plans, (places, coin) = np.empty(len(codes), PLAN), plan_in(codes)
    share = np.where(coin, 0.5, places / size)
    plans["cohort_size"], plans["plan"] = size, places
    plans["other_plan"] = np.where(coin, size - places, places)
    plans["prob_c"] = (share * randomize + (1 - share) * (1 - randomize)).round(15)
    plans["decision"] = np.array(WORDS)[decisions]
    return plans


def plan_from(record: np.void) -> Plan:
    size, plan, other, prob_c, decision = (record[name].item() for name in Plan._fields)
    return Plan(size, plan, None if other == plan else other, prob_c, decision or None)


def most_unseen(problem: CohortProblem) -> int:
    return min(problem.schedule.unseen, problem.schedule.count(problem.horizon) - 1)


def checked_pending(problem: CohortProblem, counts: Any) -> list[int]:
    name = "A pending count, the subjects on C in an unseen cohort,"
    return [whole(name, count, 0, problem.schedule.cohort) for count in listed(counts)]


def pending_of(problem: CohortProblem, number: int, histories: Ints) -> Ints:
    """The rows of counts for some of a cohort's histories."""
    base, unseen = problem.schedule.cohort + 1, min(number, most_unseen(problem))
    pending = np.full((len(histories), most_unseen(problem)), ABSENT)
    pending[:, :unseen] = histories[:, None] // base ** np.arange(unseen)[::-1] % base
    return pending


def located(problem: CohortProblem, states: Ints, pending: Ints) -> tuple[Ints, Ints]:
    """Each situation's cohort, by its number, and its history."""
    schedule, seen, given = problem.schedule, states.sum(axis=1), pending != ABSENT
    numbers = seen // schedule.cohort + given.sum(axis=1)
    bad = (schedule.seen_by(numbers * schedule.cohort) != seen) | (
        numbers >= schedule.count(problem.horizon)
    )
    bad |= ((pending < ABSENT) | (pending > schedule.cohort)).any(axis=1)
    bad |= (given[:, 1:] > given[:, :-1]).any(axis=1)
    if bad.any():
        raise InputError(_fault(problem, states[bad.argmax()], pending[bad.argmax()].tolist()))
    histories = np.zeros(len(states), np.int64)
    for counts in pending.T:
        histories = np.where(
            counts == ABSENT, histories, histories * (schedule.cohort + 1) + counts
        )
    return numbers, histories


def _fault(problem: CohortProblem, state: Ints, pending: Sequence[int]) -> str:
    schedule, seen, unseen = problem.schedule, int(state.sum()), most_unseen(problem)
    size, given = schedule.cohort, [x for x in pending if x != ABSENT]
    last = schedule.seen_by((schedule.count(problem.horizon) - 1) * size)
    said = f"The state {' '.join(map(str, state))} has {seen} outcomes"
    if seen > last:
        return f"{said}, and with {schedule} the last cohort sees only {last}."
    if seen % size:
        below = seen // size * size
        return (
            f"{said}, and a cohort of this design starts with a multiple of {size} seen, such as "
            f"{below} or {below + size}. Count whole cohorts only."
        )
    if given and not unseen:
        return "In this design a cohort sees all those before it. Leave out the pending counts."
    if len(given) > unseen or seen and len(given) < unseen:
        return (
            f"{said}, and with {schedule} that leaves {'' if seen else 'at most '}{unseen} "
            f"cohort{'s' * (unseen > 1)} unseen, not {len(given)}. Give each one's subjects on C, "
            "oldest first: with one --pending each, or in a list's columns pending1, pending2, ..."
        )
    for count in given:
        if not 0 <= count <= size:
            return f"A pending count is a cohort's subjects on C, from 0 to {size}, not {count}."
    return "A pending count follows an empty one. Start with the oldest unseen cohort, in pending1."
