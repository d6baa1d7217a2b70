"""A study's results.csv, which loses no row when it is written again."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...evaluation.measures import Evaluation
from ...runtime.files import new_file
from ...study.api import Evaluate, Study
from .output import printable, write_records

Row = dict[str, Any]

_CASE = "horizon", "prior_c_a", "prior_c_b", "prior_d_a", "prior_d_b", "drift"
_COLUMNS = [*dict.fromkeys(["design", *_CASE[:-1], *(x.name for x in fields(Evaluation)), "file"])]


def _number(cell: Any) -> float | None:
    return None if cell in ("", None) else float(cell)


def _numbers(row: Row) -> Row:
    return {name: _number(row.get(name)) for name in _COLUMNS[1:-1]}


def _case_of(row: Row) -> tuple[Any, ...]:
    return printable(row["design"]).removeprefix("'"), *(_number(row[name]) for name in _CASE)


class Table:
    def __init__(self, path: Path, cases: list[Evaluate], force: bool) -> None:
        self.path, self.force = path, force
        self.cases = {_case_of(case.settings | {"drift": case.cases.drift}): case for case in cases}
        by_drift = {case.cases.drift: case.cases for case in cases}
        self.thetas: dict[float, set[Any]] = {
            drift: {*x.thetas} if x.points else {(None, None)} for drift, x in by_drift.items()
        }

    def check(self) -> None:
        """Refuse a table that holds anything that this study would not write again."""
        lost = sum(self._case_for(row) is None for row in self._earlier())
        if lost and not self.force:
            raise InputError(
                f"{self.path} has results that this study would drop, in {lost:,} of its rows. "
                "Choose another folder, add them to the study, or add --force."
            )

    def write(self, study: Study) -> int:
        """Returns the number of earlier rows that stay, because their cases have now failed."""
        finished = {case.path for case in study.finished}
        kept: dict[Path, list[Row]] = defaultdict(list)

        def rows() -> Iterator[Row]:
            for case in self.cases.values():
                yield from case.rows() if case.path in finished else kept[case.path]

        with new_file(self.path, force=True) as file:
            self.check()  # another study may have ended meanwhile
            for row in self._earlier():
                if (case := self._case_for(row)) and case.path not in finished:
                    kept[case.path].append(case.row(_numbers(row)))
            write_records(rows(), "csv", text := TextIOWrapper(file, "utf-8", newline=""))
            text.detach()
        return sum(map(len, kept.values()))

    def _earlier(self) -> Iterator[Row]:
        if not self.path.exists():
            return
        foreign = InputError(f"{self.path} exists, and is not from a study. Choose another folder.")
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            try:
                rows = csv.DictReader(file)
                if list(rows.fieldnames or [])[:3] != _COLUMNS[:3]:
                    raise foreign
                yield from rows
            except csv.Error as error:
                raise foreign from error

    def _case_for(self, row: Row) -> Evaluate | None:
        """The case that would write this row again, with all of its cells."""
        try:
            case, numbers = self.cases[_case_of(row)], _numbers(row)
        except (KeyError, ValueError):
            return None
        asked = (numbers["theta_c"], numbers["theta_d"]) in self.thetas[case.cases.drift]
        noted = any(row[name] for name in row.keys() - _COLUMNS)
        tested = numbers["alpha"] is None or case.cases.tests
        return case if asked and tested and not noted else None
