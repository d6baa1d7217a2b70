"""Uneven cohorts, stored boundaries under other flags, and finales at looks."""

from itertools import product
from math import prod
from pathlib import Path

import pytest

import binarybandit_cli as bb

KEY = b"not a real secret, but long enough"


@pytest.mark.parametrize("theta", [(0.7, 0.9), (0.9, 0.7)])
def test_etc_commits_by_rates_after_an_odd_cohort(theta):
    to_c = 0
    for outcomes in product((0, 1), repeat=5):
        chance = prod(theta[i % 2] if y else 1 - theta[i % 2] for i, y in enumerate(outcomes))
        lead = 2 * sum(outcomes[::2]) - 3 * sum(outcomes[1::2])
        to_c += chance * (lead > 0 if lead else 0.5)
    on_c = 3 + 25 * to_c
    successes = on_c * theta[0] + (30 - on_c) * theta[1]
    (exact,) = bb.evaluate("etc:m=2", 30, theta=theta, cohort=5)
    assert exact.successes_mean == pytest.approx(successes)
    (run,) = bb.simulate("etc:m=2", 30, means=theta, cohort=5, runs=4000, seed=1)
    assert run.pulls[0] == pytest.approx(on_c, abs=0.8)


def allocated(arms, outcomes, **flags):
    rows = [f"{at},{arm},{y}" for at, (arm, y) in enumerate(zip(arms, outcomes, strict=False))]
    Path("log.csv").write_text("\n".join(["subject,arm,outcome", *rows, ""]))
    form = bb.LogFormat(missing="x")
    return bb.allocate("etc:m=2", "log.csv", "new", KEY, horizon=12, form=form, **flags)


@pytest.mark.parametrize(("outcomes", "prob_c"), [("11110", 0), ("11111", 0.5), ("11101", 1)])
def test_a_trial_of_etc_commits_by_rates_and_stays(outcomes, prob_c):
    assert allocated("CDCDC", outcomes, cohort=5).prob_c == prob_c
    for arm, more in product({0: "D", 0.5: "CD", 1: "C"}[prob_c], range(1, 7)):
        assert allocated("CDCDC" + arm * more, outcomes + "0" * more, cohort=5).arm == arm


def test_etc_counts_successes_when_subjects_come_singly():
    assert allocated("CDCD", "110x").prob_c == 0.5
    assert allocated("CDCD", "110x", cohort=2).prob_c == 0


def test_stored_boundaries_promise_a_level_only_under_their_own_schedule():
    stored = bb.solve(20, cohort=2, delay=1, look=10, one_sided=True, out="d.h5").efficacy
    for flags in {}, {"delay": 2}, {"delay": 3}, {"futility": 0}, {"futility": 0, "delay": 3}:
        own = flags.get("delay") != 3
        (exact,) = bb.evaluate("d.h5", theta=(0.5, 0.5), **flags)
        (run,) = bb.simulate("d.h5", means=(0.5, 0.5), runs=10, **flags)
        assert exact.efficacy == run.efficacy == stored
        assert exact.alpha == run.alpha == (0.05 if own else None)
        assert (exact.futility, run.efficacy_exact) == (flags.get("futility"), own)
    (run,) = bb.simulate("d.h5", means=(0.5, 0.5), runs=10, efficacy=[2, 2])
    assert run.efficacy_exact is None


def test_the_penalty_for_the_minimum_covers_the_finale_at_a_look():
    def finale(sC, fC, sD, fD):
        return 20.0 * (sC + fC + sD + fD)

    bb.solve(20, cohort=2, look=16, efficacy=[1.5, 2], min_per_arm=8, finale=finale, out="d.h5")
    assert bb.evaluate("d.h5")[0].prob_under_minimum < 0.01


def test_the_usual_level_sets_a_boundary_too_if_it_is_given():
    (plain,) = bb.evaluate("alternate", 20, theta=(0.3, 0.7))
    (asked,) = bb.evaluate("alternate", 20, theta=(0.3, 0.7), alpha=0.05)
    (tested,) = bb.evaluate("alternate", 20, theta=(0.3, 0.7), alpha=0.05, tests=True)
    assert plain.efficacy is tested.efficacy is None
    assert [asked] == bb.evaluate("alternate", 20, theta=(0.3, 0.7), spending="obrien-fleming")
    assert bb.solve(10, alpha=0.05).efficacy == bb.solve(10, spending="obrien-fleming").efficacy
