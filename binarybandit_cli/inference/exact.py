"""The exact p-value: P(|z| at least as large | the total successes), if the arms are alike.

A one-sided test takes z itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Ints
from ..design import Design, Split
from ..errors import BanditError
from ..evidence.decisions import z_of
from ..forward.blind import split_law, splits_at_once
from ..forward.counts import binomial, hypergeometric
from ..forward.endings import is_product
from ..forward.law import can_reach, final_law
from ..forward.memory import require_room
from ..forward.outcomes import at_theta
from ..model import MAX_HORIZON, State
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from .tests import lowered

UNREACHABLE = "The design cannot reach this state."
SMALLEST, SMALLEST_BY_PASS = 1e-300, 1e-10  # below these, a p-value is only bounded


class Exact(NamedTuple):
    p: float | None = None
    is_bound: bool | None = None
    withheld: str | None = None


def _as_extreme(state: State, sC: Any, nC: Any, one_sided: bool) -> Any:
    """Among states with the same totals."""
    t, total = sum(state), state.sC + state.sD

    def size(sC: Any, nC: Any) -> Any:
        z = z_of(nC, t - nC, sC, total - sC)
        return z if one_sided else abs(z)

    return size(sC, nC) >= lowered(size(state.sC, state.sC + state.fC))


def fisher_p(state: State, one_sided: bool) -> float:
    """Fisher's exact test. One-sided, it asks whether D is better."""
    sC, mass = hypergeometric(sum(state), state.sC + state.sD, state.sC + state.fC)
    extreme = sC <= state.sC if one_sided else mass <= mass[sC == state.sC].sum() * (1 + 1e-11)
    return 1.0 if extreme.all() else min(float(mass[extreme].sum()), 1.0)


def _given_the_sizes(state: State, nC: int, one_sided: bool) -> float:
    sC, mass = hypergeometric(sum(state), state.sC + state.sD, nC)
    return float(mass[_as_extreme(state, sC, nC, one_sided)].sum())


def _lower_tail(state: State, in_tail: Callable[[Ints, Ints], Any]) -> float:
    """sC and fC are independent binomials. For each sC, z falls as fC falls below a centre."""
    total, failures = state.sC + state.sD, state.fC + state.fD
    (sC, by_sC), (fC, by_fC) = binomial(total, 0.5), binomial(failures, 0.5)
    centre = sC * failures // total
    low, high = np.full_like(sC, -1), centre + 1  # low is extreme, or is past the end
    for _ in range(failures.bit_length() + 1):
        middle = (low + high + 1) // 2
        extreme = (middle < high) & in_tail(sC, sC + middle)
        low, high = np.where(extreme, middle, low), np.where(extreme, high, middle)
    return float(by_sC @ np.append(0, by_fC.cumsum())[np.searchsorted(fC, low, "right")])


def _by_fair_coins(state: State, one_sided: bool) -> float:
    if one_sided and state.sC * state.fD >= state.fC * state.sD:  # z is not positive
        return 1 - _lower_tail(state, lambda sC, nC: ~_as_extreme(state, sC, nC, True))
    tail = _lower_tail(state, lambda sC, nC: _as_extreme(state, sC, nC, False))
    return tail if one_sided else 2 * tail  # the tails mirror


def _by_forward_pass(design: Design, state: State, workers: Workers, progress: Progress) -> Exact:
    """One pass at the pooled rate. What it drops counts as extreme, so the test stays valid."""
    horizon, total = sum(state), state.sC + state.sD
    try:
        require_room(design, outcomes := at_theta(horizon, (total / horizon,) * 2, 0))
    except BanditError as error:
        return Exact(withheld=str(error).partition(". ")[0] + ".")
    law, milder = final_law(design, outcomes, workers, progress), 0.0
    if not law.probability(state) and not can_reach(design, state, workers):
        return Exact(withheld=UNREACHABLE)
    for nC, _, cells, rows, mass in law.blocks():
        sC = np.intersect1d(cells, total - rows)
        sC = sC[~_as_extreme(state, sC, nC, design.stopping.one_sided)]
        milder += mass[total - sC - rows[0], sC - cells[0]].sum()
    totals, chances = binomial(horizon, total / horizon)
    return _bounded(1 - milder / chances[total - totals[0]], SMALLEST_BY_PASS)


def _bounded(p: float, smallest: float) -> Exact:
    return Exact(float(min(max(p, smallest), 1.0)), bool(p < smallest))


def exact_test(design: Design, state: State, workers: Workers, progress: Progress) -> Exact:
    """Outcomes may be missing from the state if the design ignores them."""
    horizon, one_sided, nC = design.problem.horizon, design.stopping.one_sided, sum(state[:2])
    complete, sizes = sum(state) == horizon, {nC: 1.0}
    if complete and horizon > MAX_HORIZON and not splits_at_once(design):
        return Exact(withheld=f"For this design, the exact test goes up to T = {MAX_HORIZON:,}.")
    if complete and not is_product(design):
        return _by_forward_pass(design, state, workers, progress)
    if complete and design.split is not Split.COINS:
        law = split_law(design, horizon)[::-1]
        if not law[nC] and (splits_at_once(design) or not can_reach(design, state, workers)):
            return Exact(withheld=UNREACHABLE)
        sizes = {n: law[n] for n in np.flatnonzero(law).tolist()}
    alike = state.sC + state.sD in (0, sum(state))
    if alike or not one_sided and state.sC * state.fD == state.fC * state.sD:
        return Exact(1.0, False)
    if complete and design.split is Split.COINS:
        return _bounded(_by_fair_coins(state, one_sided), SMALLEST)
    p = sum(chance * _given_the_sizes(state, n, one_sided) for n, chance in sizes.items())
    return _bounded(p, SMALLEST)
