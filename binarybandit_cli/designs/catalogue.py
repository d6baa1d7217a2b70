"""The named designs, their parameters, and how `name:key=value,key=value` is read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import Enum, auto
from typing import Any, NamedTuple

from ..checks import real, whole
from ..errors import InputError
from ..model import MAX_HORIZON, MAX_REWARD, MAX_ROUNDS
from . import rules
from .indices import MAX_DISCOUNT, lookahead


class Parameter(NamedTuple):
    default: float | None  # None if it must be given
    low: float
    high: float  # if this is an int, the parameter is a whole number


class Cost(Enum):
    """How long a rule's scores are worth remembering."""

    CHEAP = auto()
    BY_LAYER = auto()  # dear, and they depend on t
    ONCE = auto()  # dear, but they do not


@dataclass(frozen=True)
class Entry:
    summary: str
    score: Callable[[rules.Arm, rules.Others, rules.Trial], float] | None = None
    parameters: dict[str, Parameter] = field(default_factory=dict)
    weights: bool = False  # pull in proportion to the scores, rather than the largest
    coupled: bool = False  # the score reads `others`
    rising: bool = False  # the score is dear, and only rises with t: simulation can skip most
    cost: Cost = Cost.CHEAP
    max_horizon: int = MAX_ROUNDS
    max_rounds: int = MAX_ROUNDS  # when it is simulated


COMMON = {"burn-in": Parameter(0, 0, MAX_ROUNDS), "clip": Parameter(0, 0, 0.5)}

CATALOGUE = {
    "optimal": Entry(
        "The Bayes-optimal design, as bb solve finds it",
        parameters={
            "after": Parameter(0, 0, MAX_REWARD),
            "randomize": Parameter(1, 0.5, 1.0),
            "min-per-arm": Parameter(0, 0, MAX_HORIZON),
        },
    ),
    "equal": Entry("Every arm equally likely", rules.equal),
    "alternate": Entry("The arm with the fewest subjects", rules.alternate),
    "myopic": Entry("The highest posterior mean", rules.myopic),
    "follow-the-leader": Entry("The highest observed success rate", rules.follow_the_leader),
    "epsilon-greedy": Entry(
        "Any arm with probability epsilon, else the leader",
        rules.follow_the_leader,
        {"epsilon": Parameter(0.1, 0, 1.0)},
    ),
    "least-failures": Entry(
        "Fewest failures, then most successes", rules.least_failures, coupled=True
    ),
    "most-successes": Entry("The most successes", rules.most_successes),
    "greatest-difference": Entry("The most successes less failures", rules.greatest_difference),
    "knowledge-gradient": Entry(
        "The best if only one more outcome could be learnt", rules.knowledge_gradient, coupled=True
    ),
    "ucb": Entry(
        "The highest upper confidence bound; give alpha or delta",
        rules.ucb,
        {"alpha": Parameter(2, 0, 1e6), "delta": Parameter(0, 1e-300, 1.0)},
    ),
    "kl-ucb": Entry("The highest Kullback-Leibler confidence bound", rules.kl_ucb, rising=True),
    "gittins": Entry(
        "The highest Gittins index",
        rules.gittins,
        {"discount": Parameter(0.99, 0, MAX_DISCOUNT)},
        cost=Cost.ONCE,
        max_rounds=2000,
    ),
    "whittle": Entry(
        "The highest finite-horizon Whittle index",
        rules.whittle,
        cost=Cost.BY_LAYER,
        max_horizon=1000,
        max_rounds=300,
    ),
    "etc": Entry(
        "Explore each arm m times, then commit",
        rules.explore_then_commit,
        {"m": Parameter(None, 1, MAX_ROUNDS)},
    ),
    # Below this power, probabilities too small for a double would still count.
    "thompson": Entry(
        "In proportion to P(best) to a power", parameters={"power": Parameter(1, 0.05, 100.0)}
    ),
    "elimination": Entry("Drops arms that fall behind, in phases; simulate only"),
    "play-the-winner": Entry(
        "An urn that starts with so many balls for each arm",
        rules.play_the_winner,
        {"balls": Parameter(1, 0, 1e9)},
        weights=True,
        coupled=True,
    ),
    "biased-coin": Entry(
        "Steers the shares towards the root of the means",
        rules.biased_coin,
        {"gamma": Parameter(2, 0, 16.0)},
        weights=True,
    ),
}


class Named(NamedTuple):
    name: str
    settings: dict[str, float]  # every parameter, the entry's own first
    wait: int = 0  # the subjects that `etc` takes in turn after its exploration

    @property
    def entry(self) -> Entry:
        return CATALOGUE[self.name]

    def pulls(self, horizon: int) -> int:
        """How far ahead its scores may look."""
        if self.entry.cost is Cost.ONCE:
            return lookahead(self.settings["discount"])
        return 0 if self.entry.cost is Cost.CHEAP else horizon

    def waiting(self, subjects: int) -> "Named":
        return self._replace(wait=subjects)

    def evened(self) -> "Named":
        """A design that can make the same choices, with no chance so small that it rounds to 0."""
        settings = dict(self.settings)
        if self.name == "biased-coin" and not settings["clip"]:
            settings |= {"burn-in": max(settings["burn-in"], 1), "clip": 0.5}
        if any(settings.get(key) for key in ("clip", "epsilon", "power", "balls")):
            settings["clip"] = 0.5
        return Named(self.name, settings)

    @property
    def variant(self) -> dict[str, Any]:
        """Those of `optimal`, as `solve` takes them."""
        return {
            key.replace("-", "_"): self.settings[key] for key in CATALOGUE["optimal"].parameters
        }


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


def parse_design(spec: str) -> Named:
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
        given[key] = _number(f"The parameter {key} of {name}", text, parameters[key])
    settings = {}
    for key, parameter in parameters.items():
        if (value := given.get(key, parameter.default)) is None:
            raise InputError(f"{name} needs a value for {key}, as in {name}:{key}=10.")
        settings[key] = value
    if name == "etc":  # a longer burn-in would hide the moment at which it commits
        settings["m"] = max(settings["m"], settings["burn-in"])
    return Named(name, settings)
