"""Read users' delimited text as it arrives: find its header and separator, and batch its rows."""

import codecs
import csv
import io
import os
import re
import select
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from .errors import InputError

SEPARATORS = ";\t|, "  # a later one may stand inside a cell
MAX_LINE = 2**20  # characters
MAX_TITLE = 100  # lines
BATCH = 2**12  # rows

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


class Batch(NamedTuple):
    rows: list[list[str]]
    lines: list[int]  # the number of each row's last line


def line_error(line: int, cause: object) -> InputError:
    text = str(cause)
    return InputError(f"Line {line}: {text[:1].lower()}{text[1:]}")


def _reader(lines: Iterator[str] | list[str], separator: str) -> "csv._reader":  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(_reader([line], separator), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _separator_of(line: str) -> str:
    return next((separator for separator in SEPARATORS if separator in line.strip()), " ")


def _split_any(line: str) -> list[str]:
    """The cells of a line, by whichever separator it uses. Tabs among blanks count as blanks."""
    if _separator_of(line) == "\t" and re.search(r"\S +\S", line):
        line = line.replace("\t", " ")
    return _split(line.strip(), _separator_of(line))


def _is_data(line: str) -> bool:
    """Whether a line is meant as counts, and so cannot be a title."""
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in re.findall(r'[^\s;,|"]+', line)]
    return all(numeric) or numeric[:2] == [True, True] or len(numeric) - 1 == sum(numeric) > 2


class Table:
    """Named columns from a file descriptor. With `bare`, they may come in order with no header."""

    def __init__(
        self, descriptor: int, names: Sequence[str], bare: bool = False, remedy: str = ""
    ) -> None:
        self.names, self._bare, self._remedy = names, bare, remedy  # for a missing column
        self.columns, self.width = list(range(len(names))), len(names)
        self._separator, self._has_header = ",", False
        self._pauses, self._paused, self._ended = 0, False, False
        self._lines = chain.from_iterable(self._arrivals(descriptor))

    def _arrivals(self, descriptor: int) -> Iterator[list[str]]:
        """Whole lines, and an empty string whenever the next line may be slow to come."""
        utf8 = codecs.getincrementaldecoder("utf-8-sig")(errors="surrogateescape")
        decoder, rest = io.IncrementalNewlineDecoder(utf8, translate=True), ""
        while data := os.read(descriptor, 2**20):
            if b"\0" in data:
                raise InputError("The input is not UTF-8 text. Save it as CSV in UTF-8.")
            whole, newline, rest = (rest + decoder.decode(data)).rpartition("\n")
            yield io.StringIO(whole + newline).readlines()
            if len(rest) > MAX_LINE:
                raise InputError(f"The input has a line of over {MAX_LINE:,} characters.")
            # A bulk writer gets a moment to refill the pipe; a co-process gets its answer at once.
            if not select.select([descriptor], [], [], 0.01 if len(data) > 2048 else 0)[0]:
                self._pauses, self._paused = self._pauses + 1, True
                yield [""]
                self._paused = False
        if rest := rest + decoder.decode(b"", final=True):
            yield [rest]
        self._ended = True

    def _find_start(self) -> tuple[int, list[str]]:
        """Read through the header. Returns the lines consumed, and any data read with them."""
        wanted = [name.strip().casefold() for name in self.names]
        titles: list[tuple[int, list[str], str]] = []
        for count, line in enumerate(self._lines, 1):
            if not line.strip(SEPARATORS + '"\n'):
                continue
            number = count - self._pauses
            splits = {x: [cell.casefold() for cell in _split(line, x)] for x in SEPARATORS}
            separator = max(splits, key=lambda x: len(set(wanted) & set(splits[x])))
            cells = splits[separator]
            missing = [
                name for name, key in zip(self.names, wanted, strict=True) if key not in cells
            ]
            if not missing:
                for name, key in zip(self.names, wanted, strict=True):
                    if cells.count(key) > 1:
                        raise line_error(number, f"the header has two columns called {name}.")
                self.columns, self.width = [cells.index(key) for key in wanted], len(cells)
                self._separator, self._has_header = separator, True
                return count, []
            data = self._bare and _is_data(line)
            if data and not titles:
                self._separator = _separator_of(line)
                return count - 1, [line]
            titles.append((number, missing, line.strip()))
            if data or len(titles) > MAX_TITLE:
                break
        if titles:
            raise self._no_header(*min(titles, key=lambda title: len(title[1])))
        if not self._bare:
            raise InputError(f"The input is empty. It needs a header with {', '.join(self.names)}.")
        return 0, []

    def _no_header(self, number: int, missing: list[str], line: str) -> InputError:
        if len(missing) < len(self.names):
            return line_error(
                number,
                f"the header has no column called {' or '.join(missing)}. {self._remedy}".strip(),
            )
        header = f"a header with {', '.join(self.names)}"
        if not self._bare:  # a trial's key may have been given in its log's place, so quote nothing
            return line_error(number, f"expected {header}. {self._remedy}")
        return line_error(
            number, f"expected {len(self.names)} counts or {header}, not {line[:60]!r}."
        )

    def batches(self) -> Iterator[Batch]:
        """The rows below the header. A short batch means that no more input is at hand."""
        batch, line = Batch([], []), 0
        try:
            skipped, first = self._find_start()
            line = skipped - self._pauses
            reader = _reader(chain(first, self._lines), self._separator)
            for row in reader:
                if self._ended:
                    raise csv.Error("the input ends inside a cell")
                last = skipped + reader.line_num - self._pauses
                if last > line + 1 and self._swallows_rows(row):
                    raise csv.Error("a quoted cell runs on into the next rows")
                line = last
                if row:
                    batch.rows.append(row)
                    batch.lines.append(line)
                if self._paused or len(batch.rows) == BATCH:
                    yield batch
                    batch = Batch([], [])
        except csv.Error as error:
            yield batch
            raise line_error(line + 1, f"{error}. Is a quotation mark left open?") from error
        yield batch

    def _swallows_rows(self, row: list[str]) -> bool:
        return any("\n" in x and x.count(self._separator) >= self.width - 1 for x in row)

    def select(self, rows: list[list[str]]) -> Iterator[Sequence[str]]:
        """The rows' named cells, quickly: they may keep their blanks, or be all blank."""
        if set(map(len, rows)) == {self.width} and all(map(itemgetter(-1), rows)):
            return map(itemgetter(*self.columns), rows)
        return filter(None, map(self.cells, rows))

    def cells(self, row: list[str], ragged: bool = False) -> list[str] | None:
        """The named cells of a row, or None if it is empty. A ragged row may end early."""
        if len(row) == 1 or self._separator == " " and not self._has_header:
            row = _split_any(" ".join(row))
        cells = [cell.strip() for cell in row]
        used = max((at + 1 for at, cell in enumerate(cells) if cell), default=0)
        if not used:
            return None
        # A cell too many or too few may have shifted the others.
        found = used if self._separator == " " else max(used, min(len(cells), self.width))
        if found != self.width and not (ragged and self._may_end_after(found)):
            raise InputError(f"expected {self.width} values, and found {found}.")
        return [cells[at] if at < found else "" for at in self.columns]

    def _may_end_after(self, count: int) -> bool:
        """Whether a row of so few cells can only mean that the rest are empty."""
        if count > self.width or self._separator == " " and self.width > len(self.columns):
            return False
        return count > max(self.columns) or set(range(count)) <= set(self.columns)
