"""A design for a schedule as text: the columns that it reads, and the lines that answer them."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from ...errors import InputError
from ...model import CohortProblem
from ...text.statelist import (
    NO_STATE,
    StateRows,
    count_phrases,
    parse_count,
)
from ...text.tables import Table
from .file import CohortDesign
from .shape import MAX_SIZE, code_of
from .situations import (
    ABSENT,
    WORDS,
    Plan,
    checked_pending,
    located,
    most_unseen,
    plan_from,
    plans_of,
)

_ANSWERS = MAX_SIZE + 1, code_of(MAX_SIZE, 1), len(WORDS)  # the sizes, codes and decisions


@cache
def _count_or_absent(cell: str) -> int:
    return ABSENT if cell.strip() in ("", "NA") else parse_count("a pending count", cell)


def _pending_names(count: int) -> list[str]:
    return [f"pending{at + 1}" for at in range(count)]


class PlanListing(StateRows):
    """A row is a state, and then its pending counts: its own, or those given for all rows."""

    problem: CohortProblem

    def __init__(self, design: CohortDesign, pending: Sequence[int]) -> None:
        super().__init__(design.problem)
        self._design, self._given = design, checked_pending(design.problem, pending)
        self.width += len(pending)

    def widen(self, table: Table) -> None:
        found = {name for name in table.header if re.fullmatch(r"pending[ _.]?\d*", name)}
        names = _pending_names(len(found))
        if found != set(names):
            raise InputError(
                f"The header has {', '.join(sorted(found))}. Call the columns of pending counts "
                f"{', '.join(names)}, from the oldest unseen cohort on."
            )
        if names and self._given:
            raise InputError("The list has a column pending1. Leave out either it or --pending.")
        table.columns += map(table.column_of, names)
        self.width += len(names)

    def one(self, cells: Sequence[str]) -> Sequence[int]:
        row = [*super().one(cells[:4]), *map(_count_or_absent, cells[4:]), *self._given]
        self._checked(np.array([row]))
        return row

    def many(self, rows: Iterable[Sequence[str]]) -> Ints:
        flat = np.fromiter(map(_count_or_absent, chain.from_iterable(rows)), np.int64)
        own = flat.reshape(-1, self.width - len(self._given))
        if (own[:, :4] == ABSENT).any():
            raise InputError
        given = np.tile(np.array(self._given, np.int64), (len(own), 1))
        return self._checked(np.hstack([own, given]))

    def _checked(self, rows: Ints) -> Ints:
        located(self.problem, rows[:, :4], rows[:, 4:])
        return rows

    def csv_header(self) -> str:
        names = *self.problem.counts, *_pending_names(most_unseen(self.problem)), *Plan._fields
        return ",".join(names) + "\n"

    def lines(self, rows: Ints, style: str) -> str:
        """Bare answers line up with the rows, so a row with no state gets an empty line."""
        real = rows[:, 0] != NO_STATE
        states, pending = np.hsplit(rows[real], [4])
        keys = np.ravel_multi_index(self._design.answers(states, pending).T, _ANSWERS, "wrap")
        distinct, places = np.unique(keys, return_inverse=True)
        answers = np.transpose(np.unravel_index(distinct, _ANSWERS))
        plans = map(plan_from, plans_of(answers, self.problem.randomize))
        endings = np.array([_ending(plan, style) for plan in plans], object)[places]
        if style == "table":
            lines = np.full(len(rows), "\n", object)
            lines[real] = endings
            return "".join(lines.tolist())
        counts = zip(_phrases(self.problem, style), rows[real].T, strict=False)
        columns = [phrases[column] for phrases, column in counts]
        lacking = "," * (4 + most_unseen(self.problem) - len(columns)) * (style == "csv")
        parts = np.column_stack([*columns, lacking + endings if lacking else endings])
        return "".join(parts.ravel().tolist())


@cache
def _phrases(problem: CohortProblem, style: str) -> list[NDArray[np.object_]]:
    """By column and value, the text of each count. That of an absent one comes last."""
    phrases = count_phrases(problem.counts, problem.horizon, style)
    if style == "json":
        phrases[-1] = [text + '"pending": [' for text in phrases[-1]]
    for at in range(most_unseen(problem)):
        form, absent = ("{},", ",") if style == "csv" else (", " * (at > 0) + "{}", "")
        phrases.append([*map(form.format, range(problem.schedule.cohort + 1)), absent])
    return [np.array(column, object) for column in phrases]


def _ending(plan: Plan, style: str) -> str:
    """What a line holds after the counts."""
    if style == "json":
        return "], " + json.dumps(plan._asdict()).removeprefix("{") + "\n"
    if style == "csv":
        return ",".join("" if x is None else str(x) for x in plan) + "\n"
    coin = "" if plan.other_plan is None else f" or {plan.other_plan}"
    stop = "" if plan.decision in (None, "continue") else f" (stop: {plan.decision})"
    return f"{plan.plan}{coin}{stop}\n"
