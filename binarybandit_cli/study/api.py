"""A study: every combination of designs, horizons, priors, drifts and schedules."""

from collections.abc import Sequence
from typing import Any

from ..evaluation.cases import Pair
from ..runtime.files import PathLike
from ..runtime.progress import Progress, unwatched
from .plan import planned
from .running import Study, carry_out


def sweep(
    design: str | Sequence[str],
    horizon: int | Sequence[int],
    *,
    out: PathLike,
    prior_c: Pair | Sequence[Pair] = (),
    prior_d: Pair | Sequence[Pair] = (),
    drift: float | Sequence[float] = (),
    cohort: int | Sequence[int] = (),
    delay: int | Sequence[int] = (),
    runs: int | None = None,
    seed: int | None = None,
    force: bool = False,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
    **asked: Any,
) -> Study:
    """Evaluate every combination, keeping designs and results in the folder `out`.

    It takes `theta`, `null`, `grid`, `tests`, `unconditional`, `interval`, `level` and the stops as
    `evaluate` does. With `runs` and `seed`, the cases are simulated instead. With the address of a
    Dask `scheduler`, its workers do the work. A case that fails does not stop the others.
    `force` discards checkpoints that another version of `bb` left.
    """
    asked |= {"prior_c": prior_c, "prior_d": prior_d, "drift": drift}
    asked |= {"cohort": cohort, "delay": delay, "runs": runs, "seed": seed}
    cases = planned(design, horizon, out=out, force=force, local=scheduler is None, **asked)
    return carry_out(cases, out, scheduler, threads, progress)
