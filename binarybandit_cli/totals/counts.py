"""Each arm's successes and subjects, from a line of text, a table or Python values."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..checks import items, listed, whole
from ..errors import InputError, prefixed
from ..text.statelist import parse_count
from ..text.tables import NOT_UTF8, SEPARATORS, Table, line_error, name_key, split, undecoded

MAX_ARMS, MAX_COUNT = 100, 10**9
NAME_COLUMNS = "name", "variant", "arm"  # the first that a table has names its arms
EXAMPLE = "Counts are successes/subjects with commas between, as in 15/500,20/500"

_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,'\s])\d{3})(?:\1\d{3})*")
_TOTAL = re.compile(r"((grand )?totals?|sum|all|overall)?:?", re.IGNORECASE)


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


def _number(name: str, cell: str) -> int:
    """A count, perhaps with its thousands set apart. 1,000 alone might be 1."""
    if _GROUPED.fullmatch(text := cell.strip()) and not re.fullmatch(r"\d+,000", text):
        return int(re.sub(r"\D", "", text))
    return parse_count(name, text)


def _parsed(name: str | None, successes: str, subjects: str) -> Count:
    return _count(name, _number("successes", successes), _number("subjects", subjects))


def _checked(counts: Sequence[Count]) -> list[Count]:
    if not 2 <= len(counts) <= MAX_ARMS:
        raise InputError(f"Give counts for 2 to {MAX_ARMS} arms, not {len(counts)}.")
    names = Counter(name_key(x.name) for x in counts if x.name)
    if 0 < names.total() < len(counts):
        raise InputError("Give every arm a name, or none.")
    for name in (name for name, times in names.items() if times > 1):
        raise InputError(f"The arm {name!r} is listed twice. Give its totals so far, once.")
    return list(counts)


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
        return _checked(list(_in_text(given)))
    named = given.items() if isinstance(given, Mapping) else ((None, x) for x in listed(given))
    return _checked(
        [
            x if isinstance(x, Count) else _count(name, *items("An arm's counts", x, 2))
            for name, x in named
        ]
    )


def _open_table(descriptor: int, columns: Columns) -> Table:
    """Read past the header. Its columns are the successes', the subjects' and any names'."""
    table = Table(descriptor, [columns.successes, columns.subjects, *listed(columns.arm)])
    titles = [line for line in table.seek_header() if line.text.strip(SEPARATORS + '"\n')]
    wanted = f"a header with {columns.arm or 'arm'}, {columns.successes}, {columns.subjects}"
    if not table.header:
        remedy = "For other names, see --arm-column, --successes-column and --subjects-column."
        empty = InputError(f"The input is empty. It needs {wanted}.")
        raise table.no_header(wanted, remedy) if titles else empty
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


def _rows(table: Table) -> Iterator[Count]:
    for chunk in table.chunks(lambda cells: cells[0].isdigit()):
        for row, line in zip(*chunk, strict=True):
            try:
                if cells := table.cells(row, ragged=True):
                    successes, subjects, name, *_ = *cells, None
                    if name and undecoded(name):
                        raise InputError(f"the arm's name {NOT_UTF8}")
                    yield _parsed(name, successes or "", subjects or "")
            except InputError as error:
                raise line_error(line, error) from None


def _is_total(count: Count, counts: Sequence[Count]) -> bool:
    """Whether it is a spreadsheet's row of sums."""
    if count.name is None or not _TOTAL.fullmatch(count.name):
        return False
    sums = sum(x.successes for x in counts), sum(x.subjects for x in counts)
    if len(counts) > 2 and sums == (2 * count.successes, 2 * count.subjects):
        return True
    if "total" in count.name.lower():
        raise InputError(f"The row {count.name} is not the sum of the others. Is an arm missing?")
    return False


def read_counts(descriptor: int, columns: Columns) -> list[Count]:
    """From a table with a row for each arm."""
    counts = []
    for count in _rows(_open_table(descriptor, columns)):
        counts.append(count)
        if len(counts) > MAX_ARMS + 1:
            raise InputError(f"There are over {MAX_ARMS} rows. Give each arm's totals, once.")
    return _checked([x for x in counts if not _is_total(x, counts)])
