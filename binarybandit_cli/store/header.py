"""The root attributes of a design file: the whole problem, and its answer.

Text is stored as fixed-length bytes, because HDF5 keeps no checksum of variable-length strings.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, isclose, isfinite, isnan, nan
from typing import Any

import numpy as np

from ..checks import real, whole
from ..errors import InputError
from ..model import Action, AnyProblem, Finale, ManyArmProblem, Problem, Solution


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


def problem_attributes(problem: AnyProblem, precision: int) -> dict[str, Any]:
    numbers = {name: value for name, value in vars(problem).items() if name != "finale"}
    finale = getattr(problem, "finale", None)
    digest = {"finale_digest": text(finale.digest)} if finale else {}
    return {**numbers, **digest, "precision": precision}


def fingerprint(problem: AnyProblem, precision: int) -> str:
    """A digest of all that determines a design. The finale counts by its values alone."""
    digest = hashlib.sha256()
    for name, value in sorted(problem_attributes(problem, precision).items()):
        digest.update(name.encode())
        digest.update(value if isinstance(value, bytes) else np.array(value, "<f8").tobytes())
    return digest.hexdigest()


def flags_of(problem: AnyProblem, precision: int) -> str:
    """The flags of `bb solve` that ask for a design."""

    def numbers(values: Any) -> str:
        return " ".join(repr(x).removesuffix(".0") for x in np.ravel(values).tolist())

    flags = [f"--T {problem.horizon}"]
    if isinstance(problem, ManyArmProblem):
        return " ".join(
            [*flags, "--arms 3", *(f"--prior-arm {numbers(x)}" for x in problem.priors)]
        )
    usual = vars(Problem(problem.horizon)) | {"precision": 64}
    for name, value in (vars(problem) | {"precision": precision}).items():
        if value != usual[name]:
            words = value.name if isinstance(value, Finale) else numbers(value)
            flags.append(f"--{name.replace('_', '-')} {words}")
    return " ".join(flags)


def _problem(root: Mapping[str, Any]) -> AnyProblem:
    if "priors" in root:
        require(np.shape(root["priors"]) == (3, 2), "it does not have three priors")
        return ManyArmProblem(root["horizon"], root["priors"])
    finale = None
    if "finale" in root or "finale_digest" in root:
        finale = Finale(text_of(root["finale"]), digest=text_of(root["finale_digest"]))
    priors = root["prior_c"], root["prior_d"]
    return Problem(
        root["horizon"], *priors, root["after"], finale, root["randomize"], root["min_per_arm"]
    )


@dataclass(frozen=True)
class Header:
    problem: AnyProblem
    precision: int
    solution: Solution

    @property
    def subjects(self) -> int:
        """In the trial and after it."""
        return self.problem.horizon + getattr(self.problem, "after", 0)

    def attributes(self) -> dict[str, Any]:
        problem, solution, finale = (
            self.problem,
            self.solution,
            getattr(self.problem, "finale", None),
        )
        return {
            **problem_attributes(problem, self.precision),
            **({"finale": text(finale.name)} if finale else {}),
            "action": int(solution.action),
            "value": solution.value,
            "proportion": nan if solution.proportion is None else solution.proportion,
            "regret": nan if solution.regret is None else solution.regret,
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
        except InputError as error:
            raise Disagreement("its header holds an impossible value") from error
        action = Action(action) if arms == 2 else action
        solution = Solution(problem.horizon, action, value, proportion, regret, 0.0, arms)
        header = cls(problem, precision, solution)
        header._check()
        return header

    def _check(self) -> None:
        problem, solution = self.problem, self.solution
        minimum, finale = getattr(problem, "min_per_arm", 0), getattr(problem, "finale", None)
        precisions = (64,) if minimum or solution.arms == 3 else (32, 64)
        require(self.precision in precisions, "its problem cannot have its precision")
        if minimum or finale:
            sound = solution.proportion is None and solution.regret is None
        else:
            sound = (
                solution.proportion is not None
                and isclose(solution.proportion, solution.value / self.subjects)
                and solution.regret is not None
                and 0 <= solution.regret <= self.subjects
            )
        require(
            sound and isfinite(solution.value), "the answer in its header does not fit its problem"
        )
