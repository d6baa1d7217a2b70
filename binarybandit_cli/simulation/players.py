"""Turn a design into what the simulator plays, for a number of arms."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..designs.catalogue import CATALOGUE, Cost, Named, parse_design
from ..designs.dispatch import code_of
from ..designs.indices import lookahead
from ..designs.sources import rule_chances, temporary_design, users_rule
from ..designs.thompson import log_tables, require_modest
from ..errors import InputError
from ..model import MAX_HORIZON, Prior
from ..store.design import Design
from ..store.reader import DesignFile
from ..vector import Floats, Ints
from .bounds import best_exploration
from .scores import COMPUTED, GIVEN, PHASED, REMEMBERED, RISING, SAMPLED, SCORED, Rule

LONGEST = {"gittins": 2000, "whittle": 300}

# From the observed counts (run, count) and the allocated subjects (arm, run) to weights (arm, run).
Chooser = Callable[[Ints, Floats], Any]


class Player(NamedTuple):
    label: str
    named: Named | None
    rule: Rule
    pulls: int  # that its scratch must hold
    choose: Chooser | None = None


def _rule(kind: int, named: Named | None = None, **fields: Any) -> Rule:
    settings = named.settings if named else {}
    usual: dict[str, Any] = {
        "score": 0,
        "settings": (0.0, 0.0),
        "weights": kind in (GIVEN, COMPUTED),
        "coupled": False,
    }
    empty: dict[str, Any] = {"memo": np.zeros((0, 0, 0, 0)), "tables": np.zeros((0, 0))}
    burn_in, clip, epsilon = (settings.get(key, 0) for key in ("burn-in", "clip", "epsilon"))
    return Rule(
        kind,
        burn_in=int(burn_in),
        clip=float(clip),
        epsilon=float(epsilon),
        **usual | empty | fields,
    )


def _require_arms(label: str, wanted: int, means: tuple[float, ...]) -> None:
    if len(means) != wanted:
        raise InputError(f"{label} is for {wanted} arms, and {len(means)} means were given.")


def _from_file(design: DesignFile, states: Ints, allocated: Floats) -> Any:
    if not isinstance(design, Design):
        return design.lookup_many(states) >> np.arange(3)[:, None] & 1
    chance = design.chances(states, allocated.T)
    return chance, 1 - chance


def stored_player(design: DesignFile, means: tuple[float, ...]) -> Player:
    _require_arms(design.path, 2 if isinstance(design, Design) else 3, means)
    return Player(design.path, None, _rule(GIVEN), 0, partial(_from_file, design))


def _users_player(label: str, function: Any, horizon: int, means: tuple[float, ...]) -> Player:
    _require_arms(label, 2, means)

    def choose(states: Ints, allocated: Floats) -> Any:
        chance = rule_chances(label, function, list(states.T.copy()), horizon)
        return chance, 1 - chance

    return Player(label, None, _rule(GIVEN), 0, choose)


def _thompson(named: Named, horizon: int, priors: list[Prior], sampling: bool) -> Rule:
    power = float(named.settings["power"])
    if sampling and power == 1 and not named.settings["clip"]:
        return _rule(SAMPLED, named, settings=(power, min(map(min, priors))))
    if len(priors) > 2 or horizon > MAX_HORIZON:
        raise InputError(
            f"With a power or a clip, thompson takes two arms and up to {MAX_HORIZON:,} rounds."
        )
    require_modest(*priors)
    return _rule(
        COMPUTED, named, settings=(power, 0.0), tables=log_tables(priors[0], priors[1], horizon)
    )


def rule_of(
    named: Named, horizon: int, priors: list[Prior], sampling: bool = True
) -> tuple[Rule, int]:
    """A rule, and the pulls that its scratch must hold. Without `sampling`, for single states."""
    entry = CATALOGUE[named.name]
    if named.name == "thompson":
        rule = _thompson(named, horizon, priors, sampling)
        return rule, horizon if rule.kind == COMPUTED else 0
    if not entry.score:
        return _rule(PHASED if named.name == "elimination" else GIVEN, named), 0
    scoring = {
        "score": code_of(named.name),
        "settings": named.pair,
        "weights": entry.weights,
        "coupled": entry.coupled,
    }
    if entry.cost is Cost.CHEAP:
        return _rule(RISING if entry.rising and sampling else SCORED, named, **scoring), 0
    pulls = max(horizon, lookahead(named.settings.get("discount", 0)))
    if not sampling:
        return _rule(SCORED, named, **scoring), pulls
    memo = np.zeros((len(set(priors)), 1 if entry.cost is Cost.ONCE else horizon, horizon, horizon))
    return _rule(REMEMBERED, named, memo=memo, **scoring), pulls


def named_player(spec: str, horizon: int, means: tuple[float, ...], priors: list[Prior]) -> Player:
    best = re.sub(r"(?i)\bm\s*=\s*optimal", lambda _: f"m={best_exploration(means, horizon)}", spec)
    name, settings = named = parse_design(best)
    if CATALOGUE[name].weights or settings["clip"]:
        _require_arms(spec, 2, means)
    if horizon > LONGEST.get(name, horizon):
        raise InputError(f"{name} is too costly to simulate past T = {LONGEST[name]}.")
    return Player(spec, named, *rule_of(named, horizon, priors))


def player_for(
    design: Any, others: list[Any], horizon: int, means: tuple[float, ...], priors: list[Prior]
) -> Player:
    if isinstance(design, DesignFile):
        return stored_player(design, means)
    if rule := users_rule(design, others):
        return _users_player(*rule, horizon, means)
    if len(means) > 3 and design.strip().lower().startswith("optimal"):
        raise InputError(f"optimal is for 2 or 3 arms, and {len(means)} means were given.")
    return named_player(design, horizon, means, priors)


@contextmanager
def solved(player: Player, horizon: int, priors: list[Prior], threads: int) -> Iterator[Player]:
    """The player, with `optimal` solved into a file that lasts as long as the block."""
    if not player.named or player.named.name != "optimal":
        yield player
        return
    with temporary_design(
        horizon, arms=len(priors), prior_arm=priors, threads=threads, **player.named.variant
    ) as design:
        yield player._replace(choose=partial(_from_file, design))
