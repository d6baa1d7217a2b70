"""The results of a trial with more than two arms: each arm, and each against the control."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Ints
from ..evidence.best import compiled_tail
from ..evidence.beta import difference_interval, quantile
from ..evidence.greater import prob_greater
from ..evidence.lead import standings
from ..inference.rerandomize import against, rerandomized_p
from ..model import Prior
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from .course import Course

COUNTS = "successes", "failures", "pending", "missing"
DECIDING = "look", "boundary", "decision", "caveat", "overdue", *(f"later_{x}" for x in COUNTS)


@dataclass(frozen=True, kw_only=True)
class ArmResult:
    """docs/more-arms.md defines the fields. The control has no comparison."""

    arm: int  # from 1
    label: str
    control: bool
    successes: int
    failures: int
    subjects: int  # who have either outcome
    pending: int
    missing: int
    rate: float | None
    mean: float
    mean_low: float
    mean_high: float
    prob_best: float
    expected_loss: float
    prior_a: float
    prior_b: float
    difference: float | None = None
    posterior_low: float | None = None
    posterior_high: float | None = None
    prob_better: float | None = None
    z: float | None = None
    p_rerandomized: float | None = None
    reject: bool | None = None
    later_successes: int | None = None
    later_failures: int | None = None
    later_pending: int | None = None
    later_missing: int | None = None


@dataclass(frozen=True, kw_only=True)
class ManyArmAnalysis:
    arms: tuple[ArmResult, ...]
    horizon: int
    level: float
    alpha: float
    one_sided: bool
    runs: int | None
    withheld: str | None
    checked: int | None
    deviation_line: int | None
    doubt: str | None
    off_schedule: int
    coding: str | None
    fingerprint: str
    look: int | None
    boundary: float | None  # None unless the design decides
    decision: str | None
    caveat: str | None
    overdue: str | None

    @property
    def control(self) -> ArmResult:
        return next(arm for arm in self.arms if arm.control)

    def records(self) -> list[dict[str, Any]]:
        """One for each arm, with the trial's own fields repeated."""
        absent = {"arms", *DECIDING * (self.boundary is None)}
        return [
            {name: x for name, x in (vars(arm) | vars(self)).items() if name not in absent}
            for arm in self.arms
        ]


def compare(
    course: Course, asked: list[str], level: float, runs: int, workers: Workers, progress: Progress
) -> ManyArmAnalysis:
    design, form, standing, bar = course.design, course.form, course.standing, course.bar
    if asked and "rerandomized" not in asked:
        bar = bar or "It was not asked for. Add --compute rerandomized."
    p_values, decision = [], None
    if not bar:
        assert (record := course.conduct.record)
        subjects, control = course.subjects, form.control
        p_values = rerandomized_p(design, record, subjects, runs, workers, progress, control)
    if standing:
        decision = form.arm_labels[standing.arm] if standing.decision else standing.decision.word
    return ManyArmAnalysis(
        arms=_arms(course, level, p_values),
        level=level,
        alpha=design.stopping.alpha,
        runs=None if bar else runs,
        withheld=bar,
        look=standing.look if standing else None,
        boundary=design.stopping.stop_if_best,
        decision=decision,
        caveat=course.overrun,
        **course.fields,
    )


def _arms(course: Course, level: float, p_values: list[float]) -> tuple[ArmResult, ...]:
    """There is a p-value for each arm but the control, or none."""
    design, form, tally, later = course.design, course.form, course.tally, course.later
    control, known = form.control, tally[:, :2]
    posteriors = [Prior(*x) for x in (known + design.problem.priors).tolist()]
    rates = [s / (s + f) if s + f else None for s, f in known.tolist()]
    prob_best, losses = standings(np.array(posteriors))
    zs, ps = iter(against(control, known.reshape(1, -1))[0].tolist()), iter(p_values)

    def comparison(arm: int) -> dict[str, Any]:
        low, high = difference_interval(posteriors[control], posteriors[arm], level)
        rate, base, p = rates[arm], rates[control], next(ps, None)
        return {
            "difference": None if rate is None or base is None else rate - base,
            "posterior_low": low,
            "posterior_high": high,
            "prob_better": prob_greater(posteriors[arm], posteriors[control], compiled_tail),
            "z": next(zs),
            "p_rerandomized": p,
            "reject": None if p is None else p <= design.stopping.alpha,
        }

    return tuple(
        ArmResult(
            arm=arm + 1,
            label=form.arm_labels[arm],
            control=arm == control,
            **_named(tally[arm]),
            subjects=int(known[arm].sum()),
            rate=rates[arm],
            mean=posterior.a / sum(posterior),
            mean_low=quantile(posterior, (1 - level) / 2),
            mean_high=quantile(posterior, (1 + level) / 2),
            prob_best=float(prob_best[arm]),
            expected_loss=float(losses[arm]),
            prior_a=design.problem.priors[arm].a,
            prior_b=design.problem.priors[arm].b,
            **({} if arm == control else comparison(arm)),
            **({} if later is None else _named(later[arm], "later_")),
        )
        for arm, posterior in enumerate(posteriors)
    )


def _named(counts: Ints, prefix: str = "") -> dict[str, Any]:
    return {prefix + name: x for name, x in zip(COUNTS, counts.tolist(), strict=True)}
