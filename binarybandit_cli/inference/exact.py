"""The exact p-value: P(|z| at least as large | the total successes), if the arms are alike.

A one-sided test takes z itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from ..arrays import Ints
from ..design import Design, Split
from ..errors import BanditError
from ..evidence.decisions import SLACK
from ..forward.law import can_reach, final_law
from ..forward.memory import require_room
from ..forward.outcomes import at_theta
from ..model import State
from ..runtime.progress import Progress
from ..runtime.workers import Workers

LONGEST = 2000  # horizon, for a forward pass
SMALLEST, SMALLEST_BY_PASS = 1e-300, 1e-10  # below these, a p-value is only bounded


class Exact(NamedTuple):
    p: float | None = None
    is_bound: bool | None = None
    withheld: str | None = None


def _as_extreme(state: State, sC: Any, nC: Any, one_sided: bool) -> Any:
    """For states with the same totals, z squared is in proportion to lead² / (nC nD)."""
    t, total = sum(state), state.sC + state.sD

    def size(sC: Any, nC: Any) -> Any:
        lead = 1.0 * (total * nC - sC * t)
        return lead * (abs(lead) if one_sided else lead) / np.maximum(1.0 * nC * (t - nC), 1)

    own = size(state.sC, state.sC + state.fC)
    return size(sC, nC) >= min(own * SLACK, own / SLACK)


def _likely(law: Any) -> Ints:
    """The values of a count, out to where its probabilities are too small for a double."""
    low, high = law.support()
    reach = 20 * np.sqrt(high - low)  # by Hoeffding's inequality
    return np.arange(int(max(law.mean() - reach, low)), int(min(law.mean() + reach, high)) + 1)


def _given_the_sizes(state: State, one_sided: bool) -> float:
    nC = state.sC + state.fC
    sC = _likely(law := stats.hypergeom(sum(state), state.sC + state.sD, nC))
    return float(np.exp(law.logpmf(sC[_as_extreme(state, sC, nC, one_sided)])).sum())


def _lower_tail(state: State, in_tail: Callable[[Ints, Ints], Any]) -> float:
    """sC and fC are independent binomials. For each sC, z falls as fC falls below a centre."""
    total, failures = state.sC + state.sD, state.fC + state.fD
    sC = _likely(law := stats.binom(total, 0.5))
    centre = sC * failures // total
    low, high = np.full_like(sC, -1), centre + 1  # low is extreme, or is past the end
    for _ in range(failures.bit_length() + 1):
        middle = (low + high + 1) // 2
        extreme = (middle < high) & in_tail(sC, sC + middle)
        low, high = np.where(extreme, middle, low), np.where(extreme, high, middle)
    return float(law.pmf(sC) @ stats.binom.cdf(low, failures, 0.5))


def _by_fair_coins(state: State, one_sided: bool) -> float:
    if one_sided and state.sC * state.fD >= state.fC * state.sD:  # z is not positive
        return 1 - _lower_tail(state, lambda sC, nC: ~_as_extreme(state, sC, nC, True))
    tail = _lower_tail(state, lambda sC, nC: _as_extreme(state, sC, nC, False))
    return tail if one_sided else 2 * tail  # the tails mirror


def _by_forward_pass(design: Design, state: State, workers: Workers, progress: Progress) -> Exact:
    """One pass at the pooled rate. What it drops counts as extreme, so the test stays valid."""
    horizon, total = sum(state), state.sC + state.sD
    if horizon > LONGEST:
        return Exact(withheld=f"For this design, the exact test is too slow past T = {LONGEST:,}.")
    try:
        require_room(design, outcomes := at_theta(horizon, (total / horizon,) * 2, 0))
    except BanditError as error:
        return Exact(withheld=str(error).partition(". ")[0] + ".")
    law, milder = final_law(design, outcomes, workers, progress), 0.0
    if not law.probability(state) and not can_reach(design, state, workers):
        return Exact(withheld="The design cannot reach this state.")
    for nC, _, cells, rows, mass in law.blocks():
        sC = np.intersect1d(cells, total - rows)
        sC = sC[~_as_extreme(state, sC, nC, design.stopping.one_sided)]
        milder += mass[total - sC - rows[0], sC - cells[0]].sum()
    return _bounded(1 - milder / stats.binom.pmf(total, horizon, total / horizon), SMALLEST_BY_PASS)


def _bounded(p: float, smallest: float) -> Exact:
    return Exact(float(min(max(p, smallest), 1.0)), bool(p < smallest))


def exact_test(design: Design, state: State, workers: Workers, progress: Progress) -> Exact:
    """Outcomes may be missing from the state if the design ignores them."""
    complete, one_sided = sum(state) == design.problem.horizon, design.stopping.one_sided
    if complete and not design.split:
        return _by_forward_pass(design, state, workers, progress)
    if complete and design.split is Split.EVEN and abs(sum(state[:2]) - sum(state[2:])) > 1:
        return Exact(withheld="The design cannot reach this state.")
    alike = state.sC + state.sD in (0, sum(state))
    if alike or not one_sided and state.sC * state.fD == state.fC * state.sD:
        return Exact(1.0, False)
    test = _by_fair_coins if complete and design.split is Split.COINS else _given_the_sizes
    return _bounded(test(state, one_sided), SMALLEST)
