"""The named designs, their parameters, and how `name:key=value,key=value` is read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from math import inf
from typing import NamedTuple

from ..checks import real, whole
from ..design import BY_LAYER, CHEAP, FOR_EVER, PHASED, SCORED, STORED, THOMPSON, Scoring, Split
from ..errors import InputError
from ..model import MAX_HORIZON, MAX_REWARD, MAX_ROUNDS
from . import rules
from .indices import MAX_DISCOUNT


class Parameter(NamedTuple):
    default: float | None  # None if it must be given
    low: float
    high: float  # if this is an int, the parameter is a whole number


@dataclass(frozen=True)
class Entry:
    """`design.Scoring` explains the fields that it shares."""

    summary: str
    score: Callable[[rules.Arm, rules.Others, rules.Trial], float] | None = None
    parameters: dict[str, Parameter] = field(default_factory=dict)
    kind: int = SCORED
    weights: bool = False
    coupled: bool = False
    counting: bool = False
    trying: bool = False
    rising: bool = False
    memory: int = CHEAP
    ending: bool = False  # it looks ahead to the horizon
    split: Split | None = None
    arms: tuple[int, ...] = ()  # the numbers of arms that it is for, if not all
    max_horizon: int = MAX_ROUNDS


LONGEST_SIMULATED = {BY_LAYER: 300, FOR_EVER: 2000}  # rounds, by how scores are remembered
LONGEST_SOLVED = {2: 5000, 3: 200}  # by arms: where `all` leaves out `optimal`, which takes minutes

COMMON = {
    "burn-in": Parameter(0, 0, MAX_ROUNDS),
    "clip": Parameter(0, 0, 0.5),
    "control": Parameter(0, 0, 0.99),
}

CATALOGUE = {
    "optimal": Entry(
        "The Bayes-optimal design, as bb solve finds it",
        parameters={
            "after": Parameter(0, 0, MAX_REWARD),
            "randomize": Parameter(1, 0.5, 1.0),
            "min-per-arm": Parameter(0, 0, MAX_HORIZON),
        },
        kind=STORED,
        weights=True,
        ending=True,
        arms=(2, 3),
    ),
    "equal": Entry("Every arm equally likely", rules.equal, split=Split.COINS),
    "alternate": Entry(
        "The arm with the fewest subjects", rules.alternate, counting=True, split=Split.EVEN
    ),
    "blocks": Entry(
        "Permuted blocks of so many subjects",
        rules.blocks,
        {"size": Parameter(4, 2, MAX_ROUNDS)},
        weights=True,
        counting=True,
        split=Split.EVEN,
    ),
    "myopic": Entry("The highest posterior mean", rules.myopic),
    "follow-the-leader": Entry(
        "The highest observed success rate", rules.follow_the_leader, trying=True
    ),
    "epsilon-greedy": Entry(
        "Any arm with probability epsilon, else the leader",
        rules.follow_the_leader,
        {"epsilon": Parameter(0.1, 0, 1.0)},
        trying=True,
    ),
    "least-failures": Entry(
        "Fewest failures, then most successes", rules.least_failures, coupled=True
    ),
    "most-successes": Entry("The most successes", rules.most_successes),
    "greatest-difference": Entry("The most successes less failures", rules.greatest_difference),
    "knowledge-gradient": Entry(
        "The best if only one more outcome could be learnt",
        rules.knowledge_gradient,
        coupled=True,
        ending=True,
    ),
    "ucb": Entry(
        "The highest upper confidence bound; give alpha or delta",
        rules.ucb,
        {"alpha": Parameter(2, 0, 1e6), "delta": Parameter(0, 1e-300, 1.0)},
        trying=True,
    ),
    "kl-ucb": Entry(
        "The highest Kullback-Leibler confidence bound", rules.kl_ucb, trying=True, rising=True
    ),
    "gittins": Entry(
        "The highest Gittins index",
        rules.gittins,
        {"discount": Parameter(0.99, 0, MAX_DISCOUNT)},
        memory=FOR_EVER,
    ),
    "whittle": Entry(
        "The highest finite-horizon Whittle index",
        rules.whittle,
        memory=BY_LAYER,
        ending=True,
        max_horizon=1000,
    ),
    "etc": Entry(
        "Explore each arm m times, then commit",
        rules.explore_then_commit,
        {"m": Parameter(None, 1, MAX_ROUNDS)},
        counting=True,
    ),
    # Below this power, probabilities too small for a double would still count.
    "thompson": Entry(
        "In proportion to P(best) to a power",
        parameters={"power": Parameter(1, 0.05, 100.0)},
        kind=THOMPSON,
        weights=True,
    ),
    "elimination": Entry("Drops arms that fall behind, in phases; simulate only", kind=PHASED),
    "play-the-winner": Entry(
        "An urn that starts with so many balls for each arm",
        rules.play_the_winner,
        {"balls": Parameter(1, 0, 1e9)},
        weights=True,
        coupled=True,
        arms=(2,),
    ),
    "biased-coin": Entry(
        "Steers the shares towards the root of the means",
        rules.biased_coin,
        {"gamma": Parameter(2, 0, 16.0)},
        weights=True,
        counting=True,
        arms=(2,),
    ),
}


def is_plain_thompson(scoring: Scoring) -> bool:
    """Whether a sample from each arm's posterior can stand in for its chances."""
    return scoring.kind == THOMPSON and scoring.settings.power == 1 and not scoring.floored


def _number(what: str, text: str, parameter: Parameter) -> float:
    try:
        value = float(text)
    except ValueError:
        raise InputError(f"{what} must be a number, not {text!r}.") from None
    if isinstance(parameter.high, int):
        return whole(
            what, int(value) if value.is_integer() else value, int(parameter.low), parameter.high
        )
    return real(what, value, parameter.low, parameter.high)


def parse_design(spec: str) -> tuple[str, dict[str, float]]:
    """The name, and every parameter. m=optimal is infinite until it is tuned."""
    name, _, rest = (part.strip() for part in spec.lower().partition(":"))
    if name not in CATALOGUE:
        near = [f"Did you mean {x}? " for x in get_close_matches(name, CATALOGUE, 1)]
        choices = f"{''.join(near)}The designs are {', '.join(CATALOGUE)}."
        raise InputError(f"There is no design or file called '{spec}'. {choices}")
    parameters, given = CATALOGUE[name].parameters | COMMON, dict[str, float]()
    for pair in filter(str.strip, rest.split(",")):
        key, _, text = (part.strip() for part in pair.partition("="))
        if key not in parameters:
            raise InputError(f"{name} has no parameter '{key}'. It takes {', '.join(parameters)}.")
        if key in given or {key, *given} >= {"alpha", "delta"}:
            raise InputError(f"'{spec}' sets {key} twice, or along with its alternative.")
        what = f"The parameter {key} of {name}"
        given[key] = (
            inf if (key, text) == ("m", "optimal") else _number(what, text, parameters[key])
        )
    settings = {}
    for key, parameter in parameters.items():
        if (value := given.get(key, parameter.default)) is None:
            raise InputError(f"{name} needs a value for {key}, as in {name}:{key}=10.")
        settings[key] = value
    if "m" in settings:  # a longer burn-in would hide the moment at which it commits
        settings["m"] = max(settings["m"], settings["burn-in"])
    return name, settings


def all_names(arms: int, horizon: int, simulated: bool) -> list[str]:
    """What `all` stands for: the designs that need no parameter, and can serve such a trial."""

    def suits(entry: Entry) -> bool:
        size = entry.parameters.get("size")
        longest = LONGEST_SIMULATED.get(entry.memory, inf) if simulated else inf
        if entry.kind == STORED:
            longest = LONGEST_SOLVED.get(arms, 0)
        return (
            arms in (entry.arms or [arms])
            and horizon <= min(entry.max_horizon, longest)
            and all(x.default is not None for x in entry.parameters.values())
            and not (size and size.default and size.default % arms)
            and (simulated or entry.kind != PHASED)
        )

    return [name for name, entry in CATALOGUE.items() if suits(entry)]
