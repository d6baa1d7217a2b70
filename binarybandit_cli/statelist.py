"""Lists of states as text: counts in, and an answer a row out."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Ints
from .errors import InputError
from .model import Action, AnyProblem, Problem, arm_names
from .tables import BATCH, Batch, Table, line_error

GATHERED = 2**19  # states to look up at once, so that a large design is read only a few times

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


_known_count = cache(partial(parse_count, ""))  # each spelling is parsed once


def _convert(cells: Iterable[Sequence[str]], problem: AnyProblem) -> Ints:
    flat = np.fromiter(map(_known_count, chain.from_iterable(cells)), np.int64)
    states = flat.reshape(-1, len(problem.counts))
    if (states.sum(axis=1) >= problem.horizon).any():
        raise InputError
    return states


def _parse(table: Table, batch: Batch, problem: AnyProblem) -> Iterator[Ints]:
    with suppress(InputError):
        yield _convert(table.select(batch.rows), problem)
        return
    good = []  # there is a bad line, so go slowly to name it
    for row, line in zip(*batch, strict=True):
        try:
            if cells := table.cells(row):
                good.append(problem.state(list(map(parse_count, problem.counts, cells))))
        except InputError as error:
            yield np.array(good, np.int64).reshape(-1, len(problem.counts))
            raise line_error(line, error) from None
    yield np.array(good, np.int64).reshape(-1, len(problem.counts))


def read_states(descriptor: int, problem: AnyProblem) -> Iterator[Ints]:
    """Arrays of valid states, as they arrive. All that precede a bad line come before its error."""
    table = Table(descriptor, problem.counts, bare=True)
    parts: list[Ints] = []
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


def _fields(problem: AnyProblem, mask: int) -> dict[str, Any]:
    fields: dict[str, Any] = {"action": mask, "arm": arm_names(mask, len(problem.priors))}
    return fields | (
        {"prob_c": problem.prob_c(Action(mask))} if isinstance(problem, Problem) else {}
    )


def csv_header(problem: AnyProblem) -> str:
    return ",".join([*problem.counts, *_fields(problem, 1)]) + "\n"


def _ending(problem: AnyProblem, mask: int, style: str) -> str:
    """What a line holds after the counts."""
    fields = _fields(problem, mask)
    if style == "json":
        return json.dumps(fields).removeprefix("{") + "\n"
    if style == "csv":
        return ",".join(f'"{x}"' if "," in str(x) else str(x) for x in fields.values()) + "\n"
    if isinstance(problem, Problem) and problem.randomize < 1:
        return f"{fields['arm']} {0.5 if mask == Action.EITHER else problem.randomize}\n"
    return f"{fields['arm']}\n"


@cache
def _phrases(problem: AnyProblem, style: str) -> NDArray[np.object_]:
    """By column and value: the text of each count, and last that of the action."""
    masks = range(1, 2 ** len(problem.priors))
    phrases = np.empty((len(problem.counts) + 1, problem.horizon + masks.stop), object)
    for at, name in enumerate(problem.counts):
        form = "{}," if style == "csv" else "{{" * (at == 0) + f'"{name}": {{}}, '
        phrases[at] = list(map(form.format, range(phrases.shape[1])))
    phrases[-1, masks] = [_ending(problem, mask, style) for mask in masks]
    return phrases


def answer_lines(problem: AnyProblem, states: Ints, actions: NDArray[np.uint8], style: str) -> str:
    values = actions[:, None] if style == "table" else np.column_stack([states, actions])
    return "".join(_phrases(problem, style)[range(-values.shape[1], 0), values].ravel().tolist())
