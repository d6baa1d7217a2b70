"""The analysis of a trial with more than two arms, for a person."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from .analysis_table import cells, say, within
from .analysis_words import audit, decision
from .output import print_table, printable

if TYPE_CHECKING:
    from ...trial.comparisons import ManyArmAnalysis

FEW = 5  # outcomes on an arm


def _verdict(x: "ManyArmAnalysis") -> Iterator[str]:
    yield decision(x, None if x.decision == "continue" else x.decision)
    if x.decision:
        leader = max(x.arms, key=lambda arm: arm.prob_best)
        yield (
            f"An arm needs a posterior P(best) of {x.boundary:g}, and the highest is "
            f"{leader.label}'s, {leader.prob_best:.4f}. This rule promises no error rate."
        )
    yield from filter(None, (x.caveat, x.overdue))


def _test(x: "ManyArmAnalysis") -> Iterator[str]:
    found = [
        f"{arm.label} ({'better' if (arm.z or 0) > 0 else 'worse'})" for arm in x.arms if arm.reject
    ]
    yield (
        f"Re-randomisation test against {x.control.label}, {'one' if x.one_sided else 'two'}-sided "
        f"at {x.alpha:g}: "
        + (f"it rejects for {', '.join(found)}." if found else "it rejects for no arm.")
    )
    few = [arm for arm in x.arms if (arm.reject or arm.control) and arm.subjects < FEW]
    if found and few:
        sizes = ", ".join(f"{arm.subjects} on {arm.label}" for arm in few)
        yield f"Take care: a rejection rests on very few outcomes ({sizes})."
    yield (
        f"The p-values allow for the {len(x.arms) - 1} comparisons. If the design was followed and "
        "no arm changes any outcome, or when or whether one is known, the chance of any false "
        f"claim is at most {x.alpha:g}, under any drift. That is not promised if some arms differ."
    )


def _print_counts(x: "ManyArmAnalysis") -> None:
    unknown = [name for name in ("pending", "missing") if any(vars(arm)[name] for arm in x.arms)]
    rows = [
        cells(
            arm.label,
            arm.successes,
            arm.failures,
            *(vars(arm)[name] for name in unknown),
            arm.rate,
            arm.mean,
            f"{arm.mean_low:.3f} to {arm.mean_high:.3f}",
            within(arm.prob_best, 0.001, 0.999),
        )
        for arm in x.arms
    ]
    interval = f"{100 * x.level:g}% interval"
    header = "arm", "successes", "failures", *unknown, "rate", "posterior mean", interval, "P(best)"
    title = f"{sum(arm.subjects for arm in x.arms)} outcomes, of {x.look or x.horizon}"
    print_table(rows, header, title=f"{title}\nColumn {printable(x.coding or '')}")


def _print_later(x: "ManyArmAnalysis") -> None:
    names = "successes", "failures", "pending", "missing"
    later = {arm.label: [vars(arm)[f"later_{name}"] for name in names] for arm in x.arms}
    if any(map(any, later.values())):
        rows = [cells(label, *counts) for label, counts in later.items()]
        print_table(rows, ("arm", *names), title="Later subjects, not analysed")


def _print_comparisons(x: "ManyArmAnalysis") -> None:
    rows = [
        cells(
            arm.label,
            arm.difference,
            f"{arm.posterior_low:z.3f} to {arm.posterior_high:z.3f}",
            within(arm.prob_better, 0.001, 0.999),
            arm.z,
            arm.p_rerandomized,
        )
        for arm in x.arms
        if not arm.control
    ]
    interval = f"{100 * x.level:g}% posterior interval"
    header = "arm", "difference in rates", interval, "P(better)", "z", "adjusted p"
    print_table(rows, header, title=f"Against the control, {printable(x.control.label)}")


def print_arms(x: "ManyArmAnalysis") -> None:
    sentences = [*(_verdict(x) if x.boundary else ()), *(_test(x) if x.runs else ())]
    for sentence in sentences:
        say(sentence)
    if sentences:
        click.echo()
    _print_counts(x)
    _print_later(x)
    _print_comparisons(x)
    say(audit(x))
    if x.withheld:
        say(f"No p-values. {'See the audit.' if x.withheld == x.doubt else x.withheld}")
