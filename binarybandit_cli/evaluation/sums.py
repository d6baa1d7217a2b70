"""What some endings add to the sums behind each measure.

A design sees only the data, so a pass under uniform priors gives the law at any theta:

    P_theta(x) = P_uniform(x) (nC + 1) Binomial(sC; nC, thetaC) (nD + 1) Binomial(sD; nD, thetaD)

The factor separates by arm, so many theta cost a few matrix products a block.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..design import Design
from ..evidence.decisions import Decision
from ..forward.endings import Ending
from ..inference.interval import Limits
from ..inference.surface import binomials
from ..inference.tests import Thresholds, rejected

Sums = dict[str, Any]

# In each of the Moments.
POWERS_OF_C, POWERS_OF_D = np.array([0, 1, 0, 2, 0, 1]), np.array([0, 0, 1, 0, 2, 1])


class Points(NamedTuple):
    """Success rates for C and D: taken in pairs or, if `crossed`, each of C with each of D."""

    c: Floats
    d: Floats
    crossed: bool = False

    def pairs(self) -> tuple[Floats, Floats]:
        if self.crossed:
            return self.c.repeat(len(self.d)), np.tile(self.d, len(self.c))
        return self.c, self.d

    def differences(self) -> Floats:
        theta_c, theta_d = self.pairs()
        return (theta_d - theta_c).round(12)

    def combine(self, by_c: Floats, by_d: Floats) -> Floats:
        """For each point, the inner product of its row for C and its row for D."""
        if self.crossed:
            return np.asarray(by_c @ by_d.swapaxes(-1, -2)).reshape(*by_c.shape[:-2], -1)
        return np.asarray(np.vecdot(by_c, by_d))


class View(NamedTuple):
    """How the masses of a pass are read."""

    points: Points  # with a drift, the rates halfway through; over the priors, their means
    reweight: bool = False  # the pass was under uniform priors
    over_priors: bool = False
    drift: float = 0.0
    thresholds: Thresholds | None = None
    limits: Limits | None = None  # of the interval


class Moments(NamedTuple):
    """By ending and point. c and d are the arms' successes seen, less their means."""

    mass: Floats
    c: Floats
    d: Floats
    cc: Floats
    dd: Floats
    cd: Floats


def _powers(n: int, s: Ints, rates: Floats, reweight: bool) -> Floats:
    """By power (0, 1, 2), rate and s: the weight of s successes, times (s - n rate)^power."""
    rate, powers = rates[:, None], np.ones((3, len(rates), len(s)))
    if reweight:
        powers *= (n + 1) * binomials(n, s, rates)
    surplus = s - n * rate
    powers[1:] *= surplus
    powers[2] *= surplus
    return powers


def _coverage(
    points: Points, mass: Floats, limits: tuple[Floats, Floats], by_c: Floats, by_d: Floats
) -> Floats:
    """The points with one difference are covered in the same states."""
    (low, high), differences = limits, points.differences()
    covered, places = np.zeros(len(differences)), np.arange(len(differences))
    c, d = np.divmod(places, len(points.d)) if points.crossed else (places, places)
    for difference in np.unique(differences):
        part, at = mass * (low <= difference + 1e-9), differences == difference
        part *= difference - 1e-9 <= high
        covered[at] = np.vecdot(by_c[c[at]], by_d[d[at]] @ part)
    return covered


def _moments(view: View, ending: Ending, sums: Sums) -> Floats:
    """Those of one ending. It adds to the sums whatever depends on the state itself."""
    block, points = ending.block, view.points
    by_c = _powers(block.nC, block.sC, points.c, view.reweight)
    by_d = _powers(block.nD, block.sD, points.d, view.reweight)
    moments = points.combine(by_c[POWERS_OF_C], (by_d @ block.mass)[POWERS_OF_D])
    stop = ending.decisions if isinstance(ending.decisions, Decision) else Decision.CONTINUE
    parts = rejected(block, stop, view.thresholds) if view.thresholds else {}
    if view.limits:
        low, high = view.limits(block, stop)
        parts["width"] = block.mass * np.where(block.mass > 0, high - low, 0)
        sums["covered"] += _coverage(points, block.mass, (low, high), by_c[0], by_d[0])
    if isinstance(ending.decisions, Decision):
        sums[ending.decisions.name] += moments[0]
    else:
        parts |= {x.name: block.mass * (ending.decisions == x) for x in (Decision.C, Decision.D)}
    for name, part in parts.items():
        sums[name] += points.combine(by_c[0], by_d[0] @ part)
    return moments


def _of_all_subjects(design: Design, view: View, endings: Sequence[Ending], seen: Moments) -> Sums:
    """Successes and shares count all T subjects. Those not seen add their mean and variance."""
    horizon, (theta_c, theta_d) = design.problem.horizon, view.points.pairs()
    t, pending = endings[0].block.nC + endings[0].block.nD, np.array([x.pending for x in endings])
    which, counts = pending.nonzero()
    nC, to_d, variance = np.array([(x.block.nC, x.rest_on_d, x.variance) for x in endings])[
        which
    ].T[..., None]
    mass, c, d, cc, dd, cd = (x[which] for x in seen)
    more_c = counts[:, None] + (horizon - t + 1 - pending.shape[1]) * (1 - to_d)
    more_d, on_c, spread = horizon - t - more_c, nC + more_c, variance * mass if view.drift else 0
    # Over the priors, each success seen raises the later ones' chances by 1 / (a + b + n).
    prior_c, prior_d = map(sum, design.problem.priors)
    rise_c, rise_d = view.over_priors / (prior_c + nC), view.over_priors / (prior_d + t - nC)
    arms = (more_c, rise_c, theta_c, c, cc), (more_d, rise_d, theta_d, d, dd)
    for more, rise, rate, x, xx in arms if t < horizon and not view.drift else ():
        mixed = rate * (1 - rate) * mass + (1 - 2 * rate) * rise * x - rise**2 * xx
        spread += more * (1 + more * rise) / (1 + rise) * mixed
    by_c, by_d = 1 + more_c * rise_c, 1 + more_d * rise_d
    # Successes are counted from T max(theta), which keeps their variance from cancelling.
    centre = on_c * theta_c + (horizon - on_c) * theta_d - horizon * np.maximum(theta_c, theta_d)
    centre += view.drift * (horizon - t) * t / max(2 * horizon - 2, 1)
    surplus, squares = by_c * c + by_d * d, by_c**2 * cc + 2 * by_c * by_d * cd + by_d**2 * dd
    sums = {
        "successes": centre * mass + surplus,
        "squares": centre * (centre * mass + 2 * surplus) + squares + spread,
        "on_c": on_c * mass,
        "wrong": mass * (10 * np.sign(theta_d - theta_c) * (2 * on_c - horizon) > horizon),
    }
    return {name: pending[which, counts] @ values for name, values in sums.items()}


def sums_of(design: Design, view: View, endings: Sequence[Ending]) -> Sums:
    """Of some endings at one look, or at the horizon."""
    sums: Sums = defaultdict(float)
    mass, c, d, cc, dd, cd = seen = Moments(
        *np.stack([_moments(view, x, sums) for x in endings], 1)
    )
    nC, nD = np.array([(x.block.nC, x.block.nD) for x in endings]).T
    t, both, total = int(nC[0] + nD[0]), nC * nD > 0, mass.sum(axis=0)
    per_c, per_d = both / np.maximum(nC, 1), both / np.maximum(nD, 1)
    short = (np.minimum(nC, nD) < design.problem.min_per_arm) & (t == design.problem.horizon)
    sums |= {"mass": total, f"at {t}": total, "enrolled": (t + len(endings[0].pending) - 1) * total}
    sums |= {"short": short @ mass, "both": both @ mass, "empty": ~both @ mass}
    sums |= {"c": per_c @ c, "d": per_d @ d, "cc": per_c**2 @ cc, "dd": per_d**2 @ dd}
    return sums | {"cd": per_c * per_d @ cd} | _of_all_subjects(design, view, endings, seen)
