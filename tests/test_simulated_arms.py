"""Simulation of whole cohorts, many arms and drawn rates, against the evaluator and slow twins."""

import numpy as np
import pytest
from helpers import records
from scipy import stats

import binarybandit_cli as bb
from binarybandit_cli.simulation import cohorts

RUNS = 5000


@pytest.fixture
def small_cohorts(monkeypatch):
    monkeypatch.setattr(cohorts, "LARGE", 1)


def both_ways(monkeypatch, *arguments, **settings):
    (by_subject,) = bb.simulate(*arguments, **settings)
    monkeypatch.setattr(cohorts, "LARGE", 1)
    (by_cohort,) = bb.simulate(*arguments, **settings)
    assert len(by_cohort.curve.rounds) < len(by_subject.curve.rounds)
    return by_subject, by_cohort


@pytest.mark.parametrize(
    "design",
    [
        "thompson:power=0.5,control=0.4,clip=0.1",
        "myopic:control=0.3,burn-in=12",
        "ucb",
        "epsilon-greedy:epsilon=0.5",
        "alternate",
        "blocks:size=6",
        "etc:m=10",
        "play-the-winner",
    ],
)
def test_whole_cohorts_agree_with_the_exact_evaluator(design, small_cohorts):
    schedule = {"cohort": 17, "delay": 5, "look": 17, "stop_if_best": 0.9}
    (exact,) = bb.evaluate(design, 75, theta=(0.3, 0.5), **schedule)
    (run,) = bb.simulate(design, 75, means=(0.3, 0.5), runs=RUNS, seed=1, **schedule)
    assert run.curve.rounds.tolist() == [17, 34, 51, 68, 75]
    assert run.regret_mean == pytest.approx(exact.regret, abs=4 * run.regret_se)
    assert run.successes_sd == pytest.approx(exact.successes_sd, rel=0.04)
    assert run.reject_for_d == pytest.approx(exact.reject_for_d, abs=4 * run.reject_for_d_se)
    assert run.subjects_mean == pytest.approx(exact.subjects_mean, abs=4 * run.subjects_mean_se)
    assert run.prob_decide_wrong == pytest.approx(run.reject_for_c)


@pytest.mark.parametrize(
    "design", ["thompson", "thompson:clip=0.2,burn-in=11", "kl-ucb", "etc:m=9", "blocks:size=9"]
)
def test_three_arms_by_cohort_agree_with_subject_by_subject(design, monkeypatch):
    settings = {"means": (0.3, 0.5, 0.4), "runs": RUNS, "cohort": 25}
    one, other = both_ways(monkeypatch, design, 110, seed=2, **settings)
    error = np.hypot(one.regret_se, other.regret_se)
    assert one.regret_mean == pytest.approx(other.regret_mean, abs=4 * error + 1e-9)
    assert one.regret_se == pytest.approx(other.regret_se, rel=0.06, abs=1e-9)
    assert one.prob_pick_best == pytest.approx(other.prob_pick_best, abs=0.04)


def test_stops_among_three_arms_match_a_twin(monkeypatch):
    """Equal shares, one look at 30 of 60 subjects, and P(best) on a grid."""
    random, means, x = np.random.default_rng(0), np.array([0.3, 0.6, 0.45]), np.linspace(0, 1, 201)
    below = {
        n: stats.beta.cdf(x, np.arange(n + 1)[:, None] + 1, n + 1 - np.arange(n + 1)[:, None])
        for n in (10, 20)
    }

    def winner(s, n):
        cdf = below[n][s]
        middle = (cdf[..., 1:] + cdf[..., :-1]) / 2
        best = (np.diff(cdf) * np.roll(middle, 1, 1) * np.roll(middle, 2, 1)).sum(axis=2)
        return np.where(best.max(axis=1) >= 0.8, best.argmax(axis=1), -1)

    s = random.binomial(10, means, (RUNS, 3))
    early, late = winner(s, 10), winner(s + random.binomial(10, means, (RUNS, 3)), 20)
    decided = np.where(early >= 0, early, late)
    settings = {"means": means, "runs": RUNS, "cohort": 30, "look": 30, "stop_if_best": 0.8}
    for run in both_ways(monkeypatch, "alternate", 60, seed=3, **settings):
        assert run.prob_stop[0] == pytest.approx(np.mean(early >= 0), abs=0.035)
        assert run.prob_decide == pytest.approx(
            [np.mean(decided == k) for k in range(3)], abs=0.035
        )
        assert run.prob_decide_wrong == pytest.approx(run.prob_decide[0] + run.prob_decide[2])
        assert run.pulls[1] == pytest.approx(
            10 + np.mean(np.where(early < 0, 10, 30 * (early == 1))), abs=0.7
        )


def test_rates_drawn_from_the_priors_give_the_bayesian_figures():
    priors = (2, 5), (0.5, 1)
    (exact,) = bb.evaluate("myopic", 30, prior_c=priors[0], prior_d=priors[1])
    (run,) = bb.simulate("myopic", 30, prior_arm=priors, runs=20_000, seed=0)
    assert run.means is None
    assert run.regret_mean == pytest.approx(exact.regret, abs=4 * run.regret_se)
    assert run.successes_sd == pytest.approx(exact.successes_sd, rel=0.02)


def test_the_final_pick():
    """After one subject on each of two uniform arms, it is right 5/6 of the time if they differ."""
    (run,) = bb.simulate("alternate", 2, runs=20_000, seed=0)
    assert run.prob_pick_best == pytest.approx((5 / 6 + 1 / 2) / 2, abs=0.012)
    assert run.prob_best_arm == 0.5


def test_whole_cohorts_keep_the_promises_of_a_seed():
    def total(runs, threads=None):
        settings = {"arms": 3, "cohort": 1000, "look": 1000, "stop_if_best": 0.99, "seed": 5}
        (run,) = bb.simulate("ucb", 5000, runs=runs, threads=threads, **settings)
        return np.round(np.array(run.pulls) * runs)

    assert (total(1500, 1) == total(1500, 3)).all()
    added = total(1501) - total(1500)
    assert added.min() >= 0
    assert added.sum() == 5000


def test_several_horizons_and_all_designs():
    rows = records("simulate --T 6:12:6 --arms 4 --design all:clip=0.1 --runs 3")
    names = [row["design"].removesuffix(":clip=0.1") for row in rows[::2]]
    assert {"blocks", "elimination", "thompson", "whittle"} <= set(names)
    assert not {"optimal", "etc", "biased-coin"} & set(names)
    assert [row["horizon"] for row in rows] == [6, 12] * len(names)
