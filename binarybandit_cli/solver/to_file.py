"""Solve into a file, in a way that survives being killed."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from ..errors import BanditError, InputError
from ..model import Solution, State
from ..runtime.files import PathLike, beside, claimed, new_file, require_free, taken
from ..runtime.machine import require_disk
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from ..store.header import Header, fingerprint
from ..store.layouts import open_design
from ..store.reader import DesignFile
from ..store.writer import Writer
from .checkpoint import Checkpoint
from .finale import survey_finale
from .protocol import FIRST_CHECKPOINT, Estimate, Job, Solver


def solve_to_file(
    solver: Solver,
    workers: Workers,
    progress: Progress,
    out: PathLike,
    force: bool,
    every: float | None,
) -> Solution:
    require_free(out, force=True)
    if os.path.exists(out) and not force:
        return stored_solution(solver, workers, out)
    with new_file(out, force) as draft:
        solver.set_up(workers, progress)
        checkpoint = Checkpoint(out, solver.problem, solver.precision)
        if not force:
            checkpoint.require_no_other()
        require_space(solver.estimate(Job(workers.threads, True, every)), checkpoint, out)
        with solver.writer(draft).on(workers.threads) as writer:
            solution = write_design(solver, writer, checkpoint, every)
            writer.finish(Header(solver.problem, solver.precision, solution))
    checkpoint.clear()
    return solution


def require_space(estimate: Estimate, checkpoint: Checkpoint, out: PathLike) -> None:
    beside(checkpoint.path, "partial").unlink(missing_ok=True)
    held = checkpoint.path.stat().st_size if checkpoint.path.exists() else 0
    remedy = "Free some space, or write somewhere else."
    require_disk(Path(out), estimate.design_bytes, remedy)
    remedy = "Most of it is for checkpoints, which --checkpoint-every inf turns off."
    require_disk(Path(out), estimate.design_bytes + estimate.checkpoint_bytes - held, remedy)


def write_design(
    solver: Solver, writer: Writer, checkpoint: Checkpoint, every: float | None
) -> Solution:
    """Save by default after a minute or a tenth of the work so far, if that is cheap."""
    if saved := checkpoint.load(solver.pages):
        solver.restore(saved)
        writer.restore(saved)
    else:
        solver.begin()
    last_save, cost = time.monotonic(), 0.0
    began = last_save - (float(saved["worked"]) if saved else 0.0)
    del saved  # it holds the old checkpoint's space
    while solver.top >= 0:
        for piece in solver.advance(stored=True):
            writer.add(piece)
        now = time.monotonic()
        usual = max(FIRST_CHECKPOINT, (now - began) / 10, 20 * cost)
        if solver.top >= 0 and now - last_save >= (usual if every is None else every):
            state = {**solver.snapshot(), "worked": np.array(now - began)}
            checkpoint.save(solver.pages(state), chain(state.items(), writer.snapshot()))
            last_save = time.monotonic()
            cost = last_save - now
    return solver.solution()


def _solves(design: DesignFile, solver: Solver, workers: Workers) -> bool:
    problem = solver.problem
    if problem.finale and replace(problem, finale=design.problem.finale) == design.problem:
        problem = survey_finale(problem, State(), workers).problem  # only its values can tell
    return design.fingerprint == fingerprint(problem, solver.precision)


def stored_solution(solver: Solver, workers: Workers, path: PathLike) -> Solution:
    """The answer in an existing file, which must hold this very design, undamaged."""
    try:
        design = open_design(path)
    except InputError:
        raise taken(path) from None
    with design:
        if not _solves(design, solver, workers):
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
