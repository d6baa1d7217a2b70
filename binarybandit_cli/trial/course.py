"""How a trial went: the subjects that are analysed, and what may rest on their design."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Ints
from ..design import Design
from ..evidence.decisions import Decision
from .conduct import Audit, audit
from .form import LogFormat, Outcome
from .history import Timing
from .log import Log
from .looks import Standing, overdue, standing_in, standing_of


@dataclass(frozen=True)
class Course:
    design: Design
    form: LogFormat
    log: Log | None
    tally: Ints  # the subjects analysed, by arm and outcome
    standing: Standing | None
    conduct: Audit

    @cached_property
    def subjects(self) -> int:
        return int(self.tally.sum())

    def count(self, outcome: Outcome) -> int:
        return int(self.tally[:, outcome].sum())

    @property
    def stop(self) -> Decision:
        """CONTINUE, unless it stopped at a look."""
        early = self.subjects < self.design.problem.horizon
        return self.standing.decision if self.standing and early else Decision.CONTINUE

    @property
    def later(self) -> Ints | None:
        """The tally of the subjects after a look."""
        log, horizon = self.log, self.design.problem.horizon
        if log and self.standing and self.subjects < max(horizon, len(log)):
            return log.tally(len(log)) - self.tally
        return None

    @property
    def overrun(self) -> str | None:
        more = len(self.log or ()) - self.design.schedule.first_to_see(self.subjects)
        if more <= 0 or self.stop not in (Decision.C, Decision.D):
            return None
        return (
            f"It enrolled {more} more after this stop was due. So an outcome was late or has "
            "changed, or the stop was not obeyed."
        )

    @property
    def bar(self) -> str | None:
        """Why no result may rest on the design."""
        conduct, subjects, horizon = self.conduct, self.subjects, self.design.problem.horizon
        if conduct.line is not None:
            return conduct.doubt
        if subjects != horizon and not self.stop:
            if self.design.stopping.look:
                return "The trial has not ended."
            fault = "is unfinished" if subjects < horizon else "ran past its horizon"
            return f"The trial {fault}: it has {subjects} subjects of {horizon}."
        if pending := self.count(Outcome.PENDING):
            return (
                f"Outcomes are still pending: {pending} of {horizon}. "
                "Declare any that will never come with --missing."
            )
        return conduct.doubt

    @property
    def fields(self) -> dict[str, Any]:
        """Those of an analysis that are the same for any number of arms."""
        design, log, conduct = self.design, self.log, self.conduct
        return {
            "horizon": design.problem.horizon,
            "doubt": conduct.doubt,
            "off_schedule": conduct.off_schedule,
            "overdue": None if log is None else overdue(design, log, self.standing),
            "checked": conduct.checked,
            "deviation_line": conduct.line or None,
            "coding": None if log is None else _coding(self.form, log),
            "fingerprint": design.fingerprint,
            "one_sided": design.stopping.one_sided,
        }


def _coding(form: LogFormat, log: Log) -> str:
    rows = "" if log.has_ids else ". With no ids, each row is a subject"
    return f"{form.outcome_column}: {form.coding}{rows}"


def course_of(
    design: Design, form: LogFormat, log: Log, key: bytes | None, timing: Timing
) -> Course:
    standing = standing_of(design, log)
    analysed = standing.look if standing else len(log)
    conduct = audit(design, log, form, key, timing, analysed)
    return Course(design, form, log, log.tally(analysed), standing, conduct)


def course_in(design: Design, form: LogFormat, state: tuple[int, ...]) -> Course:
    """From the counts alone."""
    tally = np.pad(np.reshape(state, (-1, 2)), [(0, 0), (0, len(Outcome) - 2)])
    return Course(design, form, None, tally, standing_in(design, state), Audit())
