"""Solve into a file, in a way that survives being killed."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..errors import BanditError, InputError
from ..model import Problem, Solution, ThreeArmProblem
from ..runtime.files import PathLike, beside, claimed, new_file, require_free, taken
from ..runtime.machine import require_disk
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from ..store.header import Header, fingerprint
from ..store.layouts import open_design
from ..store.reader import DesignFile
from ..store.strips.encode import encode, encode_masks
from ..store.writer import BlockWriter, StripWriter, Writer
from .band.plan import Plan, surveyed
from .band.recursion import Recursion
from .checkpoint import Checkpoint
from .choice import AnyRecursion, set_up
from .estimate import FIRST_CHECKPOINT, Estimate


class Schedule:
    """When to save: by default after a minute or a tenth of the work so far, if that is cheap."""

    def __init__(self, every: float | None, worked: float) -> None:
        self.every, self.cost = every, 0.0
        self.last = time.monotonic()
        self.began = self.last - worked

    @property
    def worked(self) -> float:
        return time.monotonic() - self.began

    def is_due(self) -> bool:
        usual = max(FIRST_CHECKPOINT, self.worked / 10, 20 * self.cost)
        return time.monotonic() - self.last >= (usual if self.every is None else self.every)

    def saved(self, worked: float) -> None:
        """Note the end of a save that began after so much work."""
        self.cost, self.last = self.worked - worked, time.monotonic()


def store(
    plan: Plan | ThreeArmProblem,
    workers: Workers,
    progress: Progress,
    out: PathLike,
    force: bool,
    every: float | None,
) -> Solution:
    require_free(out, force=True)
    if os.path.exists(out) and not force:
        return stored_solution(plan, workers, out)
    with new_file(out, force) as draft:
        recursion, estimate = set_up(plan, workers, progress, stored=True, every=every)
        precision = getattr(plan, "precision", 64)
        checkpoint = Checkpoint(out, recursion.problem, precision)
        if not force:
            checkpoint.require_no_other()
        require_space(estimate, checkpoint, out)
        writer, pack = _writer_for(recursion, draft)
        with writer:
            solution = write_design(recursion, pack, writer, checkpoint, every)
            writer.finish(Header(recursion.problem, precision, solution))
    checkpoint.clear()
    return solution


def _writer_for(recursion: AnyRecursion, draft: BinaryIO) -> tuple[Writer, Callable[[Any], Any]]:
    """A writer, and what packs actions for it."""
    if isinstance(recursion, Recursion):
        return StripWriter(draft, recursion.plan.horizon, recursion.plan.halves), encode
    return BlockWriter(draft, recursion.problem), encode_masks


def require_space(estimate: Estimate, checkpoint: Checkpoint, out: PathLike) -> None:
    beside(checkpoint.path, "partial").unlink(missing_ok=True)
    held = checkpoint.path.stat().st_size if checkpoint.path.exists() else 0
    remedy = "Free some space, or write somewhere else."
    require_disk(Path(out), estimate.design_bytes, remedy)
    remedy = "Most of it is for checkpoints, which --checkpoint-every inf turns off."
    require_disk(Path(out), estimate.design_bytes + estimate.checkpoint_bytes - held, remedy)


def write_design(
    recursion: AnyRecursion, pack: Any, writer: Writer, checkpoint: Checkpoint, every: float | None
) -> Solution:
    if saved := checkpoint.load(recursion.pages):
        recursion.restore(saved)
        writer.restore(saved)
    else:
        recursion.begin()
    schedule = Schedule(every, float(saved["worked"]) if saved else 0.0)
    del saved  # it holds the old checkpoint's space
    while recursion.top >= 0:
        for piece in recursion.advance(pack):
            writer.add(piece)
        if recursion.top >= 0 and schedule.is_due():
            worked, state = schedule.worked, recursion.snapshot()
            arrays = chain(state.items(), [("worked", np.array(worked))], writer.snapshot())
            checkpoint.save(recursion.pages(state), arrays)
            schedule.saved(worked)
    return recursion.solution()


def _solves(design: DesignFile, plan: Plan | ThreeArmProblem, workers: Workers) -> bool:
    if not isinstance(plan, Plan) or not isinstance(design.problem, Problem):
        return design.problem == plan
    if replace(design.problem, finale=None) != replace(plan.problem, finale=None):
        return False  # no need to survey a finale
    return design.fingerprint == fingerprint(surveyed(plan, workers).problem, plan.precision)


def stored_solution(plan: Plan | ThreeArmProblem, workers: Workers, path: PathLike) -> Solution:
    """The answer in an existing file, which must hold this very design, undamaged."""
    try:
        design = open_design(path)
    except InputError:
        raise taken(path) from None
    with design:
        if not _solves(design, plan, workers):
            raise InputError(
                f"{path} already holds a different design. Choose another name, or add --force."
            )
        design.verify()
    checkpoint = Checkpoint(path, design.problem, design.precision)
    if checkpoint.is_ours() or beside(path, "partial").exists():  # a killed run left them
        with suppress(BanditError, OSError), claimed(path):
            if checkpoint.is_ours() or not checkpoint.path.exists():
                checkpoint.clear()
    return design.solution
