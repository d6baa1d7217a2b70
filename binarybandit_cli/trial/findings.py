"""The results that rest on the design: which are wanted, which are valid, and their values."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ..design import Design
from ..errors import BanditError
from ..evidence.decisions import Decision
from ..forward.law import can_reach
from ..inference.estimate import adjusted_difference
from ..inference.exact import UNREACHABLE, exact_test
from ..inference.interval import exact_interval
from ..inference.repeats import Record
from ..inference.rerandomize import rerandomized_p
from ..inference.score import score_interval
from ..inference.space import Space
from ..inference.unconditional import unconditional_p
from ..model import State
from ..runtime.progress import Progress, shares_of
from ..runtime.workers import Workers

RESULTS = "exact", "unconditional", "rerandomized", "interval", "estimate"
QUICK, QUICK_STATES = 500, 1e7  # up to these subjects or states, all is computed unasked

Fields = dict[str, Any]


class Withheld(BanditError):
    """A result cannot be given."""


class Ended(NamedTuple):
    """A trial, as it stands at the analysis."""

    state: State
    subjects: int  # analysed, with those whose outcomes are missing
    decision: Decision  # CONTINUE, unless it stopped at a look
    record: Record | None
    bar: str | None  # why nothing may rest on the design
    lawless: str | None  # why the counts may not have the design's law


@dataclass
class Findings:
    design: Design
    trial: Ended
    level: float
    runs: int
    workers: Workers

    @property
    def planned(self) -> str:
        if self.trial.lawless and self.trial.record and not self.trial.bar:
            return "rerandomized"
        return "unconditional" if self.design.stopping.decides else "exact"

    def fields(self, asked: Collection[str], progress: Progress) -> tuple[Fields, dict[str, str]]:
        """The values, and the reason for each result that has none."""
        fields, reasons = Fields(), dict[str, str]()
        wanted = [name for name in RESULTS if name in asked or not asked and self._usual(name)]
        stages = dict(zip(wanted, shares_of(progress, [1] * len(wanted)), strict=True))
        for name in RESULTS:
            compute: Callable[[Progress], Fields] = getattr(self, f"_{name}")
            try:
                if reason := self._barred(name):
                    raise Withheld(reason)
                if name not in wanted:
                    raise Withheld(f"It was not asked for. Add --compute {name}.")
                fields |= compute(stages[name])
            except BanditError as error:
                reasons[name] = str(error).strip()
        if "interval" in reasons and self._may_approximate(asked):
            low, high = score_interval(self.trial.state, self.level)
            fields |= {"low": low, "high": high, "interval": "score"}
            del reasons["interval"]
        return fields, reasons

    def _usual(self, name: str) -> bool:
        if self.trial.subjects <= QUICK or name in (self.planned, "exact"):
            return True
        if not self._space.blind or name == "rerandomized":
            return False
        return name == "estimate" or self._space.states <= QUICK_STATES

    def _barred(self, name: str) -> str | None:
        trial = self.trial
        if name == "exact" and self.design.stopping.look:
            return "The exact test does not allow for looks."
        if name == "rerandomized":
            return trial.bar or (None if trial.record else "It needs the trial's log.")
        if name == "estimate" and not (any(trial.state[:2]) and any(trial.state[2:])):
            return trial.bar or "An arm has no outcomes."
        return trial.bar or trial.lawless

    def _may_approximate(self, asked: Collection[str]) -> bool:
        allowed = self._space.blind and not self._barred("interval")
        large = self.trial.subjects > QUICK and not self._barred("estimate")
        return allowed and large and (not asked or "interval" in asked)

    @cached_property
    def _space(self) -> Space:
        (sC, fC, sD, fD), lost = self.trial.state, sum(self.trial.state) < self.trial.subjects
        return Space(self.design, self.workers, sizes=(sC + fC, sD + fD) if lost else None)

    def _checked_space(self, progress: Progress) -> Space:
        space, state = self._space, self.trial.state
        space.progress = progress
        if self.trial.record or space.reaches(state):
            return space
        if self.design.stopping.look or not can_reach(self.design, state, self.workers):
            self._refuse_all()
        return space

    def _refuse_all(self) -> None:
        self.trial = self.trial._replace(bar=UNREACHABLE)
        raise Withheld(UNREACHABLE)

    def _exact(self, progress: Progress) -> Fields:
        p, is_bound, withheld = exact_test(self.design, self.trial.state, self.workers, progress)
        if withheld == UNREACHABLE:
            self._refuse_all()
        if withheld:
            raise Withheld(withheld)
        return {"p_exact": p, "p_exact_is_bound": is_bound}

    def _unconditional(self, progress: Progress) -> Fields:
        space, trial = self._checked_space(progress), self.trial
        return {"p_unconditional": unconditional_p(space, trial.state, trial.decision)}

    def _rerandomized(self, progress: Progress) -> Fields:
        assert (record := self.trial.record)
        subjects, runs = self.trial.subjects, self.runs
        (p,) = rerandomized_p(self.design, record, subjects, runs, self.workers, progress)
        return {"p_rerandomized": p, "runs": runs}

    def _interval(self, progress: Progress) -> Fields:
        space, trial = self._checked_space(progress), self.trial
        low, high = exact_interval(space, trial.state, trial.decision, self.level)
        return {"low": low, "high": high, "interval": "exact"}

    def _estimate(self, progress: Progress) -> Fields:
        if self.trial.subjects <= QUICK:
            self._checked_space(progress)
        estimate = adjusted_difference(self.design, self.trial.state, self.workers, progress)
        return {"estimate": estimate}
