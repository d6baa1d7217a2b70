"""Print records as a table, JSON lines or CSV."""

import csv
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TextIO

from ...runtime.machine import size_text

Record = Mapping[str, Any]


def emit(records: Sequence[Record], style: str) -> None:
    if style == "table" and len(records) == 1:
        print_table([[name, readable(name, x, 13)] for name, x in records[0].items()], left=2)
    else:
        write_records(records, style, sys.stdout)


def write_records(records: Iterable[Record], style: str, out: TextIO) -> None:
    rest = iter(records)
    first = next(rest)
    rows: Iterable[Any] = (record.values() for record in chain([first], rest))
    if style == "csv":
        rows = ([_csv_cell(x) if isinstance(x, str | tuple) else x for x in row] for row in rows)
    write_rows(list(first), rows, style, out)


def write_rows(names: Sequence[str], rows: Iterable[Any], style: str, out: TextIO) -> None:
    """Print any number of rows of numbers as they come. A table has fixed columns."""
    rest = iter(rows)
    rows = chain([next(rest)], rest)  # a refusal comes before the header
    if style == "json":
        encode = json.JSONEncoder(allow_nan=False).encode
        out.writelines(encode(dict(zip(names, row, strict=True))) + "\n" for row in rows)
    elif style == "csv":
        csv.writer(out, lineterminator="\n").writerows(chain([names], rows))
    else:
        line = " ".join(["{:>10}"] * len(names)) + "\n"
        out.write(line.format(*names))
        out.writelines(
            line.format(*[f"{x:.7g}" if isinstance(x, float) else x for x in row]) for row in rows
        )
    out.flush()


def _csv_cell(value: Any) -> Any:
    if isinstance(value, tuple):
        return " ".join("NA" if part is None else str(_csv_cell(part)) for part in value)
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
    """Print cells as they are, however wide. The first `left` columns are aligned left."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(
        box=box.SIMPLE_HEAD if header else None,
        collapse_padding=bool(title),
        show_header=bool(header),
        show_edge=False,
        pad_edge=False,
    )
    for at, name in enumerate(header or [""] * len(rows[0])):
        style = "bold" if at == 0 and not header else None
        table.add_column(name, justify="left" if at < left else "right", style=style)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    with console.capture() as capture:
        if title:
            console.print(title, style="bold")
        console.print(table)
        if title:
            console.print()
    sys.stdout.writelines(line.rstrip() + "\n" for line in capture.get().splitlines())
