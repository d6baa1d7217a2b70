"""A user's function as a design."""

import hashlib
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..design import Design
from ..model import AnyProblem
from ..runtime.usercode import UserFunction, call_on_states, require_all
from ..store.header import fingerprint


@dataclass(eq=False)
class FunctionDesign(Design):
    label: str
    problem: AnyProblem
    function: UserFunction

    def chances(self, seen: Ints, allocated: Ints, recent: Ints | None = None) -> Floats:
        label, counts = f"The rule {self.label}", list(map(np.ascontiguousarray, seen.T))
        prob_c = call_on_states(label, self.function.call, counts, self.problem.horizon)
        valid = (prob_c >= 0) & (prob_c <= 1)
        require_all(label, valid, prob_c, counts, "a probability from 0 to 1")
        return np.array([prob_c, 1 - prob_c]).T

    @property
    def fingerprint(self) -> str:
        own = self.function.name.rpartition(":")[2].encode() + self.function.source
        return hashlib.sha256(fingerprint(self.problem, 64).encode() + own).hexdigest()
