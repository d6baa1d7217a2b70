"""The recursion that suits a problem, once it is known to fit in memory."""

from ..model import ThreeArmProblem
from ..runtime.machine import LATE_SPACE, require_memory
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from .band.plan import Plan
from .band.recursion import Recursion
from .estimate import Estimate, prepared, three_arm_estimate
from .three_arms import ThreeArmRecursion

AnyRecursion = Recursion | ThreeArmRecursion


def set_up(
    plan: Plan | ThreeArmProblem,
    workers: Workers,
    progress: Progress,
    stored: bool = False,
    every: float | None = None,
) -> tuple[AnyRecursion, Estimate]:
    if isinstance(plan, Plan):
        costs = prepared(plan, workers, progress)
        return Recursion(costs, workers, progress), costs.estimate(workers.threads, stored, every)
    estimate = three_arm_estimate(plan, workers.threads, stored, every)
    require_memory("This solve", estimate.memory_bytes, "Lower the horizon.", LATE_SPACE)
    return ThreeArmRecursion(plan, workers, progress), estimate
