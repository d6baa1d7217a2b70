"""What a design makes of the counts: each arm's share of the next cohort, and any decision."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..design import PLANNED, Design
from ..designs.floors import raise_to_floors
from ..errors import InputError
from ..evidence.decisions import Decision, winners
from ..model import MAX_ROUNDS, Prior
from ..schedule import Stopping

if TYPE_CHECKING:
    from ..store.cohorts.file import CohortDesign

MAX_IN_TURN = 10_000  # subjects, under a rule whose chances change with each
CONTINUE, FUTILE = -1, -2  # a decision that is not an arm


class Request(NamedTuple):
    """The control is the first arm."""

    state: Ints  # each arm's successes and failures, end to end
    cohort: int | None
    floors: tuple[float, float]  # of every arm, and of the control
    stopping: Stopping
    pending: Sequence[int]
    random: np.random.Generator
    unknown: Sequence[int] = ()  # arms that cannot win, having no subjects and a flat prior


class Split(NamedTuple):
    shares: Floats
    places: Ints
    decision: int | None  # an arm from 0, CONTINUE or FUTILE; None if nothing decides


def whole_numbers(shares: Floats, cohort: int, random: np.random.Generator) -> Ints:
    """Each share of the cohort is rounded up or down at random, so that its mean is exact."""
    edges = np.floor(np.round(shares.cumsum()[:-1] * cohort, 6) + random.random())
    return np.diff([0, *np.minimum(edges, cohort), cohort]).astype(int)


def _decided(split: Split, request: Request, best: Floats) -> Split:
    """After a stop, everyone gets the winner, or else the control."""
    if request.stopping.stop_if_best:
        winner = int(winners(request.stopping, best))
        split = split._replace(decision=CONTINUE if winner in request.unknown else winner)
    if split.decision in (None, CONTINUE):
        return split
    given = np.arange(len(best)) == max(split.decision or 0, 0)
    return Split(1.0 * given, given * split.places.sum(), split.decision)


def split_in_shares(shares: Floats, request: Request, best: Floats) -> Split:
    if request.pending:
        raise InputError("--pending is for a design that was solved with a delay.")
    raise_to_floors(shares := shares.copy(), *request.floors)
    places = whole_numbers(shares, request.cohort or 1, request.random)
    return _decided(Split(shares, places, None), request, best)


def _planned(design: "CohortDesign", request: Request) -> Split:
    size, random = design.schedule.cohort, request.random
    plan = design.lookup(request.state, pending=request.pending)
    if request.cohort not in (None, size, plan.cohort_size):
        raise InputError(
            f"{design.label} was solved for cohorts of {size}, not {request.cohort}. "
            "Leave out --cohort, or solve for it."
        )
    if any(request.floors):
        raise InputError(f"{design.label} plans each cohort. For a floor, solve with --randomize.")
    if design.stopping.decides and request.stopping.decides:
        raise InputError(f"{design.label} has its own stops. Leave out --stop-if-best.")
    for_c = plan.plan if plan.other_plan is None else random.choice([plan.plan, plan.other_plan])
    kept = design.problem.randomize
    on_c = random.binomial([for_c, plan.cohort_size - for_c], [kept, 1 - kept]).sum()
    decisions = {Decision.C.word: 0, Decision.D.word: 1, Decision.FUTILE.word: FUTILE}
    decision = decisions.get(plan.decision or "", CONTINUE) if design.stopping.look else None
    shares = np.array([plan.prob_c, round(1 - plan.prob_c, 15)])
    return Split(shares, np.array([on_c, plan.cohort_size - on_c]), decision)


def _shares_by_rule(design: Design, request: Request) -> Floats:
    from ..designs.allotment import allotment, allots_at_once

    allocated, cohort = request.state.reshape(1, -1, 2).sum(axis=2), request.cohort or 1
    if design.exploration:
        raise InputError(f"{design.label} depends on the order of the subjects. Use bb allocate.")
    uneven_blocks = 0 < design.scoring.settings.size < np.ptp(allocated)
    if cohort > MAX_IN_TURN and (uneven_blocks or not allots_at_once(design)):
        raise InputError(f"From these counts, {design.label} takes cohorts up to {MAX_IN_TURN:,}.")
    placed, rest, chances = allotment(
        design, request.state[None], allocated, cohort, lambda step: request.random
    )
    return np.asarray((placed[0] + rest[0] * chances[0]) / cohort)


def design_for(
    given: Any,
    horizon: int | None,
    priors: Sequence[Prior | None],
    request: Request,
    stack: ExitStack,
) -> tuple[Design, Request]:
    """With the cohort cut short at any horizon. Only a rule that looks ahead needs one."""
    from ..designs.resolve import needs_horizon, state_designs

    endless = horizon is None and not needs_horizon(given)
    design, *others = state_designs(given, MAX_ROUNDS if endless else horizon, priors, stack, {})
    if others:
        raise InputError("A cohort follows one design. Name only one.")
    if endless:
        return design, request
    if (left := design.problem.horizon - int(request.state.sum())) < 1:
        raise InputError(
            f"The test is over: the horizon is {design.problem.horizon:,}, and "
            f"{request.state.sum():,} subjects are counted."
        )
    short = design.scoring.kind != PLANNED and left < (request.cohort or 1)
    return design, request._replace(cohort=left) if short else request


def split_by(design: Design, request: Request, best: Floats) -> Split:
    from ..store.cohorts.file import CohortDesign

    if isinstance(design, CohortDesign):
        return _decided(_planned(design, request), request, best)
    with design.ready(None) as ready:
        return split_in_shares(_shares_by_rule(ready, request), request, best)
