"""Operating characteristics, as sums over the law of the final state.

A design sees only the data, so a pass under uniform priors gives the law at any theta:

    P_theta(x) = P_uniform(x) (nC + 1) Binomial(sC; nC, thetaC) (nD + 1) Binomial(sD; nD, thetaD)

The factor separates by arm, so many theta cost a few matrix products a block.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from ..arrays import Floats, Ints
from ..forward.law import Law
from ..forward.layer import block_of, live_blocks
from ..inference.tests import TESTS, Thresholds, rejected
from ..runtime.progress import Progress
from ..runtime.workers import Workers


@dataclass(frozen=True)
class Evaluation:
    """One design at one horizon and theta. docs/evaluate.md defines the fields."""

    design: str
    horizon: int
    theta_c: float | None
    theta_d: float | None
    drift: float
    successes_mean: float
    successes_sd: float
    proportion: float
    regret: float
    share_c: float
    share_best: float | None
    prob_wrong_imbalance: float | None
    prob_empty_arm: float
    bias: float | None
    rmse: float | None
    bias_c: float | None
    se_c: float | None
    bias_d: float | None
    se_d: float | None
    mass_dropped: float
    alpha: float | None = None
    reject_z: float | None = None
    reject_fisher: float | None = None
    reject_exact: float | None = None


class Points(NamedTuple):
    """Success rates for C and D: taken in pairs or, if `crossed`, each of C with each of D."""

    c: Floats
    d: Floats
    crossed: bool = False

    def pairs(self) -> tuple[Floats, Floats]:
        if self.crossed:
            return self.c.repeat(len(self.d)), np.tile(self.d, len(self.c))
        return self.c, self.d

    def combine(self, by_c: Floats, by_d: Floats) -> Floats:
        """For each point, the inner product of its row for C and its row for D."""
        return np.asarray(
            (by_c @ by_d.T).ravel() if self.crossed else np.einsum("ij,ij->i", by_c, by_d)
        )


def _powers(n: int, s: Ints, rates: Floats, reweight: bool) -> Floats:
    """By power (0, 1, 2), rate and s: the weight of s successes, times (s - n rate)^power."""
    rate = rates[:, None]
    weight = np.ones((len(rates), len(s)))
    if reweight:
        ways = gammaln(n + 2) - gammaln(s + 1) - gammaln(n - s + 1)
        logs = ways + xlogy(s, rate) + xlog1py(n - s, -rate)
        weight = np.exp(logs) * (logs > -100)  # denormal products would be slow
    surplus = s - n * rate
    return np.stack([weight, weight * surplus, weight * surplus**2])


def _block_sums(
    law: Law, points: Points, reweight: bool, thresholds: Thresholds | None, nD: int
) -> dict[str, Any]:
    """A block's part of each sum. c and d stand for the arms' surpluses of successes."""
    block, horizon = block_of(law.layer, nD), law.horizon
    nC, (theta_c, theta_d) = block.nC, points.pairs()
    by_c, by_d = (
        _powers(nC, block.sC, points.c, reweight),
        _powers(nD, block.sD, points.d, reweight),
    )
    folded = by_d @ block.mass
    mass, c, d, cc, dd, cd = (
        points.combine(by_c[i], folded[j])
        for i, j in ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
    )
    # Successes are counted from T max(theta), which keeps their variance from cancelling.
    centre = nC * theta_c + nD * theta_d - horizon * np.maximum(theta_c, theta_d)
    lead_of_worse = np.sign(theta_d - theta_c) * (nC - nD)
    sums = {
        "mass": mass,
        "successes": centre * mass + c + d,
        "squares": centre * (centre * mass + 2 * (c + d)) + cc + 2 * cd + dd,
        "on_c": nC * mass,
        "wrong": mass * (10 * lead_of_worse > horizon),
    }
    if nC and nD:
        sums |= {"both": mass, "c": c / nC, "d": d / nD}
        sums |= {"cc": cc / nC**2, "dd": dd / nD**2, "cd": cd / (nC * nD)}
    else:
        sums["empty"] = mass
    if thresholds:
        for test, part in zip(TESTS, by_d[0] @ rejected(block, thresholds), strict=True):
            sums[test] = points.combine(by_c[0], part)
    return sums


def _deviation(squares: Floats, mean: Floats) -> Floats:
    """A variance within rounding of zero is zero."""
    variance = squares - mean**2
    return np.sqrt(np.where(variance > 1e-13 * squares, variance, 0 * variance))


def measure(
    law: Law,
    points: Points,
    reweight: bool,
    thresholds: Thresholds | None,
    workers: Workers,
    progress: Progress,
) -> dict[str, Floats]:
    """The fields of an Evaluation, by point, with NaN where they are undefined."""
    horizon, (theta_c, theta_d) = law.horizon, points.pairs()
    sums: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(len(theta_c)))
    task = partial(_block_sums, law, points, reweight, thresholds)
    for part in workers.map(task, live_blocks(law.layer), progress):
        for name, values in part.items():
            sums[name] += values
    mass = sums["mass"]
    dropped = np.maximum(1 - mass, 0)
    both = np.where(sums["both"] > 1e6 * (dropped + 1e-15), sums["both"], np.nan)
    c, d, cc, dd, cd = (sums[name] / both for name in ("c", "d", "cc", "dd", "cd"))
    surplus, share_c = sums["successes"] / mass, sums["on_c"] / mass / horizon
    successes = horizon * np.maximum(theta_c, theta_d) + surplus
    unequal = np.where(theta_c == theta_d, np.nan, 1)
    return {
        "successes_mean": successes,
        "successes_sd": _deviation(sums["squares"] / mass, surplus),
        "proportion": successes / horizon,
        "regret": np.maximum(0 - surplus, 0) * (theta_c != theta_d),
        "share_c": share_c,
        "share_best": unequal * np.where(theta_c > theta_d, share_c, 1 - share_c),
        "prob_wrong_imbalance": unequal * sums["wrong"] / mass,
        "prob_empty_arm": sums["empty"] / mass,
        "bias": d - c,
        "rmse": np.sqrt(np.maximum(cc - 2 * cd + dd, 0)),
        "bias_c": c,
        "se_c": _deviation(cc, c),
        "bias_d": d,
        "se_d": _deviation(dd, d),
        "mass_dropped": dropped,
        **{f"reject_{test}": np.minimum(sums[test] / mass, 1) for test in TESTS if thresholds},
    }
