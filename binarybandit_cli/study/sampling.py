"""A study's cases by simulation, for schedules too large to be exact."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import fields
from typing import Any, NamedTuple

from ..checks import whole
from ..design import Design
from ..errors import InputError
from ..evaluation.cases import Cases
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from ..simulation.api import Simulation, games_of, played
from ..simulation.runs import MAX_RUNS, Game

SIMULATED = [
    x.name for x in fields(Simulation) if x.name not in ("means", "priors", "regret_bound", "curve")
]


class Sampling(NamedTuple):
    runs: int
    seed: int

    def games(self, design: Design, cases: Cases) -> list[Game]:
        """One for each theta, all checked."""
        if cases.drift:
            raise InputError("A simulation has no drift. Leave out either --runs or --drift.")
        if cases.unconditional or cases.level:
            raise InputError("--unconditional and --interval are exact. Leave out them or --runs.")
        if not cases.points:
            raise InputError("--runs needs true success rates. Give --theta, --null or --grid.")
        return games_of(design, None, cases.thetas, self.seed, None, cases.tests, {}, ExitStack())

    def results(
        self, design: Design, cases: Cases, workers: Workers, progress: Progress
    ) -> Iterator[dict[str, Any]]:
        for x in played(self.games(design, cases), self.runs, workers, progress):
            assert x.means
            thetas = {"theta_c": x.means[0], "theta_d": x.means[1]}
            yield thetas | {name: getattr(x, name) for name in SIMULATED}


def sampling_of(runs: int | None, seed: int | None) -> Sampling | None:
    if runs is None and seed is None:
        return None
    if runs is None or seed is None:
        raise InputError("Give --runs and --seed together, so that a rerun gives the same rows.")
    return Sampling(
        whole("The number of runs", runs, 1, MAX_RUNS), whole("The seed", seed, 0, 2**64 - 1)
    )
