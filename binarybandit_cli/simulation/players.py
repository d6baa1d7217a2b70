"""Turn a design into what the simulator plays, for a number of arms."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..designs.bounds import best_exploration
from ..designs.catalogue import Cost, Named, parse_design
from ..designs.dispatch import scoring_of
from ..designs.specs import Spec, optimal_design
from ..designs.thompson import log_tables, require_modest
from ..errors import InputError
from ..model import MAX_HORIZON, Prior
from ..store.layouts import Design
from ..store.reader import DesignFile
from .scores import (
    COMPUTED,
    GIVEN,
    PHASED,
    REMEMBERED,
    RISING,
    SAMPLED,
    SAMPLED_IN_LOGS,
    SCORED,
    Rule,
)

Priors = tuple[Prior, ...]

# From the observed counts (run, count) and the allocated subjects (arm, run) to weights (arm, run).
Weigh = Callable[[Ints, Floats], Any]


@dataclass(frozen=True, eq=False)
class Player:
    horizon: int
    priors: Priors
    named: Named | None
    rule: Rule
    pulls: int = 0  # that its scratch must hold
    weigh: Weigh | None = None  # for a design that kernels cannot score

    def solved(self, threads: int | None, stack: ExitStack) -> "Player":
        """This player, with `optimal` solved."""
        if not self.named or self.named.name != "optimal":
            return self
        arms = {"arms": len(self.priors), "prior_arm": self.priors}
        design = optimal_design(self.horizon, **arms, **self.named.variant, threads=threads)
        return replace(self, weigh=partial(_by_file, stack.enter_context(design)))


def require_arms(label: str, wanted: tuple[int, ...], arms: int) -> None:
    if arms not in wanted:
        choices = " or ".join(map(str, wanted))
        raise InputError(f"{label} is for {choices} arms, and {arms} means were given.")


def _by_file(design: DesignFile, states: Ints, allocated: Floats) -> Any:
    if not isinstance(design, Design):
        return design.lookup_many(states) >> np.arange(3)[:, None] & 1
    chance = design.chances(states, allocated.T)
    return chance, 1 - chance


def _by_rule(spec: Spec, horizon: int, states: Ints, allocated: Floats) -> Any:
    chance = spec.chances(list(states.T.copy()), horizon)
    return chance, 1 - chance


def _given(named: Named | None = None) -> Rule:
    return Rule(GIVEN, scoring_of(named)._replace(weights=True))


def _thompson(named: Named, horizon: int, priors: Priors, sampling: bool) -> tuple[Rule, int]:
    scoring = scoring_of(named)
    if sampling and named.settings["power"] == 1 and not scoring.clip:
        return Rule(SAMPLED_IN_LOGS if min(map(min, priors)) < 1 else SAMPLED, scoring), 0
    if len(priors) > 2 or sampling and horizon > MAX_HORIZON:
        raise InputError(
            f"With a power or a clip, thompson takes two arms and up to {MAX_HORIZON:,} rounds."
        )
    require_modest(*priors)
    tables = log_tables(priors[0], priors[1], horizon)
    return Rule(COMPUTED, scoring._replace(weights=True), tables=tables), horizon


def rule_of(named: Named, horizon: int, priors: Priors, sampling: bool = True) -> tuple[Rule, int]:
    """A rule, and the pulls that its scratch must hold. Without `sampling`, for single states."""
    entry, scoring, pulls = named.entry, scoring_of(named), named.pulls(horizon)
    if named.name == "thompson":
        return _thompson(named, horizon, priors, sampling)
    if not entry.score:
        return Rule(PHASED, scoring) if named.name == "elimination" else _given(named), 0
    if not sampling or entry.cost is Cost.CHEAP:
        return Rule(RISING if entry.rising and sampling else SCORED, scoring), pulls
    layers = 1 if entry.cost is Cost.ONCE else horizon
    return Rule(REMEMBERED, scoring, np.zeros((len(set(priors)), layers, horizon, horizon))), pulls


def tuned(spec: Spec, horizon: int, means: tuple[float, ...]) -> Spec:
    """The design, with any `m=optimal` replaced by its number."""
    if spec.stored or spec.rule:
        return spec
    pattern = r"(?i)\bm\s*=\s*optimal"
    return Spec(re.sub(pattern, lambda _: f"m={best_exploration(means, horizon)}", spec.label))


def player_for(spec: Spec, horizon: int, priors: Priors, delay: int) -> Player:
    if spec.stored:
        return Player(horizon, priors, None, _given(), weigh=partial(_by_file, spec.stored))
    if spec.rule:
        require_arms(spec.label, (2,), len(priors))
        return Player(horizon, priors, None, _given(), weigh=partial(_by_rule, spec, horizon))
    named = parse_design(spec.label).waiting(delay)
    if named.entry.weights or named.settings["clip"]:
        require_arms(spec.label, (2,), len(priors))
    if named.name == "optimal":
        require_arms(spec.label, (2, 3), len(priors))
    if horizon > named.entry.max_rounds:
        raise InputError(
            f"{named.name} is too costly to simulate past T = {named.entry.max_rounds}."
        )
    return Player(horizon, priors, named, *rule_of(named, horizon, priors))
