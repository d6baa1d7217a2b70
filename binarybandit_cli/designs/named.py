"""The designs of the catalogue."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any, Self

from ..arrays import Floats, Ints
from ..design import BY_LAYER, FOR_EVER, STORED, Design, Scoring, Settings, Split
from ..errors import InputError, prefixed
from ..model import AnyProblem, Problem, require_arms, require_solvable
from ..runtime.progress import foretell
from ..schedule import Schedule, Stopping
from ..store.header import fingerprint
from ..store.layouts import open_design
from .bounds import best_exploration
from .catalogue import CATALOGUE, Entry, parse_design
from .commitment import floors_refused
from .dispatch import code_of
from .floors import require_room
from .indices import lookahead

_VARIANT = "after", "randomize", "min-per-arm"


@dataclass(eq=False)
class NamedDesign(Design):
    label: str
    problem: AnyProblem
    name: str
    settings: dict[str, float]  # every parameter, the entry's own first
    wait: int = 0

    @property
    def entry(self) -> Entry:
        return CATALOGUE[self.name]

    def chances(self, seen: Ints, allocated: Ints, recent: Ints | None = None) -> Floats:
        from .chances import chances_in

        return chances_in(self, seen, allocated)

    @property
    def fingerprint(self) -> str:
        values = [x for key, x in self.settings.items() if x or key != "control"]
        own = repr((self.name, *map(float, values)))
        return hashlib.sha256((fingerprint(self.problem, 64) + own).encode()).hexdigest()

    @cached_property
    def scoring(self) -> Scoring:
        entry, settings = self.entry, self.settings
        if settings.get("m") == inf:
            raise InputError(
                "m=optimal needs the true means, so it is for bb simulate --means only."
            )
        own = {
            key: float(settings[key]) for key in entry.parameters.keys() - {"epsilon", *_VARIANT}
        }
        if "m" in own:
            own["size"] = float(self.schedule.cohort)
        ahead = {BY_LAYER: self.problem.horizon, FOR_EVER: lookahead(own.get("discount", 0))}
        return Scoring(
            kind=entry.kind,
            code=code_of(entry),
            settings=Settings(**own, wait=float(self.wait)),
            weights=entry.weights,
            coupled=entry.coupled,
            counting=entry.counting,
            trying=entry.trying,
            rising=entry.rising,
            memory=entry.memory,
            lookahead=ahead.get(entry.memory, 0),
            burn_in=int(settings["burn-in"]),
            clip=float(settings["clip"]),
            control=float(settings["control"]),
            epsilon=float(settings.get("epsilon", 0)),
        )

    @property
    def ignores_outcomes(self) -> bool:
        arms = len(self.problem.priors)
        in_turn = max(self.exploration, arms * self.scoring.burn_in)
        even = (
            self.scoring.clip * arms == 1 or self.scoring.epsilon == 1 or super().ignores_outcomes
        )
        return bool(self.entry.split) or even or in_turn >= self.problem.horizon

    @property
    def only_tosses_for_ties(self) -> bool:
        by_weights = self.scoring.weights and self.scoring.kind != STORED
        mixed = self.scoring.floored or self.scoring.epsilon or self.problem.randomize < 1
        return not (by_weights or mixed)

    @property
    def split(self) -> Split | None:
        whole_blocks = self.problem.horizon % self.settings.get("size", 1) == 0
        plain = whole_blocks and not (self.scoring.burn_in or self.scoring.floored)
        return self.entry.split if plain else None

    def with_even_chances(self) -> Self:
        even = {"clip": 1 / len(self.problem.priors), "control": 0}
        if "gamma" in self.settings and not self.scoring.floored:  # it tries each arm first
            return self._with({"burn-in": max(self.scoring.burn_in, 1), **even})
        if any(self.settings.get(key) for key in ("clip", "epsilon", "power", "balls")):
            return self._with(even)
        return self._with({"control": 0.5}) if self.scoring.control else self

    @property
    def exploration(self) -> int:
        return len(self.problem.priors) * int(self.scoring.settings.m)

    def under(self, schedule: Schedule, stopping: Stopping) -> Self:
        explored = len(self.problem.priors) * self.settings.get("m", 0)
        wait = schedule.first_to_see(int(explored)) - int(explored) if 0 < explored < inf else 0
        return super().under(schedule, stopping).but(wait=wait)

    def waiting(self, subjects: int) -> Self:
        return self.but(wait=subjects) if self.exploration else self

    def tuned(self, means: tuple[float, ...]) -> Self:
        if self.settings.get("m") != inf:
            return self
        m = best_exploration(means, self.problem.horizon)
        return self._with({"m": max(m, self.settings["burn-in"])}).under(
            self.schedule, self.stopping
        )

    def _with(self, settings: dict[str, float]) -> Self:
        return self.but(settings=self.settings | settings)


@dataclass(eq=False)
class OptimalDesign(NamedDesign):
    solved: Design | None = None

    @property
    def base(self) -> Design:
        assert self.solved
        return self.solved

    @contextmanager
    def ready(self, threads: int | None) -> Iterator[Self]:
        """Solve into a file that has no name, and so lasts only while it is open."""
        from ..solver.run import run, solver_for
        from .costs import solving_seconds

        if self.solved:
            yield self
            return
        foretell(solving_seconds([self], threads))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "optimal.h5")
            run(solver_for(self.problem), path, threads)
            file = open_design(path)
        with file:
            yield self.but(solved=file)


def named_design(label: str, problem: AnyProblem, running: bool = False) -> NamedDesign:
    """A trial that may be `running` can keep two-arm etc with a clip."""
    name, settings = parse_design(label)
    entry = CATALOGUE[name]
    if entry.arms:
        require_arms(label, entry.arms, len(problem.priors))
    require_room(label, settings["clip"], settings["control"], len(problem.priors))
    kept = running and len(problem.priors) == 2
    if "m" in settings and (settings["control"] or settings["clip"] and not kept):
        raise floors_refused(label)
    if settings.get("size", 0) % len(problem.priors):
        raise InputError(f"{label}: a block's size must be a multiple of the number of arms.")
    if problem.horizon > entry.max_horizon:
        raise InputError(f"{name} is too costly past T = {entry.max_horizon}. Lower the horizon.")
    if entry.kind != STORED:
        return NamedDesign(label, problem, name, settings)
    with prefixed(label):
        require_solvable(problem.horizon, len(problem.priors))
        variant: dict[str, Any] = {key.replace("-", "_"): settings[key] for key in _VARIANT}
        if isinstance(problem, Problem):
            problem = replace(problem, **variant)
        elif any(getattr(problem, key) != value for key, value in variant.items()):
            raise InputError("Its parameters are for two arms only.")
    return OptimalDesign(label, problem, name, settings)
