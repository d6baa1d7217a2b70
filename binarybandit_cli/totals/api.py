"""Split the next cohort among the arms, from their totals so far."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import listed, real, seed_of, whole
from ..designs.floors import require_room
from ..errors import InputError, prefixed
from ..evidence.decisions import require_unlike_decisions
from ..evidence.lead import standings
from ..model import Prior, arm_priors
from ..schedule import Schedule, Stopping
from ..text.tables import name_key, with_numbers
from .counts import MAX_ARMS, Columns, Count, counts_of, read_counts
from .split import CONTINUE, FUTILE, Request, design_for, split_by, split_in_shares


@dataclass(frozen=True)
class ArmShare:
    """One arm's standing, and its part of the next cohort. docs/next.md defines the fields."""

    arm: int  # from 1
    name: str | None
    successes: int
    subjects: int
    prob_best: float
    expected_loss: float
    allocate: int
    share: float
    decision: str | None
    prior_a: float
    prior_b: float
    seed: int


def _read(path: os.PathLike[str], columns: Columns, arms: int | None) -> list[Count]:
    stdin = os.fspath(path) == "-"
    try:
        with (
            open(0 if stdin else path, "rb", closefd=not stdin) as file,
            prefixed("The counts on stdin" if stdin else path),
        ):
            return read_counts(file.fileno(), columns, arms)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _counts(given: Any, columns: Columns, arms: int | None) -> list[Count]:
    arms = None if arms is None else whole("--arms", arms, 2, MAX_ARMS)
    counts = _read(given, columns, arms) if isinstance(given, os.PathLike) else counts_of(given)
    if arms not in (None, len(counts)):
        raise InputError(f"There are counts for {len(counts)} arms, and --arms is {arms}.")
    return counts


def _labels(counts: Sequence[Count]) -> list[str]:
    return [count.name or str(at) for at, count in enumerate(counts, 1)]


def _control_first(counts: Sequence[Count], control: str | int | None) -> list[int]:
    """The arms in the order in which designs take them."""
    places = with_numbers({name_key(label): at for at, label in enumerate(_labels(counts))})
    if (first := 0 if control is None else places.get(name_key(str(control)))) is None:
        raise InputError(f"There is no arm {control!r}. They are {', '.join(_labels(counts))}.")
    return sorted(range(len(counts)), key=lambda arm: arm != first)


def next_cohort(
    counts: Any,
    cohort: int | None = None,
    *,
    design: Any = "thompson",
    horizon: int | None = None,
    arms: int | None = None,
    prior_arm: Any = None,
    floor: float = 0.0,
    control_share: float = 0.0,
    control_arm: str | int | None = None,
    stop_if_best: float | None = None,
    pending: int | Sequence[int] = (),
    seed: int | None = None,
    arm_column: str | None = None,
    successes_column: str = "successes",
    subjects_column: str = "subjects",
) -> list[ArmShare]:
    """Each arm's P(best), its expected loss, and its subjects in the next cohort.

    Args:
        counts: Each arm's (successes, subjects), a mapping of names to such pairs, text such as
            "15/500,20/500", or the Path of a table with a row for each arm.
        cohort: The subjects to share out: 1, or a stored design's own cohort, by default.
        design: As for `evaluate`.
        horizon: For a named design that looks ahead to the end of the test.
        arms: Their number, which settles whether a row that looks like a total is one.
        prior_arm: A Beta prior (a, b) for every arm, or one for each. By default (1, 1).
        floor: The least share of any arm.
        control_share: The least share of the control, which is the first arm or `control_arm`.
        pending: As for a stored design's `lookup`.
        seed: Fixes the rounding of shares to whole subjects. By default one is drawn.
    """
    totals = _counts(counts, Columns(arm_column, successes_column, subjects_column), arms)
    order = _control_first(totals, control_arm)
    floors = real("--floor", floor, 0, 0.5), real("--control-share", control_share, 0, 0.99)
    require_room("--floor", *floors, len(totals))
    seed = seed_of(seed)
    request = Request(
        np.ravel([(s, n - s) for _, s, n in (totals[at] for at in order)]),
        None if cohort is None else Schedule(cohort).cohort,
        floors,
        Stopping(stop_if_best=stop_if_best),
        listed(pending),
        np.random.default_rng(seed),
    )
    priors = [arm_priors(prior_arm, len(totals))[at] for at in order]
    with ExitStack() as stack:
        rule = None  # Thompson's shares are P(best), which needs nothing that is slow to load
        if design != "thompson" or horizon is not None:
            given = priors if listed(prior_arm) else [None] * len(totals)
            rule, request = design_for(design, horizon, given, request, stack)
            own = list(rule.problem.priors)
            if len(totals) > 2 and order[0] and own != priors and len(set(own)) > 1:
                raise InputError(
                    f"{rule.label} has a prior for each arm, and takes the control as its first. "
                    "List the arms in its order, or say which prior is whose with --prior-arm."
                )
            priors = own
        unknown = [at for at, arm in enumerate(order) if not totals[arm].subjects]
        request = request._replace(unknown=[at for at in unknown if priors[at] == Prior()])
        best, loss = standings(request.state.reshape(-1, 2) + priors)
        split = split_by(rule, request, best) if rule else split_in_shares(best, request, best)

    if split.decision is not None:
        require_unlike_decisions(_labels(totals))
    words = {None: None, CONTINUE: "continue", FUTILE: "futile"}
    decision = (words | {i: _labels(totals)[at] for i, at in enumerate(order)})[split.decision]
    figures = zip(*(x.tolist() for x in (best, loss, split.places, split.shares)), strict=True)
    rows = [
        ArmShare(at + 1, *totals[at], prob, lost, places, share, decision, *prior, seed)
        for at, (prob, lost, places, share), prior in zip(order, figures, priors, strict=True)
    ]
    return sorted(rows, key=lambda row: row.arm)
