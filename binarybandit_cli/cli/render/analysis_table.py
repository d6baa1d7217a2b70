"""A trial's analysis, for a person."""

from textwrap import fill
from typing import TYPE_CHECKING, Any

import click

from .output import print_table, printable, readable

if TYPE_CHECKING:
    from ...trial.analysis import Analysis


def _cells(*values: Any) -> list[str]:
    return [readable("", value, 3) for value in values]


def _within(value: float | None, low: float, high: float) -> float | str | None:
    if value is None or low <= value <= high:
        return value
    return f"under {low:g}" if value < low else f"over {high:g}"


def _say(text: str) -> None:
    click.echo(fill(printable(text), 80, break_on_hyphens=False))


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


def _print_decision(x: "Analysis") -> None:
    _say(_decision(x))
    if x.decision:
        _say(_grounds(x))
    if x.caveat:
        _say(f"The design's error rates may not hold for this trial. {x.caveat}")
    elif x.decision and x.coding is None:
        _say("This assumes the design was followed, with no outcome late and no earlier stop.")
    click.echo()


def _print_arms(x: "Analysis") -> None:
    arms = [
        _cells(x.label_c, x.sC, x.fC, x.rate_c, x.mean_c, f"{x.low_c:.3f} to {x.high_c:.3f}"),
        _cells(x.label_d, x.sD, x.fD, x.rate_d, x.mean_d, f"{x.low_d:.3f} to {x.high_d:.3f}"),
    ]
    header = "arm", "successes", "failures", "rate", "posterior mean", "95% interval"
    unknown = f", {x.missing} missing" * bool(x.missing) + f" and {x.pending} pending"
    title = f"{x.sC + x.fC + x.sD + x.fD} outcomes{unknown}, of {x.look or x.horizon}"
    print_table(
        arms, header, title=title + f"\nColumn {printable(x.coding or '')}" * bool(x.coding)
    )


def _print_later(x: "Analysis") -> None:
    c, d = (x.later_sC, x.later_fC), (x.later_sD, x.later_fD)
    if any((*c, *d, x.later_pending, x.later_missing)):
        unknown = f"{x.later_missing} missing and " * bool(x.later_missing)
        print_table(
            [_cells(x.label_c, *c), _cells(x.label_d, *d)],
            ("arm", "successes", "failures"),
            title=f"Later subjects, not analysed, with {unknown}{x.later_pending} pending",
        )


def print_analysis(x: "Analysis", keyed: bool) -> None:
    if x.efficacy is not None:
        _print_decision(x)
    _print_arms(x)
    _print_later(x)
    p, exact = "One-sided p" if x.one_sided else "p", x.p_exact
    tests = {
        f"{p}, exact under this design": f"under {exact:g}" if x.p_exact_is_bound else exact,
        f"{p}, z test (ignores the design)": _within(x.p_z, 1e-300, 1),
        f"{p}, Fisher (ignores the design)": _within(x.p_fisher, 1e-300, 1),
    }
    lines = {
        f"Difference in rates, {x.label_d} - {x.label_c}": x.difference,
        f"Posterior P({x.label_d} is better)": _within(x.prob_d_better, 0.001, 0.999),
        **({} if x.p_z is None else tests),
        "Allocations checked" + ", with no key" * (not keyed): x.checked,
    }
    print_table([_cells(*line) for line in lines.items()], left=2)
    if x.withheld:
        click.echo()
        _say(f"No exact p-value. {x.withheld}")
    elif x.coding is None:
        click.echo("\nThe exact p-value assumes the design was followed, with no outcome late.")
