"""Turn what a user calls a design (a file, a name or a function) into what kernels take."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..files import PathLike
from ..model import Prior, Problem
from ..policy import DEPTH, tops_of
from ..solving import solve
from ..store.design import Design
from ..store.expand import expanded, memory_for_layers, no_layers
from ..usercode import call_on_states, load_function, name_of, require_all
from ..vector import Floats, Ints
from ..workers import Workers
from . import thompson
from .catalogue import CATALOGUE, Cost, Named, parse_design
from .chances import GIVEN, SCORED, SCORES, STORED, THOMPSON, Chooser, Rows, new_rows
from .indices import lookahead

DesignLike = str | PathLike | Design | Callable[..., Any]


class Stage(NamedTuple):
    """How to choose in the layers from t to t + depth - 1."""

    t: int
    depth: int
    chooser: Chooser


@dataclass(frozen=True)
class Source:
    """A design for one horizon and pair of priors. It is named, a function or stored."""

    label: str
    problem: Problem
    named: Named | None = None
    function: Callable[..., Any] | None = None
    stored: Design | None = None

    @property
    def settings(self) -> dict[str, float]:
        return self.named.settings if self.named else {}

    @property
    def cost(self) -> Cost:
        return CATALOGUE[self.named.name].cost if self.named else Cost.CHEAP

    @property
    def memory(self) -> int:
        """The bytes that its stages need."""
        if self.stored:
            return memory_for_layers(self.stored)
        return 0 if self.cost is Cost.CHEAP else 16 * self.problem.horizon**2

    def new_rows(self) -> Rows:
        horizon = self.problem.horizon
        return new_rows(horizon, max(horizon, lookahead(self.settings.get("discount", 0))))

    def stages(self, workers: Workers) -> Iterator[Stage]:
        """From the first layer to the last. A stage is valid until the next is asked for."""
        chooser, tops = self._chooser(), tops_of(self.problem.horizon)[::-1]
        if self.function or self.cost is Cost.BY_LAYER:
            for t in range(self.problem.horizon):
                chooser.memo[:, : t + 1, : t + 1] = np.nan
                yield Stage(t, 1, chooser)
            return
        passes = expanded(self.stored, tops, workers) if self.stored else repeat(chooser.layers)
        for top, layers in zip(tops, passes, strict=False):
            depth = min(top + 1, DEPTH)
            yield Stage(top + 1 - depth, depth, chooser._replace(layers=layers))

    def call(self, counts: list[Ints]) -> Floats:
        """The chances of C that a user's rule gives to these states."""
        assert self.function
        label = f"The rule {self.label}"
        chances = call_on_states(label, self.function, counts, self.problem.horizon)
        require_all(
            label, (chances >= 0) & (chances <= 1), chances, counts, "a probability from 0 to 1"
        )
        return chances

    def _chooser(self) -> Chooser:
        problem, settings, name = self.problem, self.settings, self.named and self.named.name
        horizon, priors = problem.horizon, (problem.prior_c, problem.prior_d)
        entry = CATALOGUE[name or "optimal"]
        kind = (
            STORED
            if self.stored
            else GIVEN
            if self.function
            else SCORED
            if entry.score
            else THOMPSON
        )
        first, second, *_ = *map(float, settings.values()), 0.0, 0.0
        epsilon = (
            2 * (1 - self.stored.problem.randomize) if self.stored else settings.get("epsilon", 0)
        )
        memos = 0 if self.cost is Cost.CHEAP else len(set(priors))
        return Chooser(
            kind=kind,
            horizon=horizon,
            priors=priors,
            burn_in=int(settings.get("burn-in", 0)),
            clip=float(settings.get("clip", 0)),
            epsilon=float(epsilon),
            score=SCORES.index(entry.score) if entry.score else 0,
            settings=(first, second),
            weights=entry.weights,
            coupled=entry.coupled,
            memo=np.full((memos, horizon, horizon), np.nan),
            tables=thompson.log_tables(*priors, horizon) if kind == THOMPSON else np.empty((0, 0)),
            layers=no_layers(),
        )

    @contextmanager
    def solved(self, threads: int) -> Iterator["Source"]:
        """This design, with `optimal` solved into a file that lasts as long as the block."""
        if not self.named or self.named.name != "optimal":
            yield self
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "optimal.h5")
            solve(**vars(self.problem), out=path, threads=threads)
            with Design(path) as design:
                yield replace(self, stored=design)


def _is_path(design: str) -> bool:
    if design.partition(":")[0].strip().lower() in CATALOGUE or ".py:" in design:
        return False
    return os.path.exists(design) or "/" in design or design.endswith((".h5", ".hdf5"))


def _stored_source(design: Design, priors: tuple[Any, Any]) -> Source:
    own = design.problem
    asked = replace(own, prior_c=priors[0] or own.prior_c, prior_d=priors[1] or own.prior_d)
    if asked != own:
        raise InputError(f"{design.path} was solved for other priors. Leave the priors out.")
    return Source(design.path, own, stored=design)


def _other_source(design: Any, problem: Problem) -> Source:
    if callable(design):
        return Source(name_of(design), problem, function=design)
    if not isinstance(design, str):
        raise InputError(f"A design is a name, a file or a function, not {design!r}.")
    if ".py:" in design:
        label, function = load_function(design)
        return Source(label, problem, function=function)
    name, settings = named = parse_design(design)
    if problem.horizon > (limit := CATALOGUE[name].max_horizon):
        raise InputError(f"{name} is too costly past T = {limit}. Lower the horizon.")
    if name == "thompson" and max(problem.prior_c + problem.prior_d) > thompson.MAX_PRIOR:
        raise InputError(f"thompson takes prior parameters up to {thompson.MAX_PRIOR:g}.")
    if name == "optimal":
        after, minimum = int(settings["after"]), int(settings["min-per-arm"])
        problem = replace(
            problem, after=after, randomize=settings["randomize"], min_per_arm=minimum
        )
    return Source(design, problem, named)


def gather_sources(
    designs: list[DesignLike], horizons: list[int], priors: tuple[Any, Any], stack: ExitStack
) -> list[Source]:
    """Every design at every horizon. Stored designs bring their own, and lend them to the others."""
    opened: list[Any] = [
        stack.enter_context(Design(x))
        if isinstance(x, os.PathLike) or isinstance(x, str) and _is_path(x)
        else x
        for x in designs
    ]
    stored = {x: _stored_source(x, priors) for x in opened if isinstance(x, Design)}
    own = [source.problem for source in stored.values()]
    if len(stored) == len(opened) and not set(horizons) <= {problem.horizon for problem in own}:
        raise InputError("A stored design has its own horizon. Leave out --T, or solve for it.")
    horizons = horizons or [problem.horizon for problem in own]
    if not horizons:
        raise InputError("A design that is not stored needs a horizon. Give --T.")
    lent = {(problem.prior_c, problem.prior_d) for problem in own} or {(Prior(), Prior())}
    if len(lent) > 1 and len(stored) < len(opened):
        raise InputError(
            "The stored designs have different priors. Evaluate them apart from the others."
        )
    prior_c, prior_d = (given or usual for given, usual in zip(priors, min(lent), strict=True))
    return [
        source
        for design in opened
        for source in (
            [stored[design]]
            if isinstance(design, Design)
            else [
                _other_source(design, Problem(T, prior_c, prior_d)) for T in dict.fromkeys(horizons)
            ]
        )
    ]
