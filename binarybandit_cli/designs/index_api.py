"""Gittins and Whittle indices of Beta arms, from the code that those designs use."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..checks import real, whole
from ..design import Scoring, Settings
from ..errors import InputError
from ..model import checked_prior
from ..runtime.jit import kernel
from ..runtime.progress import Progress, unwatched
from ..runtime.workers import Workers
from .catalogue import CATALOGUE
from .compiled import score_dear
from .dispatch import code_of, link_rule
from .indices import MAX_DISCOUNT, lookahead, new_work
from .rules import Arm, Trial

MAX_REMAINING = 100_000


@kernel
def _fill(code: int, a: Floats, b: Floats, trial: Trial, out: Floats) -> None:
    for i in range(len(out)):
        score_dear(code, Arm(0, a[i], b[i], 0.0, 0.0, 0.0), trial, out[i:])


def index(
    a: ArrayLike,
    b: ArrayLike,
    *,
    discount: float | None = None,
    remaining: int | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> Any:
    """The index of a Beta(a, b) arm, or of each in arrays of them, right to 1e-7.

    It is Gittins's for a `discount`, and Whittle's for a number of pulls `remaining`.
    """
    if (discount is None) == (remaining is None):
        raise InputError(
            "Give either --discount, for Gittins's index, or --remaining, for Whittle's."
        )
    horizon = 0 if remaining is None else whole("The pulls remaining", remaining, 1, MAX_REMAINING)
    rate = 0.0 if discount is None else real("The discount", discount, 0, MAX_DISCOUNT)
    arms = np.array(np.broadcast_arrays(a, b), float)
    flat, pulls = arms.reshape(2, -1), horizon or lookahead(rate)
    for extreme in np.min, np.max:
        checked_prior("the arm's Beta distribution", extreme(flat, axis=1, initial=1).tolist())
    out, size = np.empty(flat.shape[1]), 1 + 100_000 // pulls
    entry = CATALOGUE["whittle" if horizon else "gittins"]
    link_rule(Scoring(code=(code := code_of(entry)), memory=entry.memory))

    def fill(start: int) -> None:
        part = slice(start, start + size)
        trial = Trial(0, 0, 0.0, horizon, 1, Settings(discount=rate), new_work(pulls))
        _fill(code, flat[0, part], flat[1, part], trial, out[part])

    with Workers(threads) as workers:
        workers.run(fill, range(0, len(out), size), progress)
    return out.reshape(arms.shape[1:]) if arms.ndim > 1 else float(out[0])
