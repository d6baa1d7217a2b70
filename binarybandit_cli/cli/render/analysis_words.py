"""The sentences of a trial's analysis: its decision, its planned test and its audit."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .output import readable

if TYPE_CHECKING:
    from ...trial.analysis import Analysis

NAMES = {
    "exact": "exact p-value",
    "unconditional": "unconditional p-value",
    "rerandomized": "re-randomisation p-value",
    "interval": "exact interval",
    "estimate": "adjusted difference",
}
STEADY = "the design was followed, with no outcome late, and that the rates did not drift"
TESTS = {
    "exact": ("Exact test under this design, given the total successes", STEADY),
    "unconditional": ("Unconditional exact test under this design", STEADY),
    "rerandomized": (
        "Re-randomisation test",
        "the design was followed. It asks if the arm changed any outcome, or when or whether one "
        "was known, and it holds under any drift",
    ),
}


def p_text(x: "Analysis", test: str) -> str | None:
    if (p := getattr(x, f"p_{test}")) is None:
        return None
    if test == "exact" and x.p_exact_is_bound or p <= 1e-150:
        return f"under {p if test == 'exact' else 1e-150:g}"
    return readable("", p, 3)


def _decision(x: "Analysis") -> str:
    if x.decision is None:
        return "No decision yet. An analysis needs all its subjects, with no outcome pending."
    better = {"C": x.label_c, "D": x.label_d}.get(x.decision)
    if x.look == x.horizon:
        verdict = f"{better} is better" if better else "no arm was shown to be better"
        return f"Decision at the end: {verdict}."
    verdict = "stop for futility" if x.decision == "futile" else "continue"
    verdict = f"stop, {better} is better" if better else verdict
    return f"Decision at the look at {x.look} subjects: {verdict}."


def _grounds(x: "Analysis") -> str:
    if x.boundary is None:
        return f"z is {x.z:.3f}, and no z can reject at this analysis."
    if not x.efficacy:
        return f"z is {x.z:.3f}. An arm needs a posterior P(best) of {x.boundary:g}."
    return f"z is {x.z:.3f}, and the boundary is {'' if x.one_sided else '±'}{x.boundary:.3f}."


def lead(x: "Analysis") -> Iterator[str]:
    """The decision, if the design makes one, and the planned test."""
    if x.efficacy is not None:
        yield _decision(x)
        if x.decision:
            yield _grounds(x)
        if x.caveat:
            yield f"The design's error rates may not hold for this trial. {x.caveat}"
        elif x.decision and x.coding is None:
            yield "This assumes the design was followed, with no outcome late and no earlier stop."
        if x.overdue:
            yield x.overdue
    if p := p_text(x, x.planned):
        name, assumption = TESTS[x.planned]
        sided = "one" if x.one_sided else "two"
        yield f"{name}: {sided}-sided p {p if p.startswith('under') else f'= {p}'}."
        yield f"It assumes that {assumption}."


def audit(x: "Analysis") -> str:
    if x.checked is None:
        return "Audit: there is no log. The counts and the trial's conduct are taken on your word."
    if x.doubt:
        return f"Audit: the conduct is not confirmed. {x.doubt}"
    late = (
        f" {x.off_schedule} of the outcomes came late, changed or never came, which is no breach."
    )
    return f"Audit: all {x.checked} allocations agree with the design." + late * bool(
        x.off_schedule
    )


def omissions(x: "Analysis") -> Iterator[str]:
    """What is not given, with each reason once."""
    names = defaultdict(list)
    for name, reason in x.reasons.items():
        names["See the audit." if reason == x.doubt else reason].append(NAMES[name])
    for reason, (*others, last) in names.items():
        if not others and last == NAMES["exact"] and x.planned != "exact":
            continue
        everything = len(others) + 1 >= len(NAMES) - 1 and x.p_rerandomized is None
        listed = f"{', '.join(others)} or {last}" if others else last
        listed = "p-value or interval that rests on the design" if everything else listed
        yield f"No {listed}. {reason}"
