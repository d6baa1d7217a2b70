"""Print records as a table, JSON lines or CSV."""

import csv
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Any, TextIO

from ...runtime.machine import size_text

Record = Mapping[str, Any]

NESTED = tuple, list, dict


def emit(records: Sequence[Record], style: str) -> None:
    if style == "table" and len(records) == 1:
        print_table([[name, readable(name, x, 13)] for name, x in records[0].items()], left=2)
    else:
        write_records(records, style, sys.stdout)


def write_records(records: Iterable[Record], style: str, out: TextIO) -> None:
    if style == "csv":
        write_csv(every := list(records), columns_of(every), out)
        return
    rest = iter(records)
    first = next(rest)
    write_rows(list(first), (record.values() for record in chain([first], rest)), style, out)


def write_csv(records: Iterable[Record], columns: Sequence[str], out: TextIO) -> None:
    """One value to a cell. Whatever a record lacks is left empty."""
    rows = (map(_csv_cells(record.items()).get, columns) for record in records)
    write_rows(columns, rows, "csv", out)


def columns_of(records: Iterable[Record]) -> list[str]:
    """In CSV, a list has as many columns as it has values in any record."""
    fields: dict[str, dict[str, Any]] = defaultdict(dict)
    for record in records:
        for name, value in record.items():
            columns = fields[name]
            if isinstance(value, NESTED):
                columns |= _csv_cells([(name, value)])
            elif value is not None:
                columns[name] = value
    return [column for name, columns in fields.items() for column in columns or [name]]


def _csv_cells(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, value in fields:
        if isinstance(value, NESTED):
            cells |= _csv_cells(_parts(name, value))
        elif isinstance(value, str):  # a spreadsheet would run these as formulas
            cells[name] = "'" * value.startswith(("=", "+", "-", "@")) + printable(value)
        elif isinstance(value, bool):  # R reads True as text
            cells[name] = str(value).upper()
        else:
            cells[name] = value
    return cells


def _parts(name: str, values: Any) -> Iterable[tuple[str, Any]]:
    """As in `pulls_1`, `prior_c_a` and `control_low`. Each arm's prior gives `prior_1_a`."""
    keys: Iterable[Any] = count(1)
    if isinstance(values, dict):
        keys, values = values, values.values()
    elif name.startswith("prior") and values:
        name, keys = ("prior", keys) if isinstance(values[0], NESTED) else (name, "ab")
    elif name == "control":
        keys = "low", "high"
    return zip((f"{name}_{key}" for key in keys), values, strict=False)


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
