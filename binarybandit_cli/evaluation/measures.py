"""Operating characteristics, from sums over the ways in which a trial ends."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats
from ..design import Design
from ..forward.endings import Ending
from ..forward.layer import Layer
from ..inference.tests import TAILS, TESTS
from ..runtime.progress import Progress, shares_of, unwatched
from ..runtime.workers import Workers
from .sums import View, sums_of

AT_ONCE = 2**14  # endings times points

Fields = dict[str, Any]
Endings = Iterable[tuple[Layer, list[Ending]]]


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
    cohort: int | None = None
    delay: int | None = None
    one_sided: bool | None = None
    looks: tuple[int, ...] | None = None
    efficacy: tuple[float | None, ...] | None = None
    futility: float | None = None
    stop_if_best: float | None = None
    subjects_mean: float | None = None
    reject_for_d: float | None = None
    reject_for_c: float | None = None
    prob_futile: float | None = None
    prob_stop: tuple[float, ...] | None = None
    prob_under_minimum: float | None = None
    reject_unconditional: float | None = None
    reject_z_d: float | None = None
    reject_z_c: float | None = None
    reject_fisher_d: float | None = None
    reject_fisher_c: float | None = None
    reject_exact_d: float | None = None
    reject_exact_c: float | None = None
    reject_unconditional_d: float | None = None
    reject_unconditional_c: float | None = None
    level: float | None = None
    coverage: float | None = None
    mean_width: float | None = None


NAMES = [field.name for field in fields(Evaluation)]
OPTIONAL = NAMES[NAMES.index("cohort") :]
OF_THE_TESTS = NAMES[NAMES.index("reject_unconditional") : NAMES.index("level")]
OF_THE_INTERVAL = NAMES[NAMES.index("level") :]


def records_of(results: Sequence[Evaluation]) -> list[Fields]:
    """Without the optional fields that no result has."""
    unused = {name for name in OPTIONAL if all(getattr(x, name) is None for x in results)}
    return [{name: x for name, x in vars(row).items() if name not in unused} for row in results]


def _deviation(squares: Floats, mean: Floats) -> Floats:
    """A variance within rounding of zero is zero."""
    variance = squares - mean**2
    return np.sqrt(np.where(variance > 1e-13 * squares, variance, 0 * variance))


def measure(
    design: Design, endings: Endings, views: Sequence[View], workers: Workers, progress: Progress
) -> list[Fields]:
    """For each view of one pass, the fields of an Evaluation by point: NaN where undefined."""
    totals = [defaultdict[str, Floats](partial(np.zeros, len(x.points.pairs()[0]))) for x in views]
    for layer, found in endings:
        last = progress if layer.t == design.problem.horizon else unwatched
        for view, sums, stage in zip(views, totals, shares_of(last, [1] * len(views)), strict=True):
            size = min(AT_ONCE // len(sums["mass"]) + 1, 64)
            runs = [found[at : at + size] for at in range(0, len(found), size)]
            for part in workers.map(partial(sums_of, design, view), runs, stage):
                for name, values in part.items():
                    sums[name] += values
    return [
        _fields(design, *pair) | _stops(design, pair[1]) for pair in zip(views, totals, strict=True)
    ]


def _stops(design: Design, sums: dict[str, Floats]) -> Fields:
    names = {"prob_under_minimum": "short"} if design.problem.min_per_arm else {}
    if not design.stopping.decides:
        return {name: sums[key] / sums["mass"] for name, key in names.items()}
    names |= {
        "subjects_mean": "enrolled",
        "reject_for_d": "D",
        "reject_for_c": "C",
        "prob_futile": "FUTILE",
    }
    stops = np.reshape([sums[f"at {t}"] for t in design.stopping.look], (-1, len(sums["mass"])))
    return {name: sums[key] / sums["mass"] for name, key in names.items()} | {
        "prob_stop": (stops / sums["mass"]).T
    }


def _fields(design: Design, view: View, sums: dict[str, Floats]) -> Fields:
    horizon, (theta_c, theta_d) = design.problem.horizon, view.points.pairs()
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
        **_inferences(sums),
    }


def _inferences(sums: dict[str, Floats]) -> Fields:
    found: Fields = {}
    for test in (x for x in TESTS if f"{x}_d" in sums):
        tails = {f"reject_{test}_{tail}": sums[f"{test}_{tail}"] for tail in TAILS}
        found |= tails | {f"reject_{test}": np.add(*tails.values())}
    if "covered" in sums:
        found["coverage"] = sums["covered"]
    rates = {name: np.minimum(x / sums["mass"], 1) for name, x in found.items()}
    return rates | ({"mean_width": sums["width"] / sums["mass"]} if "width" in sums else {})
