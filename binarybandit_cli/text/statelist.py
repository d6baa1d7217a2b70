"""Lists of states as text: counts in, and an answer a row out."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Ints
from ..errors import InputError
from ..model import Action, AnyProblem, Problem, arm_names
from .tables import CHUNK, SEPARATORS, Chunk, Table, line_error, split

GATHERED = 2**19  # states to look up at once, so that a large design is read only a few times
NO_STATE = -1

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = re.compile(r"\b(sub)?totals?\b|^ *(sum|all|overall) *$", re.IGNORECASE | re.MULTILINE)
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


class StateRows:
    """How a row's named cells become counts."""

    def __init__(self, problem: AnyProblem) -> None:
        self.problem, self.width = problem, len(problem.counts)

    def widen(self, table: Table) -> None:
        """Take any further columns that the header offers."""

    def one(self, cells: Sequence[str]) -> Sequence[int]:
        return self.problem.state(list(map(parse_count, self.problem.counts, cells)))

    def many(self, rows: Iterable[Sequence[str]]) -> Ints:
        """Quickly. An error need not say what is wrong."""
        flat = np.fromiter(map(_known_count, chain.from_iterable(rows)), np.int64)
        states = flat.reshape(-1, len(self.problem.counts))
        if (states.sum(axis=1) >= self.problem.horizon).any():
            raise InputError
        return states


def _is_data(text: str) -> bool:
    """Whether a line is meant as counts, and so cannot be a title."""
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in re.findall(r'[^\s;,|"]+', text)]
    return any(numeric) and all(numeric[:2]) or len(numeric) - 1 == sum(numeric) > 2


def _is_state(cells: list[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > 2


def _separator_of(text: str) -> str:
    """That of a line of counts. Tabs among blanks count as blanks."""
    separator = next((x for x in SEPARATORS if x in text.strip()), " ")
    return " " if separator == "\t" and re.search(r"\S +\S", text) else separator


def _open_table(descriptor: int, names: Sequence[str]) -> Table:
    """Read past the header or, if there is none, to the first counts."""
    table, titled = Table(descriptor, names), False
    for line in table.seek_header():
        if _is_data(line.text):
            table.separator = _separator_of(line.text)
            break
        titled = titled or bool(line.text.strip(SEPARATORS + '"\n'))
    if titled and not table.header:
        raise table.no_header(f"{len(names)} counts or a header with {', '.join(names)}")
    for line in table.titles if table.header else ():
        if _is_state(table.pick(split(line.text, table.separator))):
            raise line_error(line.number, "a state stands above the header. Put the header first.")
    return table


def _convert(table: Table, rows: list[list[str]], form: StateRows) -> Ints:
    """Tidy rows, quickly. Any other raises an error that says nothing."""
    ragged = set(map(len, rows)) != {table.width}
    if ragged or table.separator == " " and not all(map(itemgetter(-1), rows)):
        if None in (named := list(map(table.cells, rows))):
            raise InputError
        cells: Iterable[Any] = named
    else:
        cells = map(itemgetter(*table.columns), rows)
    states = form.many(cells)
    if _has_total(table, rows):
        raise InputError
    return states


def _has_total(table: Table, rows: list[list[str]]) -> bool:
    others = set(range(table.width)) - set(table.columns)
    return any(_TOTAL.search("\n".join(map(itemgetter(at), rows))) for at in others)


def _states_in(table: Table, row: list[str], form: StateRows) -> list[Sequence[int]]:
    """One, or none for an empty line."""
    if not table.header and (len(row) == 1 or table.separator == " "):  # each line stands alone
        row = split(text := " ".join(row), _separator_of(text)) or re.split("[;|,]", text)
    if not (cells := table.cells(row)):
        return [[NO_STATE] * form.width] if len(row) > 1 else []
    if _has_total(table, [row]):
        raise InputError("this row is a total, not a state. Take it out of the list.")
    return [form.one(cells)]


def _parse(table: Table, chunk: Chunk, form: StateRows) -> Iterator[Ints]:
    with suppress(InputError):
        yield _convert(table, chunk.rows, form)
        return
    good: list[Sequence[int]] = []  # there is an odd line, so go slowly
    for row, line in zip(*chunk, strict=True):
        try:
            good += _states_in(table, row, form)
        except InputError as error:
            yield np.array(good, np.int64).reshape(-1, form.width)
            raise line_error(line, error) from None
    yield np.array(good, np.int64).reshape(-1, form.width)


def read_states(descriptor: int, form: StateRows) -> Iterator[Ints]:
    """Arrays of states, as they arrive. All that precede a bad line come before its error.

    A row of empty cells keeps its place, with NO_STATE for each count.
    """
    table = _open_table(descriptor, form.problem.counts)
    form.widen(table)
    parts: list[Ints] = []
    try:
        for chunk in table.chunks(_is_state):
            for part in _parse(table, chunk, form):
                parts.append(part)
            if len(chunk.rows) < CHUNK or len(parts) * CHUNK >= GATHERED:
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


def best_arms(mask: int, arms: int) -> dict[str, str]:
    """For CSV. With more than two arms, `arm` lists those that tie, so each also has a column."""
    cells = {f"best_{arm + 1}": "TRUE" if mask >> arm & 1 else "FALSE" for arm in range(arms)}
    return cells if arms > 2 else {}


def csv_header(problem: AnyProblem) -> str:
    names = *problem.counts, *_fields(problem, 1), *best_arms(1, len(problem.priors))
    return ",".join(names) + "\n"


def _ending(problem: AnyProblem, mask: int, style: str) -> str:
    """What a line holds after the counts."""
    fields = _fields(problem, mask)
    if style == "json":
        return json.dumps(fields).removeprefix("{") + "\n"
    if style == "csv":
        fields |= best_arms(mask, len(problem.priors))
        return ",".join(f'"{x}"' if "," in str(x) else str(x) for x in fields.values()) + "\n"
    if isinstance(problem, Problem) and problem.randomize < 1:
        return f"{fields['arm']} {0.5 if mask == Action.EITHER else problem.randomize}\n"
    return f"{fields['arm']}\n"


def count_phrases(names: Sequence[str], stop: int, style: str) -> list[list[str]]:
    """By column and value, the text of each count in a line of JSON or CSV."""
    forms = [
        "{}," if style == "csv" else "{{" * (at == 0) + f'"{name}": {{}}, '
        for at, name in enumerate(names)
    ]
    return [list(map(form.format, range(stop))) for form in forms]


@cache
def _phrases(problem: AnyProblem, style: str) -> NDArray[np.object_]:
    """By column and value: the text of each count, and last that of the action."""
    masks = range(1, 2 ** len(problem.priors))
    phrases = np.empty((len(problem.counts) + 1, problem.horizon + masks.stop), object)
    phrases[:-1] = count_phrases(problem.counts, phrases.shape[1], style)
    phrases[-1, : masks.stop] = ["\n", *(_ending(problem, mask, style) for mask in masks)]
    return phrases


def answer_lines(
    problem: AnyProblem, states: Ints, look_up: Callable[[Ints], NDArray[np.uint8]], style: str
) -> str:
    """Bare answers line up with the rows, so a row with no state gets an empty line."""
    real = states[:, 0] != NO_STATE
    actions = look_up(states := states if real.all() else states[real])
    if style == "table":
        values = np.zeros((len(real), 1), np.uint8)
        values[real, 0] = actions
    else:
        values = np.column_stack([states, actions])
    return "".join(_phrases(problem, style)[range(-values.shape[1], 0), values].ravel().tolist())
