"""Read users' delimited text as it arrives: find its header and separator, and gather its rows."""

import codecs
import csv
import io
import os
import re
import select
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ..errors import InputError

SEPARATORS = ";\t|, "  # a later one may stand inside a cell
MAX_LINE = 2**20  # characters
MAX_TITLE = 100  # lines
CHUNK = 2**12  # rows

NOT_UTF8 = "is not UTF-8 text. Save the file in that encoding, as 'CSV UTF-8'."
undecoded = re.compile("[\udc80-\udcff\ufffd]").search


class Chunk(NamedTuple):
    rows: list[list[str]]
    lines: list[int]  # the number of each row's last line


class Line(NamedTuple):
    number: int
    text: str


def line_error(line: int, cause: object) -> InputError:
    text = str(cause)
    return InputError(f"Line {line}: {text[:1].lower()}{text[1:]}")


def _reader(lines: Iterable[str], separator: str) -> "csv._reader":  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split(line: str, separator: str) -> list[str]:
    """A line's cells, up to the last that is not empty."""
    text = " ".join(line.split()) if separator == " " else line.replace("\n", " ")
    cells = [cell.strip() for cell in next(_reader([text], separator), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


class Table:
    """Named columns from a file descriptor. The header settles the separator for every row."""

    def __init__(self, descriptor: int, names: Sequence[str]) -> None:
        self.names, self.header, self.separator = list(names), list[str](), ","
        self.columns, self.width = list(range(len(names))), len(names)
        self.titles: list[Line] = []  # the lines above the header
        self._count = 0  # of the lines read so far, with the pauses
        self._pauses, self._paused, self._ended = 0, False, False
        self._lines = chain.from_iterable(self._arrivals(descriptor))

    def _arrivals(self, descriptor: int) -> Iterator[list[str]]:
        """Whole lines, and an empty string whenever the next line may be slow to come."""
        utf8 = codecs.getincrementaldecoder("utf-8-sig")(errors="surrogateescape")
        decoder, rest = io.IncrementalNewlineDecoder(utf8, translate=True), ""
        while data := os.read(descriptor, 2**20):
            if b"\0" in data:
                raise InputError(f"The input {NOT_UTF8}")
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

    def seek_header(self) -> Iterator[Line]:
        """Read up to a line that names every column. Yields each line above it."""
        for text in self._lines:
            self._count += 1
            if not text.strip(" \n"):
                continue
            line = Line(self._count - self._pauses, text)
            if not self._absent_from(line):
                self.separator, self.header = self._as_header(line)
                self.columns, self.width = list(map(self.column_of, self.names)), len(self.header)
                return
            self.titles.append(line)
            yield line
            if len(self.titles) > MAX_TITLE:
                return

    def _as_header(self, line: Line) -> tuple[str, list[str]]:
        """The separator under which a line names the most columns, and its cells then."""
        wanted = set(map(name_key, self.names))
        try:
            splits = {x: list(map(name_key, split(line.text, x))) for x in SEPARATORS}
        except csv.Error as error:
            raise line_error(line.number, f"{error}.") from error
        return max(splits.items(), key=lambda pair: len(wanted.intersection(pair[1])))

    def _absent_from(self, line: Line) -> list[str]:
        _, cells = self._as_header(line)
        return [name for name in self.names if name_key(name) not in cells]

    def column_of(self, name: str) -> int:
        if self.header.count(name_key(name)) > 1:
            raise InputError(f"The header has two columns called {name}.")
        return self.header.index(name_key(name))

    def no_header(self, otherwise: str, remedy: str = "") -> InputError:
        """Why none of the lines read is a header. It quotes none: one may be a secret key."""
        line = min(
            self.titles,
            key=lambda x: (len(self._absent_from(x)), not set(x.text) & set(SEPARATORS[:-1])),
        )
        absent, fault = self._absent_from(line), f"expected {otherwise}."
        if len(absent) < len(self.names):
            fault = f"the header has no column called {' or '.join(absent)}."
        if undecoded(line.text) and not "".join(absent).isascii():
            fault, remedy = f"the header {NOT_UTF8}", ""
        return line_error(line.number, f"{fault} {remedy}".strip())

    def chunks(self, is_row: Callable[[list[str]], bool]) -> Iterator[Chunk]:
        """The rows below the header, or all if there is none. A short chunk means a pause.

        `is_row` knows a row by its named cells, so that no quotation mark can hide one.
        """
        early = [] if self.header else self.titles
        rows = [next(_reader([text], self.separator)) for _, text in early]
        chunk = Chunk(rows, [number for number, _ in early])
        line = self._count - self._pauses
        lines: Iterable[str] = self._lines
        if self.header and self.separator == " ":
            lines = (text.expandtabs(1) for text in lines)
        try:
            for row in (reader := _reader(lines, self.separator)):
                if self._ended:
                    raise csv.Error("the input ends inside a cell")
                last = self._count + reader.line_num - self._pauses
                if last > line + 1 and any(map(is_row, self._inner_rows(row))):
                    raise csv.Error("a quoted cell runs on into the next rows")
                line = last
                if row:
                    chunk.rows.append(row)
                    chunk.lines.append(line)
                if self._paused or len(chunk.rows) >= CHUNK:
                    yield chunk
                    chunk = Chunk([], [])
        except csv.Error as error:
            yield chunk
            raise line_error(line + 1, f"{error}. Is a quotation mark left open?") from error
        yield chunk

    def _inner_rows(self, row: list[str]) -> Iterator[list[str]]:
        """Each line of a cell of several lines, as it would read with no quotation marks."""
        for at in (at for at, cell in enumerate(row) if "\n" in cell):
            lines = self.separator.join(row[: at + 1]).split("\n")
            first = int(at > min(self.columns))  # if so, the first line is this row itself
            yield from (self.pick(split(x, self.separator)) for x in lines[first:])

    def pick(self, cells: Sequence[str]) -> list[str]:
        """The named cells. Those past the row's end are empty."""
        return [cells[at].strip() if at < len(cells) else "" for at in self.columns]

    def cells(self, row: list[str], ragged: bool = False) -> list[str] | None:
        """The named cells of a row, or None if it is empty. A ragged row may end early."""
        used = len(row)
        while used and not row[used - 1].strip():
            used -= 1
        if not used:
            return None
        # A cell too many or too few may have shifted the others.
        found = used if self.separator == " " else max(used, min(len(row), self.width))
        if found != self.width and not (ragged and self._may_end_after(found)):
            raise InputError(f"expected {self.width} values, and found {found}.")
        return self.pick(row)

    def _may_end_after(self, count: int) -> bool:
        """Whether a row of so few cells can only mean that the rest are empty."""
        if count > self.width or self.separator == " " and self.width > len(self.columns):
            return False
        return count > max(self.columns) or set(range(count)) <= set(self.columns)


def with_numbers(places: dict[str, int]) -> dict[str, int]:
    """Places by name, and also by their numbers from 1, unless a number could mean two."""
    numbers = {str(at + 1): at for at in places.values()}
    return places if any(map(str.isdigit, places)) else places | numbers


def name_key(name: str) -> str:
    return name.strip().casefold()
