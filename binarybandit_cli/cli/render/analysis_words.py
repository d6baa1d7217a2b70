"""The sentences of a trial's analysis: its decision, its planned test and its audit."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .output import readable

if TYPE_CHECKING:
    from ...trial.analysis import Analysis
    from ...trial.comparisons import ManyArmAnalysis

NAMES = {
    "exact": "exact p-value",
    "unconditional": "unconditional p-value",
    "rerandomized": "re-randomisation p-value",
    "interval": "exact interval",
    "estimate": "adjusted difference",
}
TESTS = {
    "exact": "Exact test under this design, given the total successes",
    "unconditional": "Unconditional exact test under this design",
    "rerandomized": "Re-randomisation test",
}


def p_text(x: "Analysis", test: str) -> str | None:
    if (p := getattr(x, f"p_{test}")) is None:
        return None
    if test == "exact" and x.p_exact_is_bound or p <= 1e-150:
        return f"under {p if test == 'exact' else 1e-150:g}"
    return readable("", p, 3)


def decision(x: "Analysis | ManyArmAnalysis", better: str | None, futile: bool = False) -> str:
    if x.decision is None:
        return "No decision yet. An analysis needs all its subjects, with no outcome pending."
    word = "best" if hasattr(x, "arms") else "better"
    if x.look == x.horizon:
        verdict = f"{better} is {word}" if better else f"no arm was shown to be {word}"
        return f"Decision at the end: {verdict}."
    verdict = "stop for futility" if futile else "continue"
    verdict = f"stop, {better} is {word}" if better else verdict
    return f"Decision at the look at {x.look} subjects: {verdict}."


def _grounds(x: "Analysis") -> str:
    if x.decision == "futile":
        return (
            f"z is {x.z:z.3f}, and the boundary for futility is {x.futility:g}. It is only advice."
        )
    if x.boundary is None:
        return f"z is {x.z:z.3f}, and no z can reject at this analysis."
    if not x.efficacy:
        return f"z is {x.z:z.3f}. An arm needs a posterior P(best) of {x.boundary:g}."
    return f"z is {x.z:z.3f}, and the boundary is {'' if x.one_sided else '±'}{x.boundary:.3f}."


def _assumption(x: "Analysis") -> str:
    if x.planned == "rerandomized":
        return (
            "It assumes that the design was followed. It asks if the arm changed any outcome, or "
            "when or whether one was known, and it holds under any drift."
        )
    timely = ", with no outcome late," * (not x.off_schedule and not x.missing)
    lost = " Whether an outcome is missing must not depend on what it would have been."
    steady = f"It assumes that the design was followed{timely} and that the rates did not drift."
    return steady + lost * bool(x.missing)


def _test(x: "Analysis") -> Iterator[str]:
    if p := p_text(x, x.planned):
        sided = "one" if x.one_sided else "two"
        yield f"{TESTS[x.planned]}: {sided}-sided p {p if p.startswith('under') else f'= {p}'}."
        yield _assumption(x)


def _verdict(x: "Analysis") -> Iterator[str]:
    if x.doubt:
        yield "The audit does not confirm that the design was followed."
    yield decision(
        x, {"C": x.label_c, "D": x.label_d}.get(x.decision or ""), x.decision == "futile"
    )
    if x.decision:
        yield _grounds(x)
    if x.caveat:
        yield f"The design's error rates may not hold for this trial. {x.caveat}"
    elif x.decision and x.coding is None:
        yield "This assumes the design was followed, with no outcome late and no earlier stop."
    if x.doubt and x.look not in (None, x.horizon):
        yield "With no journal or dates, the log's order decides which subjects are in a look."
    if x.overdue:
        yield x.overdue


def lead(x: "Analysis") -> list[str]:
    """The planned test, and the decision if the design makes one. The surer comes first."""
    test, verdict = list(_test(x)), list(_verdict(x)) if x.efficacy is not None else []
    if test and verdict and x.planned == "rerandomized":
        return [*test, "Where it disagrees with the decision below, rely on this test.", *verdict]
    if x.decision in ("C", "D") and x.low is not None and x.high is not None and x.low < 0 < x.high:
        test.append("The interval comes from other tests, and so can include 0 when this rejects.")
    return verdict + test


def audit(x: "Analysis | ManyArmAnalysis") -> str:
    if x.checked is None:
        return "Audit: there is no log. The counts and the trial's conduct are taken on your word."
    if x.doubt:
        return f"Audit: the conduct is not confirmed. {x.doubt}"
    late = (
        f" Of the outcomes due before the last one, {x.off_schedule} came late, changed or never "
        "came, which is no breach."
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
