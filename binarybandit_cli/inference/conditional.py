"""The exact test's thresholds: for each total of successes S, the largest size that it accepts.

Under the null, the final state given S does not depend on the common rate. So either form gives it:

    P(x | S) = P_uniform(x) (nC + 1) (nD + 1) Hypergeometric(sC; T, S, nC)
             = P_rate(x) / Binomial(S; T, rate)

The first serves every S, and takes memory T³. The second takes T², and serves S near T · rate.
Whatever a pass leaves out counts as extreme, so the test stays valid.
"""

from collections.abc import Iterator
from math import exp, inf

import numpy as np

from ..arrays import Floats, Ints
from ..design import Design
from ..forward.counts import binomial
from ..forward.law import Law, final_law
from ..forward.layer import Layer, live_blocks
from ..forward.outcomes import Outcomes, at_theta
from ..runtime.jit import kernel
from ..runtime.progress import Progress, between, shares_of
from ..runtime.simd import LANES
from ..runtime.workers import Workers
from .tests import P_SLACK, log_factorials, size_of

UNTESTED = 1e-9  # the chance of the rarest totals, at which nothing is rejected
STRETCH = 1e5  # a pass serves a total that is up to so many times likelier than it is there
BUCKETS = 64  # for each unit of z


@kernel
def _list_states(
    layer: Layer, live: Ints, total: int, one_sided: bool, f: Floats, out: tuple[Floats, Floats]
) -> int:
    """List the size and mass of the live states with this total, and return how many.

    Given the log factorials f, it turns a mass under uniform priors into P(x | S).
    """
    count, t, (sizes, masses) = 0, layer.t, out
    for nD in live:
        box, nC = layer.boxes[nD], t - nD
        origin, width = (box["start"] - box["lo"]) * LANES, (box["hi"] - box["lo"]) * LANES
        shared = f[nC + 1] + f[nD + 1] + f[total] + f[t - total] - f[t] if len(f) else 0.0
        first = max(box["r0"], total - min(box["hi"] * LANES - 1, nC))
        for sD in range(first, min(box["r1"], total - box["lo"] * LANES + 1)):
            sC = total - sD
            weight = shared - f[sC] - f[nC - sC] - f[sD] - f[nD - sD] if len(f) else 0.0
            mass = layer.cells[origin + (sD - box["r0"]) * width + sC]
            if weight > -70 and mass > 0:
                sizes[count] = size_of(nC, nD, sC, total, one_sided)
                masses[count] = mass * exp(weight) if weight else mass
                count += 1
    return count


def _largest_accepted(sizes: Floats, mass: Floats, alpha: float) -> float:
    """The size at which the tail's chance passes alpha. Only its own bucket is sorted."""
    allowed = alpha * P_SLACK - max(1 - mass.sum(), 1e-16)
    if allowed < 0:
        return inf
    z = np.copysign(np.sqrt(abs(sizes)), sizes)
    buckets = (BUCKETS * (z.max() - z)).astype(np.intp)
    tails = np.bincount(buckets, mass).cumsum()
    at = np.searchsorted(tails[:-1], allowed, "right")
    inside = np.flatnonzero(buckets == at)
    inside = inside[sizes[inside].argsort()[::-1]]
    tail = (tails[at - 1] if at else 0) + mass[inside].cumsum()
    return float(sizes[inside[np.searchsorted(tail[:-1], allowed, "right")]])


def chances_of_totals(law: Law) -> Floats:
    chances = np.zeros(law.horizon + 1)
    for _, _, cells, rows, mass in law.blocks():
        totals = np.add.outer(rows - rows[0], cells - cells[0])
        sums = np.bincount(totals.ravel(), mass.ravel())
        chances[rows[0] + cells[0] :][: len(sums)] += sums
    return chances


def covering(horizon: int, totals: Ints, chances: Floats) -> Iterator[tuple[float, Ints]]:
    """The fewest common rates that serve some totals with these chances, each with its totals."""
    from scipy.special import betaincinv

    low, high = (
        np.nan_to_num(betaincinv(count, horizon - count + 1, chances / STRETCH)) * (count > 0)
        for count in (totals, horizon - totals)
    )
    high, left = 1 - high, np.ones(len(totals), bool)
    while left.any():
        served = left & (low <= (highest := high[left].min()))
        mean = np.average(totals[served], weights=chances[served]) / horizon
        yield float(np.clip(mean, low[served].max(), highest)), totals[served]
        left &= ~served


class ConditionalTest:
    """For a trial with no looks. It rejects nothing at a total until it has been set there."""

    def __init__(self, design: Design, workers: Workers) -> None:
        self.design, self.workers, self.horizon = design, workers, design.problem.horizon
        self.accepted = np.full(self.horizon + 1, inf)
        self._served = np.zeros(self.horizon + 1)  # the most likely that each total may be

    def set_everywhere(self, uniform: Layer, progress: Progress) -> None:
        self._set(uniform, np.arange(self.horizon + 1), None, progress)

    def set_for(self, layer: Layer, outcomes: Outcomes, progress: Progress) -> None:
        """Set it at the totals that matter in the last layer of a pass at one theta."""
        chances = chances_of_totals(Law(layer))
        rising = chances.argsort()
        totals = np.sort(rising[chances[rising].cumsum() > UNTESTED])
        totals = totals[chances[totals] > self._served[totals]]
        if outcomes.c == outcomes.d and not outcomes.drift:
            self._set(layer, totals, outcomes.c[0], progress)
            return
        passes = list(covering(self.horizon, totals, chances[totals]))
        for (rate, some), stage in zip(passes, shares_of(progress, [1] * len(passes)), strict=True):
            null = at_theta(self.horizon, (rate, rate), 0)
            law = final_law(self.design, null, self.workers, between(stage, 0, 0.9))
            self._set(law.layer, some, rate, between(stage, 0.9, 1))
            del law

    def _set(self, layer: Layer, totals: Ints, rate: float | None, progress: Progress) -> None:
        """From a pass at a common rate or, with none, under uniform priors."""
        stopping, live = self.design.stopping, np.array(live_blocks(layer), np.int64)
        most = int((layer.boxes["r1"] - layer.boxes["r0"]).sum())
        f, chances = log_factorials(self.horizon + 1), np.ones(self.horizon + 1)
        if rate is not None:
            values, mass = binomial(self.horizon, rate)
            f, chances[values] = np.empty(0), np.maximum(mass, 1e-300)

        def threshold(total: int) -> float:
            sizes, mass = np.empty((2, most))
            count = _list_states(layer, live, total, stopping.one_sided, f, (sizes, mass))
            return _largest_accepted(sizes[:count], mass[:count] / chances[total], stopping.alpha)

        self.accepted[totals] = list(self.workers.map(threshold, totals.tolist(), progress))
        self._served[totals] = STRETCH * chances[totals]
