"""What it costs to make a design ready."""

from collections.abc import Iterable

from ..design import Design
from ..runtime.machine import LATE_SPACE, require_memory
from ..runtime.workers import thread_count
from .named import OptimalDesign

QUICK_SOLVE = 2.0  # seconds, which a dry run may spend on solving a design


def solving_seconds(designs: Iterable[Design], threads: int | None) -> float:
    """Those of the designs that have yet to be solved. Each must have the memory for it."""
    seconds = 0.0
    for design in designs:
        if isinstance(design, OptimalDesign) and not design.solved:
            from ..solver.protocol import START_UP, Job
            from ..solver.run import solver_for

            cost = solver_for(design.problem).estimate(Job(thread_count(threads), stored=True))
            job = f"Solving {design.label}"
            require_memory(job, cost.memory_bytes, "Lower the horizon.", LATE_SPACE)
            seconds += cost.seconds - START_UP
    return seconds
