"""Each arm's successes and subjects, from a line of text, a table or Python values."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from ..checks import items, listed, whole
from ..errors import InputError, prefixed
from ..text.tables import NOT_UTF8, SEPARATORS, Table, line_error, name_key, split, undecoded
from .numerals import number, thousands_marks
from .summaries import arms_among

MAX_ARMS, MAX_COUNT = 100, 10**9
NAME_COLUMNS = "name", "variant", "arm"  # the first that a table has names its arms
EXAMPLE = "Counts are successes/subjects with commas between, as in 15/500,20/500"


class Count(NamedTuple):
    name: str | None
    successes: int
    subjects: int


class Columns(NamedTuple):
    """Where a table has its names and counts."""

    arm: str | None
    successes: str
    subjects: str


def _count(name: Any, successes: Any, subjects: Any) -> Count:
    n = whole("The number of subjects", subjects, 0, MAX_COUNT)
    if (s := whole("The number of successes", successes, 0, MAX_COUNT)) > n:
        raise InputError(f"There are {s:,} successes, which is more than the {n:,} subjects.")
    return Count(None if name is None else str(name), s, n)


def _parsed(name: str | None, successes: str, subjects: str, marks: Collection[str] = ()) -> Count:
    return _count(name, number("successes", successes, marks), number("subjects", subjects, marks))


def _checked(counts: Mapping[int, Count], place: str) -> list[Count]:
    """Each is under the number of its `place`: a line or an arm."""
    if not 2 <= len(counts) <= MAX_ARMS:
        raise InputError(f"Give counts for 2 to {MAX_ARMS} arms, not {len(counts)}.")
    firsts: dict[str, int] = {}
    for at, (name, *_) in counts.items():
        if not name and any(x.name for x in counts.values()):
            raise InputError(f"{place} {at}: the name is missing. Give every arm a name, or none.")
        if name and (first := firsts.setdefault(name_key(name), at)) != at:
            raise InputError(
                f"{place} {at}: the arm {name!r} is listed twice (see {place.lower()} {first}). "
                "Give its totals so far, once."
            )
    return list(counts.values())


def is_counts(text: str) -> bool:
    """Whether some text is meant as counts, and not as a file's name."""
    return bool(re.fullmatch(r"[-\d\s.,;/]*|.*[=,;].*/.*\d[\s,;]*", text, re.DOTALL))


def _in_text(text: str) -> Iterator[Count]:
    for at, part in enumerate(re.split("[,;]", text.strip().rstrip(",;")), 1):
        name, named, fraction = part.rpartition("=")
        if fraction.count("/") != 1:
            raise InputError(f"{EXAMPLE}, and {part.strip()[:40]!r} is not one.")
        with prefixed(f"Arm {at}"):
            yield _parsed(name.strip() if named else None, *fraction.split("/"))


def counts_of(given: Any) -> list[Count]:
    """From text such as A=15/500,B=20/500, from pairs, or from a mapping of names to pairs."""
    if isinstance(given, str):
        return _checked(dict(enumerate(_in_text(given), 1)), "Arm")
    named = given.items() if isinstance(given, Mapping) else ((None, x) for x in listed(given))
    counts = (
        x if isinstance(x, Count) else _count(name, *items("An arm's counts", x, 2))
        for name, x in named
    )
    return _checked(dict(enumerate(counts, 1)), "Arm")


def _open_table(descriptor: int, columns: Columns) -> Table:
    """Read past the header. Its columns are the successes', the subjects' and any names'."""
    table = Table(descriptor, [columns.successes, columns.subjects, *listed(columns.arm)])
    titles = [line for line in table.seek_header() if line.text.strip(SEPARATORS + '"\n')]
    wanted = f"a header with {columns.arm or 'arm'}, {columns.successes}, {columns.subjects}"
    if not table.header:
        remedy = "For other names, see --arm-column, --successes-column and --subjects-column."
        empty = InputError(f"The input is empty. It needs {wanted}.")
        lacking = f"a header, and found no column called {' or '.join(table.names)}"
        raise table.no_header(lacking, remedy) if titles else empty
    if table.columns[0] == table.columns[1]:
        raise InputError("The successes and the subjects need a column each.")
    for line in titles:
        if all(x[:1].isdigit() for x in table.pick(split(line.text, table.separator))[:2]):
            raise line_error(line.number, "an arm stands above the header. Put the header first.")
    others = [at for at in range(table.width) if at not in table.columns]
    usual = [table.column_of(name) for name in NAME_COLUMNS if name in table.header]
    if not (columns.arm or usual) and len(others) > 1:
        raise InputError("Which column names the arms? Call it arm, or give --arm-column.")
    table.columns += [] if columns.arm else (usual or others)[:1]
    return table


@contextmanager
def _on_line(line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise line_error(line, error) from None


def _rows(table: Table) -> Iterator[tuple[int, Sequence[str]]]:
    """Each line's successes, subjects and any name."""
    for chunk in table.chunks(lambda cells: cells[0].isdigit()):
        for row, line in zip(*chunk, strict=True):
            with _on_line(line):
                cells = table.cells(row, ragged=True)
                if cells and any(map(undecoded, cells[2:])):
                    raise InputError(f"the arm's name {NOT_UTF8}")
            if cells:
                yield line, cells


def read_counts(descriptor: int, columns: Columns, arms: int | None) -> list[Count]:
    """From a table with a row for each arm."""
    rows = dict(islice(_rows(_open_table(descriptor, columns)), 2 * MAX_ARMS))
    if len(rows) == 2 * MAX_ARMS:
        raise InputError(f"There are over {MAX_ARMS} rows. Give each arm's totals, once.")
    marks, counts = thousands_marks([(x[0], x[1]) for x in rows.values()]), {}
    for line, (successes, subjects, *name) in rows.items():
        with _on_line(line):
            counts[line] = _parsed(name[0] if name else None, successes, subjects, marks)
    return _checked(arms_among(counts, arms), "Line")
