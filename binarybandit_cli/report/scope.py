"""What a report is about: the rates that matter, and the departures from the plan that it tries."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from ..checks import real, whole
from ..errors import InputError, TooLargeError
from ..evaluation.cases import Pair
from ..model import CohortProblem, Prior, Requirement
from ..schedule import Schedule
from ..store.reader import DesignFile

MAX_HORIZON = 500  # with no delay
USUAL = Requirement(0.8, 0.2)
PRIOR_WEIGHT = 10  # subjects on each arm


@dataclass(frozen=True)
class Scope:
    target: float  # of the power
    difference: float
    control: Pair  # as far as it leaves room for the difference
    drift: float
    dropout: float
    late: Schedule
    runs: int
    seed: int

    @property
    def rate(self) -> float:
        """That of C, wherever one is shown."""
        return round(sum(self.control) / 2, 12)

    @property
    def thetas(self) -> tuple[Pair, Pair, Pair]:
        """Where the arms are alike, where D is better, and where C is."""
        low, high = self.rate, round(self.rate + self.difference, 12)
        return (low, low), (low, high), (high, low)

    def starts(self, drift: float) -> list[float]:
        """Common rates to drift from: five across all that have room, and one around `rate`."""
        low, high = max(-drift, 0), min(1 - drift, 1)
        rates = np.append(np.linspace(low, high, 5), np.clip(self.rate - drift / 2, low, high))
        return sorted(set(rates.round(12).tolist()))

    @property
    def beliefs(self) -> dict[str, tuple[Prior, ...]]:
        """Other priors for the two arms, by name."""
        return {
            name: tuple(Prior(1 + PRIOR_WEIGHT * x, 1 + PRIOR_WEIGHT * (1 - x)) for x in theta)
            for name, theta in zip(("Sceptical", "Hopeful"), self.thetas, strict=False)
        }


def require_reportable(file: DesignFile) -> None:
    """A forward pass takes time in proportion to T⁴, and to the histories of the unseen cohorts."""
    if len(file.problem.priors) > 2:
        raise InputError(f"{file.path} has three arms, and a report is for two only.")
    horizon, schedule = file.problem.horizon, file.schedule
    if horizon == 1:
        raise InputError(f"{file.path} has one subject, and a report needs at least two.")
    histories = max(x.histories for x in schedule.cohorts(horizon))
    if horizon > (limit := int(MAX_HORIZON / histories**0.25)):
        raise TooLargeError(
            f"{file.path} has {horizon:,} subjects, and a report takes up to {limit}"
            f"{f' with {schedule}' * (histories > 1)}. Use bb evaluate or bb simulate."
        )


def requirement_in(file: DesignFile) -> Requirement | None:
    return file.problem.requirement if isinstance(file.problem, CohortProblem) else None


def requirement_for(file: DesignFile, *given: Any) -> Requirement:
    """The file's own, or else the fields that are given, with the usual ones for the rest."""
    changes = {name: x for name, x in zip(vars(USUAL), given, strict=True) if x is not None}
    if (own := requirement_in(file)) and changes:
        raise InputError(
            f"{file.path} has its own --power, --difference and --control. Leave them out."
        )
    return own or replace(USUAL, **changes)


def scope_of(
    file: DesignFile, wanted: Requirement, drift: float, dropout: float, runs: int, seed: int
) -> Scope:
    low, high = (round(x, 12) for x in wanted.rates)
    cohort, delay = file.schedule.cohort, file.schedule.delay
    return Scope(
        wanted.required_power,
        wanted.difference,
        (low, high),
        drift=real("--drift", drift, 0.01, 0.5),
        dropout=real("--dropout", dropout, 0, 0.9),
        late=Schedule(cohort, delay + cohort * ceil(file.problem.horizon / 10 / cohort)),
        runs=whole("The number of runs", runs, 100, 10**5),
        seed=whole("The seed", seed, 0, 2**64 - 1),
    )
