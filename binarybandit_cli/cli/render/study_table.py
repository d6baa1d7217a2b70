"""A study's results.csv, which loses no row when it is written again."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...checks import listed
from ...errors import InputError
from ...evaluation.measures import NAMES, OF_THE_INTERVAL, OF_THE_TESTS, OPTIONAL
from ...runtime.files import new_file
from ...study.running import Study
from ...study.sampling import SIMULATED
from ...study.tasks import Evaluate
from .output import columns_of, printable, write_csv
from .study_cells import Row, fields_in

_PROBLEM = "horizon", "prior_c_a", "prior_c_b", "prior_d_a", "prior_d_b"
_USUAL = {"drift": 0, "cohort": 1, "delay": 0, "runs": None, "seed": None}  # without a column


def _columns(cases: list[Evaluate]) -> list[str]:
    """Only a study with a schedule or stops, tests or the interval has their own columns."""
    conduct, asked = ["cohort", "delay", *cases[0].stops], cases[0].cases
    exact = [name for name in NAMES if name not in OF_THE_TESTS + OF_THE_INTERVAL]
    added = OF_THE_TESTS * asked.tests + OF_THE_INTERVAL * bool(asked.level)
    if cases[0].sampling:
        names = [*conduct, "theta_c", "theta_d", *SIMULATED]
    elif any(x.settings["stopping"] or not x.schedule.immediate for x in cases):
        names = [*conduct, *exact, *added]
    else:
        names = [name for name in exact if name not in OPTIONAL] + added
    return [*dict.fromkeys(["design", *_PROBLEM, *names, "file"])]


def _stops_of(row: Row) -> tuple[Any, ...]:
    """Under a spending function the boundaries are results, and the level is a setting."""
    rule = row.get("alpha") if row.get("spending") else tuple(listed(row.get("efficacy")))
    others = (row.get(name) for name in ("spending", "futility", "stop_if_best"))
    return tuple(listed(row.get("looks"))), bool(row.get("one_sided")), rule, *others


def _case_of(row: Row) -> tuple[Any, ...]:
    numbers = [row[name] for name in _PROBLEM] + [row.get(*usual) for usual in _USUAL.items()]
    return printable(row["design"] or "").removeprefix("'"), *_stops_of(row), *numbers


class Table:
    def __init__(self, path: Path, cases: list[Evaluate], force: bool) -> None:
        self.path, self.force, self.columns = path, force, _columns(cases)
        self.cases = {_case_of(x.settings | x.stops | {"drift": x.cases.drift}): x for x in cases}
        self.known = {*self.columns, *_USUAL, *cases[0].stops}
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

        def rows(case: Evaluate) -> Iterator[Row]:
            stops = case.stops
            for row in case.rows() if case.path in finished else kept[case.path]:
                yield {x: stops.get(x) if row.get(x) is None else row[x] for x in self.columns}

        with new_file(self.path, force=True) as file:
            self.check()  # another study may have ended meanwhile
            for row in self._earlier():
                if (case := self._case_for(row)) and case.path not in finished:
                    kept[case.path].append(case.row(fields_in(row, self.known)))
            cases, text = self.cases.values(), TextIOWrapper(file, "utf-8", newline="")
            columns = columns_of(row for case in cases for row in islice(rows(case), 1))
            write_csv(chain.from_iterable(map(rows, cases)), columns, text)
            text.detach()
        return sum(map(len, kept.values()))

    def _earlier(self) -> Iterator[Row]:
        if not self.path.exists():
            return
        foreign = InputError(f"{self.path} exists, and is not from a study. Choose another folder.")
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            try:
                rows = csv.DictReader(file)
                if list(rows.fieldnames or [])[:3] != self.columns[:3]:
                    raise foreign
                yield from rows
            except csv.Error as error:
                raise foreign from error

    def _case_for(self, row: Row) -> Evaluate | None:
        """The case that would write this row again, with all of its cells."""
        try:
            parsed = fields_in(row, self.known)
            case = self.cases[_case_of(parsed)]
        except (KeyError, ValueError):
            return None
        asked = (parsed.get("theta_c"), parsed.get("theta_d")) in self.thetas[case.cases.drift]
        same_level = parsed.get("alpha") in (None, case.stopping.alpha)
        same_level &= parsed.get("level") in (None, case.cases.level)
        tested = case.cases.tests or parsed.get("reject_z") is None
        if parsed.get("reject_unconditional") is not None:
            tested = case.cases.has_unconditional(case.problem.horizon)
        return case if asked and same_level and tested else None
