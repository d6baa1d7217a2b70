"""A trial's analysis, for a person."""

from textwrap import fill
from typing import TYPE_CHECKING, Any

import click

from .analysis_words import audit, lead, omissions, p_text
from .output import print_table, printable, readable

if TYPE_CHECKING:
    from ...trial.analysis import Analysis

TESTS = {
    "exact": "exact under this design",
    "unconditional": "unconditional",
    "rerandomized": "by re-randomisation",
}


def cells(*values: Any) -> list[str]:
    return [readable("", value, 3) for value in values]


def within(value: float | None, low: float, high: float) -> float | str | None:
    if value is None or low <= value <= high:
        return value
    return f"under {low:g}" if value < low else f"over {high:g}"


def say(text: str) -> None:
    click.echo(fill(printable(text), 80, break_on_hyphens=False))


def _print_arms(x: "Analysis") -> None:
    arms = [
        cells(x.label_c, x.sC, x.fC, x.rate_c, x.mean_c, f"{x.low_c:.3f} to {x.high_c:.3f}"),
        cells(x.label_d, x.sD, x.fD, x.rate_d, x.mean_d, f"{x.low_d:.3f} to {x.high_d:.3f}"),
    ]
    header = (
        "arm",
        "successes",
        "failures",
        "rate",
        "posterior mean",
        f"{100 * x.level:g}% interval",
    )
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
            [cells(x.label_c, *c), cells(x.label_d, *d)],
            ("arm", "successes", "failures"),
            title=f"Later subjects, not analysed, with {unknown}{x.later_pending} pending",
        )


def _print_difference(x: "Analysis") -> None:
    level = f"{100 * x.level:g}%"
    kind = "exact interval" if x.interval == "exact" else "score interval (approximate)"
    lines = {
        f"Difference in rates, {x.label_d} - {x.label_c}": x.difference,
        "Adjusted for the design": x.estimate,
        f"{level} {kind}": x.interval and f"{x.low:z.3f} to {x.high:z.3f}",
        f"{level} posterior interval": f"{x.posterior_low:z.3f} to {x.posterior_high:z.3f}",
        f"Posterior P({x.label_d} is better)": within(x.prob_d_better, 0.001, 0.999),
    }
    p = "One-sided p" if x.one_sided else "p"
    lines |= {f"{p}, {name}": p_text(x, test) for test, name in TESTS.items() if test != x.planned}
    lines[f"{p}, z test (ignores the design)"] = within(x.p_z, 1e-300, 1)
    lines[f"{p}, Fisher (ignores the design)"] = within(x.p_fisher, 1e-300, 1)
    print_table([cells(*line) for line in lines.items() if line[1] is not None], left=2)


def print_analysis(x: "Analysis") -> None:
    for sentence in (sentences := lead(x)):
        say(sentence)
    if sentences:
        click.echo()
    _print_arms(x)
    _print_later(x)
    _print_difference(x)
    click.echo()
    for sentence in audit(x), *omissions(x):
        say(sentence)
