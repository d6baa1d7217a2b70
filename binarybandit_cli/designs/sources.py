"""A two-arm design at one horizon and pair of priors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..checks import listed
from ..errors import InputError, prefixed
from ..model import Problem, checked_prior
from ..store.layouts import Design, of_two_arms
from .specs import Spec, horizons_for, optimal_design, priors_for

if TYPE_CHECKING:
    from .catalogue import Named


@dataclass(frozen=True)
class Source:
    spec: Spec
    problem: Problem
    named: "Named | None" = None
    stored: Design | None = None  # `optimal` has one too, once it is solved

    @property
    def name(self) -> str | None:
        return self.named.name if self.named else None

    @property
    def ignores_outcomes(self) -> bool:
        settings = self.named.settings if self.named else {}
        in_turn = max(settings.get("burn-in", 0), settings.get("m", 0))
        return (
            self.name in ("equal", "alternate")
            or 2 * in_turn >= self.problem.horizon
            or 0.5 in (settings.get("clip"), self.problem.randomize)
            or settings.get("epsilon") == 1
        )

    @property
    def only_tosses_for_ties(self) -> bool:
        """Whether the design leaves nothing else to chance. Of a user's rule, that is not known."""
        if self.spec.rule or self.problem.randomize < 1:
            return False
        return not self.named or not (
            self.named.entry.weights
            or any(self.named.settings.get(key) for key in ("clip", "epsilon", "power"))
        )

    @contextmanager
    def solved(self, threads: int | None) -> Iterator["Source"]:
        if self.name != "optimal":
            yield self
            return
        with optimal_design(**vars(self.problem), threads=threads) as design:
            yield replace(self, stored=of_two_arms(design))


def _named_source(spec: Spec, problem: Problem) -> Source:
    from .catalogue import parse_design
    from .thompson import require_modest

    named = parse_design(spec.label)
    if problem.horizon > (limit := named.entry.max_horizon):
        raise InputError(f"{named.name} is too costly past T = {limit}. Lower the horizon.")
    if named.name == "elimination":
        raise InputError("elimination depends on more than the state. Use bb simulate.")
    if named.name == "thompson":
        require_modest(*problem.priors)
    if named.name == "optimal":
        with prefixed(spec.label):
            problem = Problem(**vars(problem) | named.variant)
    return Source(spec, problem, named)


def sources_of(
    specs: Sequence[Spec],
    horizon: Any,
    prior_c: Any,
    prior_d: Any,
    *,
    kind: type[Problem] = Problem,
) -> list[Source]:
    """Every design at every horizon. A stored design has only its own."""
    stored = [of_two_arms(spec.stored) if spec.stored else None for spec in specs]
    given = [
        None if prior is None else checked_prior(f"arm {arm}'s prior", prior)
        for arm, prior in (("C", prior_c), ("D", prior_d))
    ]
    c, d = priors_for(specs, given)
    problems = [kind(T, c, d) for T in horizons_for(specs, listed(horizon))]
    sources = []
    for spec, design in zip(specs, stored, strict=True):
        if design:
            sources.append(Source(spec, design.problem, stored=design))
        else:
            sources += [(Source if spec.rule else _named_source)(spec, x) for x in problems]
    return sources
