"""Turn a design into what the simulator plays, for a number of arms."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..designs.catalogue import CATALOGUE, Cost, Named, parse_design
from ..designs.dispatch import code_of
from ..designs.indices import lookahead
from ..designs.sources import rule_chances, users_rule
from ..designs.thompson import log_tables, require_modest
from ..errors import InputError
from ..model import MAX_HORIZON, Action, Prior, Problem
from ..solving import solve
from ..store.design import Design, open_design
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
    actions, problem = design.lookup_many(states), design.problem
    if not isinstance(problem, Problem):
        return actions >> np.arange(3)[:, None] & 1
    chance = np.array([0, *map(problem.prob_c, Action)])[actions]
    if problem.randomize == 1:  # a guaranteed minimum counts the subjects still pending too
        owed = np.maximum(problem.min_per_arm - allocated, 0)
        tight = (owed.sum(axis=0) >= problem.horizon - allocated.sum(axis=0)) & ~owed.all(axis=0)
        chance = np.where(tight, owed[0] > 0, chance)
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


def _thompson(named: Named, horizon: int, priors: list[Prior]) -> Rule:
    power = float(named.settings["power"])
    if power == 1 and not named.settings["clip"]:
        return _rule(SAMPLED, named, settings=(power, min(map(min, priors))))
    if len(priors) > 2 or horizon > MAX_HORIZON:
        raise InputError(
            f"With a power or a clip, thompson takes two arms and up to {MAX_HORIZON:,} rounds."
        )
    require_modest(*priors)
    return _rule(
        COMPUTED, named, settings=(power, 0.0), tables=log_tables(priors[0], priors[1], horizon)
    )


def named_player(spec: str, horizon: int, means: tuple[float, ...], priors: list[Prior]) -> Player:
    best = f"={best_exploration(means, horizon)}" if "optimal" in spec.lower()[1:] else ""
    name, settings = named = parse_design(re.sub(r"(?i)(?<=\bm)\s*=\s*optimal", best, spec))
    entry, pulls = CATALOGUE[name], 0
    if entry.weights or settings["clip"]:
        _require_arms(spec, 2, means)
    if horizon > LONGEST.get(name, horizon):
        raise InputError(f"{name} is too costly to simulate past T = {LONGEST[name]}.")
    scoring = {
        "score": code_of(name),
        "settings": named.pair,
        "weights": entry.weights,
        "coupled": entry.coupled,
    }
    if name == "thompson":
        rule = _thompson(named, horizon, priors)
        pulls = horizon if rule.kind == COMPUTED else 0
    elif not entry.score:
        rule = _rule(PHASED if name == "elimination" else GIVEN, named)
    elif entry.cost is not Cost.CHEAP:
        memo = np.zeros(
            (len(set(priors)), 1 if entry.cost is Cost.ONCE else horizon, horizon, horizon)
        )
        rule = _rule(REMEMBERED, named, memo=memo, **scoring)
        pulls = max(horizon, lookahead(settings.get("discount", 0)))
    else:
        rule = _rule(RISING if entry.rising else SCORED, named, **scoring)
    return Player(spec, named, rule, pulls)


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
    two = {"prior_c": priors[0], "prior_d": priors[1]}
    arms: dict[str, Any] = two if len(priors) == 2 else {"arms": 3, "prior_arm": priors}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "optimal.h5")
        solve(horizon, **arms, **player.named.variant, out=path, threads=threads)
        with open_design(path) as design:
            yield player._replace(choose=partial(_from_file, design))
