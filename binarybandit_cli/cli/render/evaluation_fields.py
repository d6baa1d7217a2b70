"""The fields of evaluations, and the words for them, in tables and pictures alike."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from ...arrays import Floats
from ...evaluation.measures import Evaluation
from ...inference.tests import TAILS, TESTS

Results = Sequence[Evaluation]
Result = TypeVar("Result")  # or a simulation

MEASURES = {
    "successes_mean": "Successes",
    "successes_sd": "  standard deviation",
    "proportion": "  proportion",
    "regret": "Regret",
    "share_c": "Share on C",
    "share_best": "Share on the better arm",
    "prob_wrong_imbalance": "P(wrong imbalance)",
    "prob_empty_arm": "P(an arm is empty)",
    "bias": "Bias of D - C",
    "rmse": "RMSE of D - C",
    "prob_under_minimum": "P(under the minimum)",
    "subjects_mean": "Subjects enrolled",
    "reject_for_d": "Decides for D",
    "reject_for_c": "Decides for C",
    "prob_futile": "Stops for futility",
}
for test in TESTS:
    MEASURES[f"reject_{test}"] = f"Rejects: {test} test"
    MEASURES |= {f"reject_{test}_{tail}": f"  for {tail.upper()}" for tail in TAILS}
MEASURES |= {"coverage": "Interval: coverage", "mean_width": "  mean width"}
BY_TAIL = {f"reject_{test}_{tail}" for test in TESTS for tail in TAILS}
REJECTIONS = {"reject": "the decision"} | {f"reject_{test}": f"{test} test" for test in TESTS}


def grouped(results: Sequence[Result], key: Callable[[Result], Any]) -> dict[Any, list[Result]]:
    groups: dict[Any, list[Result]] = {}
    for value, run in groupby(results, key):
        groups.setdefault(value, []).extend(run)
    return groups


def case_of(result: Evaluation) -> str:
    return rates_of(result) + drift_of(result)


def rates_of(result: Evaluation) -> str:
    return "over the priors" if result.theta_c is None else f"theta {theta_of(result)}"


def drift_of(result: Evaluation) -> str:
    return f", drift {result.drift:g}" if result.drift else ""


def is_null(result: Evaluation) -> bool | None:
    """Whether the arms are equal. Over the priors, neither."""
    return None if result.theta_c is None else result.theta_c == result.theta_d


def value_of(result: Any, field: str) -> Any:
    """A field or, for `reject`, the chance of deciding for either arm."""
    if field == "reject" and result.reject_for_d is not None:
        return result.reject_for_d + (result.reject_for_c or 0)
    return getattr(result, field, None)


def values_of(results: Sequence[Any], field: str) -> Floats:
    return np.array([value_of(result, field) for result in results], float)


def present(results: Sequence[Any], fields: dict[str, str]) -> dict[str, str]:
    return {
        x: text for x, text in fields.items() if any(value_of(y, x) is not None for y in results)
    }


def conduct_of(results: Results) -> str:
    """How the trials are run, as far as they all agree."""
    parts = [
        {
            f", {name.replace('_', '-')} {getattr(x, name):g}" if getattr(x, name) else ""
            for x in results
        }
        for name in ("cohort", "delay", "alpha", "stop_if_best", "level")
    ]
    parts.append({", one-sided" * bool(x.one_sided) for x in results})
    return "".join(part.pop() for part in parts if len(part) == 1)


def theta_of(result: Evaluation) -> str:
    return f"{result.theta_c:g} {result.theta_d:g}"
