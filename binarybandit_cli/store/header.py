"""The root attributes of a design file: the whole problem, and its answer.

Text is stored as fixed-length bytes, because HDF5 keeps no checksum of variable-length strings.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

import numpy as np

from ..model import Action, AnyProblem, Finale, Prior, Problem, Solution, ThreeArmProblem


def text(value: str) -> np.bytes_:
    return np.bytes_(value.encode(errors="backslashreplace"))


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


def _problem(root: Mapping[str, Any]) -> AnyProblem:
    if "priors" in root:
        return ThreeArmProblem(root["horizon"], root["priors"])
    finale = None
    if "finale" in root:
        finale = Finale(root["finale"].decode(), digest=root["finale_digest"].decode())
    priors = Prior(*root["prior_c"]), Prior(*root["prior_d"])
    return Problem(
        root["horizon"], *priors, root["after"], finale, root["randomize"], root["min_per_arm"]
    )


@dataclass(frozen=True)
class Header:
    problem: AnyProblem
    precision: int
    solution: Solution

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
        problem = _problem(root)
        proportion, regret = (
            None if isnan(x) else float(x) for x in (root["proportion"], root["regret"])
        )
        arms, value = len(problem.priors), float(root["value"])
        action = Action(root["action"]) if arms == 2 else int(root["action"])
        solution = Solution(problem.horizon, action, value, proportion, regret, 0.0, arms)
        return cls(problem, int(root["precision"]), solution)
