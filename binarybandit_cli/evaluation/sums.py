"""What one ending adds to the sums behind each measure.

A design sees only the data, so a pass under uniform priors gives the law at any theta:

    P_theta(x) = P_uniform(x) (nC + 1) Binomial(sC; nC, thetaC) (nD + 1) Binomial(sD; nD, thetaD)

The factor separates by arm, so many theta cost a few matrix products a block.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..design import Design
from ..evidence.decisions import Decision
from ..forward.endings import Ending
from ..inference.tests import Thresholds, log_factorials, rejected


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


class View(NamedTuple):
    """How the masses of a pass are read."""

    points: Points  # with a drift, the rates halfway through; over the priors, their means
    reweight: bool = False  # the pass was under uniform priors
    over_priors: bool = False
    drift: float = 0.0
    thresholds: Thresholds | None = None


class Moments(NamedTuple):
    """Of an ending's mass. c and d are the arms' successes seen, less their means."""

    mass: Floats
    c: Floats
    d: Floats
    cc: Floats
    dd: Floats
    cd: Floats


def _powers(n: int, s: Ints, rates: Floats, reweight: bool) -> Floats:
    """By power (0, 1, 2), rate and s: the weight of s successes, times (s - n rate)^power."""
    rate = rates[:, None]
    weight = np.ones((len(rates), len(s)))
    if reweight:
        f, (won, lost) = log_factorials(n + 1), np.log(np.maximum([rate, 1 - rate], 1e-300))
        logs = f[n + 1] - f[s] - f[n - s] + s * won + (n - s) * lost
        weight = np.exp(np.maximum(logs, -100)) * (logs > -100)  # denormal products would be slow
    surplus = s - n * rate
    return np.stack([weight, weight * surplus, weight * surplus**2])


def _of_all_subjects(design: Design, view: View, ending: Ending, seen: Moments) -> dict[str, Any]:
    """Successes and shares count all T subjects. Those not seen add their mean and variance."""
    horizon, (theta_c, theta_d) = design.problem.horizon, view.points.pairs()
    (nC, nD, *_), (mass, c, d, cc, dd, cd) = ending.block, seen
    counts = np.flatnonzero(ending.pending)[:, None]
    unseen, weights = horizon - nC - nD, ending.pending[counts[:, 0]]
    more_c = counts + (unseen + 1 - len(ending.pending)) * (not ending.rest_on_d)
    more_d, spread = unseen - more_c, 0.0
    # Over the priors, each success seen raises the later ones' chances by 1 / (a + b + n).
    rise_c, rise_d = view.over_priors / (np.sum(design.problem.priors, axis=1) + (nC, nD))
    for more, rise, rate, x, xx in (
        (more_c, rise_c, theta_c, c, cc),
        (more_d, rise_d, theta_d, d, dd),
    ):
        mixed = rate * (1 - rate) * mass + (1 - 2 * rate) * rise * x - rise**2 * xx
        spread += more * (1 + more * rise) / (1 + rise) * mixed
    by_c, by_d = 1 + more_c * rise_c, 1 + more_d * rise_d
    # Successes are counted from T max(theta), which keeps their variance from cancelling.
    centre = (nC + more_c) * theta_c + (nD + more_d) * theta_d
    centre += view.drift * unseen * (nC + nD) / max(2 * horizon - 2, 1) - horizon * np.maximum(
        theta_c, theta_d
    )
    surplus = by_c * c + by_d * d
    squares = (
        centre * (centre * mass + 2 * surplus) + by_c**2 * cc + 2 * by_c * by_d * cd + by_d**2 * dd
    )
    lead_of_worse = np.sign(theta_d - theta_c) * (2 * (nC + more_c) - horizon)
    sums = {
        "successes": centre * mass + surplus,
        "squares": squares + (ending.variance * mass if view.drift else spread),
        "on_c": (nC + more_c) * mass,
        "wrong": mass * (10 * lead_of_worse > horizon),
    }
    return {name: weights @ values for name, values in sums.items()}


def sums_of(design: Design, view: View, ending: Ending) -> dict[str, Any]:
    block, points = ending.block, view.points
    nC, nD, t = block.nC, block.nD, block.nC + block.nD
    by_c = _powers(nC, block.sC, points.c, view.reweight)
    by_d = _powers(nD, block.sD, points.d, view.reweight)
    folded, orders = by_d @ block.mass, ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
    mass, c, d, cc, dd, cd = seen = Moments(
        *(points.combine(by_c[i], folded[j]) for i, j in orders)
    )
    sums = _of_all_subjects(design, view, ending, seen)
    sums |= {"mass": mass, f"at {t}": mass, "enrolled": (t + len(ending.pending) - 1) * mass}
    if t == design.problem.horizon and min(nC, nD) < design.problem.min_per_arm:
        sums["short"] = mass
    if nC and nD:
        sums |= {"both": mass, "c": c / nC, "d": d / nD}
        sums |= {"cc": cc / nC**2, "dd": dd / nD**2, "cd": cd / (nC * nD)}
    else:
        sums["empty"] = mass
    parts = rejected(block, view.thresholds) if view.thresholds else {}
    for decision in (
        (Decision.C, Decision.D, Decision.FUTILE) if ending.decisions is not None else ()
    ):
        parts[decision.name] = block.mass * (ending.decisions == decision)
    return sums | {name: points.combine(by_c[0], by_d[0] @ part) for name, part in parts.items()}
