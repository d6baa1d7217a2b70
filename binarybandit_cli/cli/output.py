"""Print records as a table, JSON lines or CSV."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TextIO

from ..machine import size_text

Record = Mapping[str, Any]


def emit(records: Sequence[Record], style: str) -> None:
    if style == "table" and len(records) == 1:
        print_table([[name, readable(name, x, 13)] for name, x in records[0].items()], left=2)
    else:
        stream(records, style)


def stream(records: Iterable[Any], style: str) -> None:
    """Print any number of records or named tuples as they come. A table has fixed columns."""
    write_lines((x if isinstance(x, Mapping) else x._asdict() for x in records), style, sys.stdout)


def write_lines(records: Iterator[Record], style: str, out: TextIO) -> None:
    first = next(records)
    records = chain([first], records)
    if style == "json":
        out.writelines(json.dumps(record, allow_nan=False) + "\n" for record in records)
    elif style == "csv":
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(first)
        writer.writerows(map(_csv_cell, record.values()) for record in records)
    else:
        rows = chain(
            [list(first)], ([readable(*x, 7) for x in record.items()] for record in records)
        )
        out.writelines(" ".join(f"{cell:>10}" for cell in row) + "\n" for row in rows)
    out.flush()


def _csv_cell(value: Any) -> Any:
    if isinstance(value, tuple):
        return " ".join(str(_csv_cell(part)) for part in value)
    if isinstance(value, str):  # a spreadsheet would run these as formulas
        return "'" * value.startswith(("=", "+", "-", "@")) + printable(value)
    return value


def printable(text: str) -> str:
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)


def readable(name: str, value: Any, digits: int = 6) -> str:
    """A field's value, for a person."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return " ".join(readable(name, part, digits) for part in value)
    if name.endswith("bytes"):
        return size_text(value)
    if name.endswith("seconds"):
        return f"{value:.{3 if value < 0.1 else 2}f}"
    return f"{value:.{digits}g}" if isinstance(value, float) else printable(str(value))


def print_table(
    rows: Sequence[Sequence[str]], header: Sequence[str] = (), left: int = 1, title: str = ""
) -> None:
    """Print cells as they are, never cut short. The first `left` columns are aligned left."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    lines = box.SIMPLE_HEAD if header else None
    table = Table(
        box=lines,
        collapse_padding=bool(title),
        show_header=bool(header),
        show_edge=False,
        pad_edge=False,
    )
    for at, name in enumerate(header or [""] * len(rows[0])):
        style = "bold" if at == 0 and not header else None
        table.add_column(
            name, justify="left" if at < left else "right", overflow="fold", style=style
        )
    for row in rows:
        table.add_row(*row)
    width = None if sys.stdout.isatty() else 80 if title else 1000
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as capture:
        if title:
            console.print(title, style="bold")
        console.print(table)
        if title:
            console.print()
    sys.stdout.writelines(line.rstrip() + "\n" for line in capture.get().splitlines())
