"""How many arms an evaluation is for, and its settings in the terms that suit so many."""

from typing import Any

from ..checks import listed, real, whole
from ..designs.resolve import arms_implied, arms_of
from ..errors import InputError
from ..model import arm_priors, require_arms

SIMULATED = "cohort", "delay", "stop_if_best"  # what bb simulate takes for three arms
FOR_THREE = "horizon", "threads", "progress"
IDLE: dict[str, Any] = {"drift": 0, "level": 0.95, "cohort": 1, "delay": 0}  # as if not given


def by_arms(
    design: Any, means: Any, arms: int | None, prior_arm: Any, **settings: Any
) -> tuple[int, dict[str, Any]]:
    """With two arms, the means become `theta`, and the arms' priors `prior_c` and `prior_d`."""
    means = [tuple(real("Each mean", x, 0, 1) for x in listed(row)) for row in listed(means, 1)]
    count = _count(design, means, arms, listed(prior_arm, 1))
    priors = arm_priors(prior_arm, count) if listed(prior_arm) else (None,) * count
    if count == 3:
        _refuse_others(settings)
        kept = {name: x for name, x in settings.items() if name in FOR_THREE}
        return count, kept | {"means": list(dict.fromkeys(means)), "priors": priors}
    if listed(prior_arm):
        if listed(settings["prior_c"]) or listed(settings["prior_d"]):
            raise InputError(
                "Give the priors either with --prior-arm, or with --prior-c and --prior-d."
            )
        settings["prior_c"], settings["prior_d"] = priors
    return count, settings | {"theta": [*listed(settings["theta"], 1), *means]}


def _count(design: Any, means: list[Any], arms: int | None, priors: list[Any]) -> int:
    counts = {len(row) for row in means}
    if len(counts) > 1:
        raise InputError("Every --means must have the same number of arms.")
    if arms is not None and counts - {whole("The number of arms", arms, 2, 10**9)}:
        raise InputError(f"--means has {counts.pop()} rates, and --arms is {arms}.")
    count = counts.pop() if counts else arms or arms_implied(design, priors)
    if means or arms:
        require_arms("The stored design", (arms_of(design) or count,), count)
    if count < 2:
        raise InputError("Give --means a rate for each arm, as in 0.3,0.5.")
    if count > 3:
        raise InputError(f"Exact results are for two arms or three. For {count}, use bb simulate.")
    return count


def _refuse_others(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        idle = name in IDLE and listed(value) == [IDLE[name]]
        if idle or name in FOR_THREE or value is False or not listed(value):
            continue
        remedy = "Leave it out, or compare designs with bb simulate."
        if name in SIMULATED:
            remedy = "For three arms, use bb simulate."
        elif name in ("theta", "null", "grid"):
            remedy = "Give three rates with --means, as in 0.3,0.4,0.5, here or to bb simulate."
        elif name in ("prior_c", "prior_d"):
            remedy = "Use --prior-arm, here or in bb simulate."
        raise InputError(
            f"bb evaluate takes --{name.replace('_', '-')} for two arms only. {remedy}"
        )
