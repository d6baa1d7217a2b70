"""Read a row of a study's results.csv back into the fields that it was written from."""

from collections.abc import Collection
from dataclasses import fields
from typing import Any

from ...checks import listed
from ...evaluation.measures import Evaluation
from ...simulation.api import Simulation

Row = dict[str, Any]

_LISTS = {
    x.name for kind in (Evaluation, Simulation) for x in fields(kind) if "tuple" in str(x.type)
}
_TEXTS = "design", "spending", "file"
_WORDS = {"True": True, "False": False, "TRUE": True, "FALSE": False, "NA": None, "": None}


def _value(cell: str) -> Any:
    return _WORDS[cell] if cell in _WORDS else int(cell) if cell.isdigit() else float(cell)


def _stops(words: str) -> Row:
    """From the one column that older tables have, as in `look=40,80 one-sided`."""
    cells = {}
    for word in words.split():
        name, _, value = word.partition("=")
        name = "looks" if name == "look" else name.replace("-", "_")
        cells[name] = value.replace(",", " ").replace("inf", "NA") or "True"
    return cells


def fields_in(cells: Row, known: Collection[str]) -> Row:
    """A ValueError if any cell holds what no study wrote. A list may also fill a single cell."""
    row: Row = {}
    for column, cell in (cells | _stops(cells.get("stopping") or "")).items():
        stem, _, number = str(column).rpartition("_")
        if stem in _LISTS and stem in known and number.isdigit():
            row[stem] = (*listed(row.get(stem)), _value(cell or ""))
        elif column not in known:
            if cell and column != "stopping":
                raise ValueError(column)
        elif column in _LISTS:
            row[column] = tuple(map(_value, (cell or "").split()))
        else:
            row[column] = cell or None if column in _TEXTS else _value(cell or "")
    return row
