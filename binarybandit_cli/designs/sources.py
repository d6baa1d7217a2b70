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
from ..model import Prior, Problem, checked_prior
from ..policy import DEPTH, tops_of
from ..solving import solve
from ..store.design import Design, of_two_arms, open_design
from ..store.expand import expanded, memory_for_layers, no_layers
from ..store.reader import DesignFile
from ..usercode import call_on_states, load_function, name_of, require_all
from ..vector import Floats, Ints
from ..workers import Workers
from . import thompson
from .catalogue import CATALOGUE, Cost, Named, parse_design
from .chances import GIVEN, SCORED, STORED, THOMPSON, Chooser, Rows, new_rows
from .dispatch import code_of
from .indices import lookahead

DesignLike = str | PathLike | DesignFile | Callable[..., Any]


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
        return rule_chances(self.label, self.function, counts, self.problem.horizon)

    @property
    def _kind(self) -> int:
        if self.stored:
            return STORED
        if not self.named:
            return GIVEN
        return THOMPSON if self.named.name == "thompson" else SCORED

    def _chooser(self) -> Chooser:
        settings, horizon, priors = self.settings, self.problem.horizon, self.problem.priors
        name, kind = self.named.name if self.named else "optimal", self._kind
        entry = CATALOGUE[name]
        epsilon = (
            2 * (1 - self.stored.problem.randomize) if self.stored else settings.get("epsilon", 0)
        )
        memos = 0 if self.cost is Cost.CHEAP else len(set(priors))
        return Chooser(
            kind=kind,
            horizon=horizon,
            priors=(priors[0], priors[1]),
            burn_in=int(settings.get("burn-in", 0)),
            clip=float(settings.get("clip", 0)),
            epsilon=float(epsilon),
            score=code_of(name),
            settings=self.named.pair if self.named else (0.0, 0.0),
            weights=entry.weights,
            coupled=entry.coupled,
            memo=np.full((memos, horizon, horizon), np.nan),
            tables=thompson.log_tables(priors[0], priors[1], horizon)
            if kind == THOMPSON
            else np.empty((0, 0)),
            layers=no_layers(),
        )

    @contextmanager
    def solved(self, threads: int) -> Iterator["Source"]:
        """This design, with `optimal` solved into a file that lasts as long as the block."""
        if not self.named or self.named.name != "optimal":
            yield self
            return
        with temporary_design(**vars(self.problem), threads=threads) as design:
            yield replace(self, stored=of_two_arms(design, "evaluate"))


@contextmanager
def temporary_design(horizon: int, **settings: Any) -> Iterator[DesignFile]:
    """Solve into a file that lasts as long as the block."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "optimal.h5")
        solve(horizon, **settings, out=path)
        with open_design(path) as design:
            yield design


def rule_chances(
    label: str, function: Callable[..., Any], counts: list[Ints], horizon: int
) -> Floats:
    label = f"The rule {label}"
    chances = call_on_states(label, function, counts, horizon)
    require_all(
        label, (chances >= 0) & (chances <= 1), chances, counts, "a probability from 0 to 1"
    )
    return chances


def names_a_file(design: Any) -> bool:
    """Whether this stands for a design file, rather than a name, a function or an open design."""
    if isinstance(design, os.PathLike):
        if os.fspath(design) in CATALOGUE and not os.path.exists(design):
            raise InputError(
                f"There is no file {design}. For that design, write --design {design}."
            )
        return True
    if not isinstance(design, str | DesignFile) and not callable(design):
        raise InputError(f"A design is a name, a file or a function, not {design!r}.")
    if not isinstance(design, str) or design.partition(":")[0].strip().lower() in CATALOGUE:
        return False
    if ".py:" in design or design.endswith(".py"):
        return False
    return os.path.exists(design) or "/" in design or design.endswith((".h5", ".hdf5"))


def users_rule(design: Any, others: list[Any]) -> tuple[str, Callable[..., Any]] | None:
    """A user's function, and a label that tells it from the other designs."""
    if callable(design):
        alike = [x for x in others if callable(x) and name_of(x) == name_of(design)]
        return name_of(design) + f" {alike.index(design) + 1}" * (len(alike) > 1), design
    return (design, load_function(design)[1]) if ".py:" in design else None


def _stored_source(design: Design, priors: tuple[Any, Any]) -> Source:
    own = design.problem
    asked = replace(own, prior_c=priors[0] or own.prior_c, prior_d=priors[1] or own.prior_d)
    if asked != own:
        raise InputError(f"{design.path} was solved for other priors. Leave the priors out.")
    return Source(design.path, own, stored=design)


def _other_source(design: Any, others: list[Any], problem: Problem) -> Source:
    if rule := users_rule(design, others):
        return Source(rule[0], problem, function=rule[1])
    name, _ = named = parse_design(design)
    if problem.horizon > (limit := CATALOGUE[name].max_horizon):
        raise InputError(f"{name} is too costly past T = {limit}. Lower the horizon.")
    if name == "elimination":
        raise InputError("elimination depends on more than the state. Use bb simulate.")
    if name == "thompson":
        thompson.require_modest(*problem.priors)
    if name == "optimal":
        problem = replace(problem, **named.variant)
    return Source(design, problem, named)


def gather_sources(
    designs: list[Any], horizons: list[int], priors: tuple[Any, Any], stack: ExitStack
) -> list[Source]:
    """Every design at every horizon. Stored designs bring their own, and lend it to the others."""
    c, d = (
        None if x is None else checked_prior(f"arm {arm}'s prior", x)
        for arm, x in zip("CD", priors, strict=True)
    )
    priors = c, d
    opened: list[Any] = [
        stack.enter_context(open_design(x)) if names_a_file(x) else x for x in designs
    ]
    files = [x for x in opened if isinstance(x, DesignFile)]
    stored = {x: _stored_source(of_two_arms(x, "evaluate"), priors) for x in files}
    own = [source.problem for source in stored.values()]
    if len(files) == len(opened) and not set(horizons) <= {problem.horizon for problem in own}:
        raise InputError("A stored design has its own horizon. Leave out --T, or solve for it.")
    horizons = horizons or [problem.horizon for problem in own]
    if not horizons:
        raise InputError("A design that is not stored needs a horizon. Give --T.")
    lent = {(problem.prior_c, problem.prior_d) for problem in own} or {(Prior(), Prior())}
    if len(lent) > 1 and len(files) < len(opened):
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
                _other_source(design, opened, Problem(T, prior_c, prior_d))
                for T in dict.fromkeys(horizons)
            ]
        )
    ]
