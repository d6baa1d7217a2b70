"""Lists of states as text: four counts a row in, and an answer a row out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .model import COUNTS, Action, Problem
from .tables import BATCH, Batch, Table, line_error

GATHERED = 2**19  # states to look up at once, so that a large design is read only a few times

CSV_HEADER = "sC,fC,sD,fD,action,arm,prob_c\n"
_LINES = {"csv": "{},{},{},{},{}", "json": '{{"sC": {}, "fC": {}, "sD": {}, "fD": {}, {}'}

_WHOLE = re.compile(r"\+?([0-9]{1,15})([.,]0*)?")
_SCIENTIFIC = re.compile(r"[0-9](\.[0-9]{1,20})?[eE]\+?0*[0-9]")


def parse_count(name: str, cell: str) -> int:
    """A count written as 3, 3.0, 3,0 or 3.0e+00."""
    text = cell.strip()
    if match := _WHOLE.fullmatch(text):
        if len(match[2] or "") == 4 and int(match[1]):
            raise InputError(f"{name} is {text}, which could mean {match[1]} or {match[1]}000.")
        return int(match[1])
    if _SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    if not text:
        raise InputError(f"the count {name} is missing.")
    fault = "is not a count"
    with suppress(ValueError):
        number = float(text.replace(",", "."))
        fault = "is negative" if number < 0 else "is fractional" if number % 1 > 0 else fault
    raise InputError(f"{name} {fault}: {text[:40]!r}. Counts are whole numbers from 0 up.")


class _Counts(dict[str, int]):
    """Parses each spelling once."""

    def __missing__(self, cell: str) -> int:
        return self.setdefault(cell, parse_count("", cell))


_KNOWN = _Counts()


def _convert(cells: Iterable[Sequence[str]], horizon: int) -> NDArray[np.int64]:
    states = np.fromiter(map(_KNOWN.__getitem__, chain.from_iterable(cells)), np.int64)
    if (states.reshape(-1, 4).sum(axis=1) >= horizon).any():
        raise InputError
    return states.reshape(-1, 4)


def _parse(table: Table, batch: Batch, problem: Problem) -> Iterator[NDArray[np.int64]]:
    with suppress(InputError):
        yield _convert(table.select(batch.rows), problem.horizon)
        return
    good = []  # there is a bad line, so go slowly to name it
    for row, line in zip(*batch, strict=True):
        try:
            if cells := table.cells(row):
                good.append(problem.state(list(map(parse_count, COUNTS, cells))))
        except InputError as error:
            yield np.array(good, np.int64).reshape(-1, 4)
            raise line_error(line, error) from None
    yield np.array(good, np.int64).reshape(-1, 4)


def read_states(descriptor: int, problem: Problem) -> Iterator[NDArray[np.int64]]:
    """Arrays of valid states, as they arrive. All that precede a bad line come before its error."""
    table = Table(descriptor, COUNTS, bare=True)
    parts: list[NDArray[np.int64]] = []
    try:
        for batch in table.batches():
            for part in _parse(table, batch, problem):
                parts.append(part)
            if len(batch.rows) < BATCH or len(parts) * BATCH >= GATHERED:
                yield np.concatenate(parts)
                parts = []
    except InputError:
        if parts:
            yield np.concatenate(parts)
        raise


def _ending(problem: Problem, action: Action, style: str) -> str:
    """What a line holds after the counts."""
    code, arm, prob_c = int(action), action.arm, problem.prob_c(action)
    chance = 0.5 if action is Action.EITHER else problem.randomize
    return {
        "table": f"{arm} {chance}\n" if problem.randomize < 1 else f"{arm}\n",
        "csv": f"{code},{arm},{prob_c}\n",
        "json": f'"action": {code}, "arm": "{arm}", "prob_c": {prob_c}}}\n',
    }[style]


def answer_lines(
    problem: Problem, states: NDArray[np.int64], actions: NDArray[np.uint8], style: str
) -> str:
    endings = ["", *(_ending(problem, action, style) for action in Action)]
    lines = map(endings.__getitem__, actions.tolist())
    return "".join(
        map(_LINES[style].format, *states.T.tolist(), lines) if style in _LINES else lines
    )
