"""A study's tasks: to solve a design, and to evaluate a case.

Each task gives one file, named after what determines it and checked before it is trusted. So a task
is safe to run twice, a rerun does only what is missing, and a task may run anywhere.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from h5py import is_hdf5

from ..checks import listed
from ..design import Design
from ..designs.function import FunctionDesign
from ..designs.named import OptimalDesign
from ..designs.resolve import two_arm_designs
from ..errors import BanditError, InputError
from ..evaluation.cases import Cases
from ..model import Problem
from ..planning.api import solve
from ..runtime.files import new_file
from ..runtime.identity import is_self_contained
from ..runtime.progress import Progress, unwatched
from ..runtime.workers import Workers
from ..schedule import Flags, Schedule, Stopping
from ..solver.protocol import Job
from ..solver.run import solver_for
from ..store.header import fingerprint
from ..store.layouts import open_design
from .sampling import Sampling

ROW_BYTES = 2000  # in its case's file and in the table


@dataclass(frozen=True)
class Solve:
    problem: Problem
    path: Path
    force: bool  # discard a checkpoint that cannot be used

    def is_done(self) -> bool:
        with suppress(BanditError), open_design(self.path) as design:
            if design.fingerprint == fingerprint(self.problem, 64):
                design.verify()
                return True
        return False

    @property
    def disk_bytes(self) -> int:
        return solver_for(self.problem).estimate(Job(1, stored=True)).design_bytes

    def is_present(self) -> bool:
        """Listing its folder makes NFS forget that the file was missing."""
        return self.path.name in os.listdir(self.path.parent) and self.path.exists()

    def run(self, threads: int, progress: Progress = unwatched) -> bytes:
        if self.is_present():
            if self.is_done():
                return b""
            with self.path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            self.path.rename(self.path.with_name(f"displaced-{digest[:16]}.h5"))
        solve(
            **vars(self.problem),
            out=self.path,
            force=self.force,
            threads=threads,
            progress=progress,
        )
        return b""


def _in_words(stopping: Stopping) -> str:
    """As in `look=40,80 one-sided alpha=0.025 spending=pocock`. The tests' level has a column."""
    settings = vars(stopping) | {"alpha": stopping.alpha if stopping.spending else None}
    return " ".join(
        name.replace("_", "-") + ("" if x is True else "=" + ",".join(map(str, listed(x))))
        for name, x in settings.items()
        if x is not False and listed(x)
    )


@dataclass(frozen=True)
class Evaluate:
    label: str
    design: str  # with any file's whole path
    code: bytes | None  # of a user's rule, when the study was planned
    problem: Problem
    schedule: Schedule
    stopping: Stopping
    cases: Cases
    sampling: Sampling | None
    needs: Solve | None
    path: Path

    def __str__(self) -> str:
        (aC, bC), (aD, bD) = self.problem.priors
        where = f"priors {aC:g} {bC:g} and {aD:g} {bD:g}, drift {self.cases.drift:g}"
        if not self.schedule.immediate:
            where += f", {self.schedule}"
        return f"{self.label} at T = {self.problem.horizon}, {where}"

    def is_done(self) -> bool:
        if self.code is not None and not is_self_contained(self.code):
            return False  # whatever else it reads may have changed
        with suppress(OSError):
            lines = self.path.read_bytes()
            return lines.endswith(self._seal(lines[: -len(self._seal(b""))]))
        return False

    def run(self, threads: int, progress: Progress = unwatched) -> bytes:
        """Its rows, as lines of JSON."""
        problem = self.problem
        if self.needs and not self.needs.is_present():
            self.needs.run(threads)
        with Workers(threads) as workers, ExitStack() as stack:
            design = design_of(self.design, problem.horizon, problem.prior_c, problem.prior_d, {})
            if code_of(design) != self.code:
                raise BanditError("Its file has changed since the study began. Run it again.")
            if self.needs and isinstance(design, OptimalDesign):
                design = replace(design, solved=stack.enter_context(open_design(self.needs.path)))
                if design.base.fingerprint != fingerprint(problem, 64):
                    raise BanditError("Its design has changed since the study began. Run it again.")
            results = self._results(design.under(self.schedule, self.stopping), workers, progress)
            return b"".join(json.dumps(result).encode() + b"\n" for result in results)

    def _results(
        self, design: Design, workers: Workers, progress: Progress
    ) -> Iterator[dict[str, Any]]:
        if self.sampling:
            return self.sampling.results(design, self.cases, workers, progress)
        self.cases.require_room(design)
        return map(vars, self.cases.evaluate(design, workers, progress))

    @property
    def disk_bytes(self) -> int:
        return ROW_BYTES * max(sum(len(x.pairs()[0]) for x in self.cases.points), 1)

    def save(self, lines: bytes) -> bytes:
        with new_file(self.path, force=True) as file:
            file.writelines([lines, self._seal(lines)])
        return lines

    def _seal(self, lines: bytes) -> bytes:
        """A last line, which shows that the file is whole and is this case's."""
        digest = hashlib.sha256(self.path.name.encode() + lines).hexdigest()
        return json.dumps({"sha256": digest}).encode() + b"\n"

    @property
    def settings(self) -> dict[str, Any]:
        (aC, bC), (aD, bD) = self.problem.priors
        priors = {"prior_c_a": aC, "prior_c_b": bC, "prior_d_a": aD, "prior_d_b": bD}
        conduct = vars(self.schedule) | {"stopping": _in_words(self.stopping)}
        sampling = self.sampling._asdict() if self.sampling else {}
        return {"design": self.label, "horizon": self.problem.horizon} | priors | conduct | sampling

    @property
    def stops(self) -> dict[str, Any]:
        """What `stopping` spells out, under the names of the results' fields."""
        stopping = self.stopping
        return {
            "looks": stopping.look,
            "one_sided": stopping.one_sided,
            "alpha": stopping.alpha if stopping.spending else None,
            "spending": stopping.spending,
            "efficacy": () if stopping.spending else stopping.boundaries,
            "futility": stopping.futility,
            "stop_if_best": stopping.stop_if_best,
        }

    def row(self, results: dict[str, Any]) -> dict[str, Any]:
        file = self.needs and f"designs/{self.needs.path.name}"
        return self.settings | results | self.settings | {"file": file}

    def rows(self) -> Iterator[dict[str, Any]]:
        return (self.row(json.loads(line)) for line in self.path.read_bytes().splitlines()[:-1])


Task = Solve | Evaluate


def code_of(design: Design) -> bytes | None:
    return design.function.source if isinstance(design, FunctionDesign) else None


def design_of(name: Any, horizon: int, prior_c: Any, prior_d: Any, flags: Flags) -> Design:
    if not isinstance(name, str) or name.endswith((".h5", ".hdf5")) or is_hdf5(name):
        raise InputError(f"A study takes named designs and FILE.py:NAME, not {name!r}.")
    return two_arm_designs(name, [horizon], prior_c, prior_d, ExitStack(), flags)[0]
