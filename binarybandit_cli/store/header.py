"""The root attributes of a design file: the whole problem, and its answer.

Text is stored as fixed-length bytes, because HDF5 keeps no checksum of variable-length strings.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf, isclose, isfinite, isnan, nan
from typing import Any, NamedTuple

import numpy as np

from ..checks import real, whole
from ..errors import InputError
from ..model import (
    Action,
    AnyProblem,
    CohortProblem,
    Finale,
    ManyArmProblem,
    Problem,
    Requirement,
    Solution,
)
from ..schedule import Schedule, Stopping

FORMAT = "binarybandit-design"
ACHIEVED = "power", "type_one_error", "bound"  # by a design with a required power


class Layout(NamedTuple):
    """A way to arrange a design's actions in a file. docs/format.md specifies each."""

    name: str
    version: int  # of the format that brought it
    holds: Callable[[AnyProblem], bool]


class Disagreement(ValueError):
    """A file contradicts itself."""


def require(sound: object, fault: str) -> None:
    if not sound:
        raise Disagreement(fault)


def text(value: str) -> np.bytes_:
    return np.bytes_(value.encode(errors="backslashreplace"))


def text_of(value: Any) -> str:
    """An attribute as text, whichever kind of string HDF5 holds."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def settings_of(problem: AnyProblem) -> dict[str, Any]:
    """Its fields, with a schedule's and its stops' among them. Found boundaries are no setting."""
    settings = dict(vars(problem))
    if isinstance(problem, CohortProblem):
        settings |= vars(settings.pop("schedule")) | vars(settings.pop("stopping"))
        if requirement := settings.pop("requirement"):
            settings |= vars(requirement)
        if problem.stopping.spending:
            settings["efficacy"] = ()
    return settings


def problem_attributes(problem: AnyProblem, precision: int) -> dict[str, Any]:
    numbers = {
        name: text(x) if isinstance(x, str) else int(x) if isinstance(x, bool) else x
        for name, x in settings_of(problem).items()
        if name != "finale" and x not in (None, ())
    }
    digest = {"finale_digest": text(problem.finale.digest)} if problem.finale else {}
    return {**numbers, **digest, "precision": precision}


def fingerprint(problem: AnyProblem, precision: int) -> str:
    """A digest of all that determines a design. The finale counts by its values alone."""
    return digest_of(problem_attributes(problem, precision))


def digest_of(attributes: Mapping[str, Any]) -> str:
    digest = hashlib.sha256()
    for name, value in sorted(attributes.items()):
        digest.update(name.encode())
        digest.update(value if isinstance(value, bytes) else np.array(value, "<f8").tobytes())
    return digest.hexdigest()


def flags_of(problem: AnyProblem, precision: int) -> str:
    """The flags of `bb solve` that ask for a design."""

    def numbers(values: Any) -> str:
        return " ".join(repr(x).removesuffix(".0") for x in np.ravel(values).tolist())

    flags = [f"--T {problem.horizon}"]
    if isinstance(problem, ManyArmProblem):
        flags += ["--arms 3", *(f"--prior-arm {numbers(x)}" for x in problem.priors)]
        return " ".join(flags)
    usual = settings_of(CohortProblem(problem.horizon)) | {"precision": 64}
    for name, value in (settings_of(problem) | {"precision": precision}).items():
        flag = f"--{name.removeprefix('required_').replace('_', '-')}"
        if value == usual.get(name):
            continue
        if isinstance(value, bool):
            flags.append(flag)
        elif isinstance(value, Finale | str):
            flags.append(f"{flag} {getattr(value, 'name', value)}")
        else:
            repeated: Any = value if name in ("look", "efficacy") else [value]
            flags += [f"{flag} {numbers(x)}" for x in repeated]
    return " ".join(flags)


def _problem(root: Mapping[str, Any]) -> AnyProblem:
    if "priors" in root:
        require(np.shape(root["priors"]) == (3, 2), "it does not have three priors")
        return ManyArmProblem(root["horizon"], root["priors"])
    finale = None
    if "finale" in root or "finale_digest" in root:
        finale = Finale(text_of(root["finale"]), digest=text_of(root["finale_digest"]))
    names = "horizon", "prior_c", "prior_d", "after", "randomize", "min_per_arm"
    fields = {name: root[name] for name in names}
    if "cohort" not in root:
        return Problem(finale=finale, **fields)
    stops = {name: root[name] for name in vars(Stopping()) if name in root}
    if "spending" in stops:
        stops |= {"spending": text_of(stops["spending"]), "efficacy": ()}
    schedule = Schedule(root["cohort"], root["delay"])
    if "required_power" in root:
        fields["requirement"] = Requirement(*(root[x] for x in Requirement.__annotations__))
    return CohortProblem(finale=finale, schedule=schedule, stopping=Stopping(**stops), **fields)


def _plan_attributes(solution: Solution) -> dict[str, Any]:
    efficacy = tuple(inf if z is None else z for z in solution.efficacy or ())
    answer = {"plan": solution.plan, "other_plan": solution.other_plan, "efficacy": efficacy}
    answer |= {name: getattr(solution, name) for name in ACHIEVED}
    return {name: x for name, x in answer.items() if x is not None and np.size(x)}


def _plan_fields(root: Mapping[str, Any], problem: AnyProblem) -> dict[str, Any]:
    if not isinstance(problem, CohortProblem):
        return {}
    stopping = replace(problem.stopping, efficacy=root.get("efficacy", ()))
    require(not stopping.needs_boundaries, "it has no boundaries")
    names = [name for name in ("plan", "other_plan") if name in root]
    plans = {name: whole(name, root[name], 0, problem.schedule.cohort) for name in names}
    achieved = {x: real(x, root[x], -inf, inf) for x in ACHIEVED if problem.requirement}
    return plans | achieved | {"efficacy": stopping.boundaries or None}


class Header(NamedTuple):
    problem: AnyProblem
    precision: int
    solution: Solution

    @property
    def subjects(self) -> int:
        """In the trial and after it."""
        return self.problem.horizon + self.problem.after

    def attributes(self) -> dict[str, Any]:
        problem, solution = self.problem, self.solution
        return {
            **problem_attributes(problem, self.precision),
            **({"finale": text(problem.finale.name)} if problem.finale else {}),
            "action": int(solution.action),
            "value": solution.value,
            "proportion": nan if solution.proportion is None else solution.proportion,
            "regret": nan if solution.regret is None else solution.regret,
            **({} if solution.advantage is None else {"advantage": solution.advantage}),
            **_plan_attributes(solution),
        }

    @classmethod
    def from_attributes(cls, root: Mapping[str, Any]) -> "Header":
        try:
            problem = _problem(root)
            arms = len(problem.priors)
            action = whole("action", root["action"], 1, 2**arms - 1)
            precision = whole("precision", root["precision"], 32, 64)
            value = real("value", root["value"], -inf, inf)
            proportion, regret = (
                None if isinstance(x := root[name], float) and isnan(x) else real(name, x, -1, inf)
                for name in ("proportion", "regret")
            )
            plans = _plan_fields(root, problem)
            advantage = (
                real("advantage", root["advantage"], 0, inf) if "advantage" in root else None
            )
        except InputError as error:
            raise Disagreement("its header holds an impossible value") from error
        action = Action(action) if arms == 2 else action
        solution = Solution(problem.horizon, action, value, proportion, regret, 0.0, arms, **plans)
        header = cls(problem, precision, replace(solution, advantage=advantage))
        precisions = (64,) if problem.min_per_arm or arms == 3 or plans else (32, 64)
        require(precision in precisions, "its problem cannot have its precision")
        if problem.min_per_arm or problem.finale:
            sound = proportion is None and regret is None
        else:
            sound = proportion is not None and isclose(proportion, value / header.subjects)
            sound &= regret is not None and 0 <= regret <= header.subjects
        require(
            sound and isfinite(value + (advantage or 0)),
            "the answer in its header does not fit its problem",
        )
        return header
