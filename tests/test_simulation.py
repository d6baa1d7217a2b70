"""The simulator against the exact evaluator and against slow twins."""

from contextlib import ExitStack

import numpy as np
import pytest
from scipy import integrate, stats
from test_designs import CASES
from twins import allowed_arms

import binarybandit_cli as bb
from binarybandit_cli.runtime.jit import kernel
from binarybandit_cli.simulation import variates
from binarybandit_cli.simulation.api import games_of
from binarybandit_cli.simulation.runs import Game

SPECS = [
    f"{name}:" + ",".join(f"{key}={x}" for key, x in settings.items()) for name, settings in CASES
]


def steady(sC, fC, sD, fD, horizon):
    return 0.2 + 0.6 * (sC > sD)


@pytest.mark.parametrize(
    "design",
    [
        *SPECS,
        "optimal",
        "optimal:randomize=0.8,min-per-arm=5",
        "optimal:min-per-arm=15,clip=0.3",
        "thompson:clip=0.2",
        "ucb:burn-in=6,clip=0.1",
        steady,
    ],
    ids=lambda design: getattr(design, "__name__", design),
)
def test_two_arms_agree_with_the_exact_evaluator(design):
    priors = (0.6, 1.5), (2, 1)
    (exact,) = bb.evaluate(design, 30, theta=(0.65, 0.4), prior_c=priors[0], prior_d=priors[1])
    (run,) = bb.simulate(design, 30, means=(0.65, 0.4), runs=6000, seed=1, prior_arm=priors)
    assert run.regret_mean == pytest.approx(exact.regret, abs=4 * run.regret_se + 1e-9)
    assert run.successes_mean == pytest.approx(
        exact.successes_mean, abs=4 * exact.successes_sd / 6000**0.5
    )
    assert run.successes_sd == pytest.approx(exact.successes_sd, rel=0.05)
    assert run.regret_mean == pytest.approx(0.25 * run.pulls[1])


@pytest.mark.parametrize("delay", [0, 1, 9, 500])
@pytest.mark.parametrize(
    "name",
    ["elimination", "ucb", "kl-ucb", "etc:m=7", "least-failures", "knowledge-gradient", "whittle"],
)
def test_each_pull_is_one_that_the_twin_allows(name, delay):
    horizon, means = {"elimination": 900, "whittle": 40}.get(name, 250), (0.3, 0.9, 0.1, 0.62)
    history = [
        (x.arm - 1, x.outcome)
        for x in bb.trace(name, horizon, means=means, seed=delay, delay=delay)
    ]
    for t, (arm, _) in enumerate(history):
        assert arm in allowed_arms(name, horizon, 4, delay, history[:t]), t
    (run,) = bb.simulate(name, horizon, means=means, runs=1, seed=delay, delay=delay)
    assert list(run.pulls) == np.bincount([arm for arm, _ in history], minlength=4).tolist()
    assert (run.successes_mean, run.regret_se) == (sum(y for _, y in history), None)


@pytest.mark.parametrize(
    "priors", [[(1, 1), (1.5, 2), (60, 40), (1, 3)], [(0.05, 0.1), (0.5, 3), (2, 2), (1, 1)]]
)
def test_thompson_pulls_each_arm_as_often_as_it_is_best(priors):
    def best(u, k):
        x = stats.beta.ppf(u, *priors[k])
        return np.prod(
            [stats.beta.cdf(x, *prior) for prior in priors[:k] + priors[k + 1 :]], axis=0
        )

    u = (np.arange(20_000) + 0.5) / 20_000
    chances = [integrate.trapezoid(best(u, k), u) for k in range(4)]
    (run,) = bb.simulate(
        "thompson", 1000, means=[0.5] * 4, runs=400, seed=2, delay=1000, prior_arm=priors
    )
    assert np.array(run.pulls) / 1000 == pytest.approx(chances, abs=0.003)


@pytest.mark.parametrize(
    "priors",
    [[(1, 1), (1.3, 4), (900, 1), (1e12, 3e11)], [(0.5, 0.5), (0.05, 2), (70, 0.2), (3, 8)]],
)
def test_thompsons_samples_are_independent_betas(priors):
    (game,) = games_of("thompson", 2, [0.5] * 4, 0, priors, False, {"delay": 2}, ExitStack())
    ((_, position),) = game.stretches(range(100_000))
    odds = position.by_run(position.batch.scores).T
    odds = np.exp(odds) if np.min(priors) < 1 else odds
    levels = [stats.betaprime.cdf(x, *prior) for x, prior in zip(odds, priors, strict=True)]
    assert min(stats.kstest(x, "uniform").pvalue for x in levels) > 0.001
    assert np.corrcoef(levels) == pytest.approx(np.eye(4), abs=0.013)


@kernel
def draw_variates(streams, out):
    state = variates.state_at(streams, 0)
    for row in out:
        u, state = variates.uniform(state)
        row[0], row[1], (row[2], row[3]) = u, variates.ln(u**20), variates.direction_of(u)


def test_variates_are_numpys():
    twin, out = np.random.SFC64(0), np.empty((50_000, 4))
    draw_variates(twin.state["state"]["state"][:, None], out)
    u, logs, x, y = out.T
    assert u == pytest.approx(1 - np.random.Generator(twin).random(len(u)), abs=2**-52)
    np.testing.assert_allclose(logs, np.log(u**20), rtol=1e-14, atol=2e-15)
    assert abs(x + 1j * y - np.exp(2j * np.pi * (u - 0.5))).max() < 1e-14


def test_ties_are_split_and_unplayed_arms_come_first():
    (tied,) = bb.simulate("myopic", 1, means=[0.5, 0.5, 0.2], runs=9000, seed=0)
    assert tied.pulls == pytest.approx([1 / 3] * 3, abs=0.02)
    assert tied.prob_best_arm == pytest.approx(2 / 3, abs=0.02)
    for run in bb.simulate(
        ["ucb", "kl-ucb", "follow-the-leader"], 1000, means=np.linspace(0, 1, 1000), runs=2, delay=3
    ):
        assert set(run.pulls) == {1}


def test_a_guaranteed_minimum_counts_pending_subjects():
    (run,) = bb.simulate("optimal:min-per-arm=15", 30, means=(0.1, 0.9), runs=200, delay=7)
    assert run.pulls == pytest.approx((15, 15))


@pytest.mark.parametrize(("delay", "chance"), [(4, 0.9), (25, 0.8)])
def test_a_randomised_minimum_counts_pending_subjects(delay, chance):
    bb.solve(120, randomize=chance, min_per_arm=30, out="design.h5")
    random, runs = np.random.default_rng(0), 20_000
    seen, allocated, steps = np.zeros((runs, 4), int), np.zeros((runs, 2), int), []
    with bb.open_design("design.h5") as design:
        for t in range(120):
            on_d = random.random(runs) >= design.chances(seen, allocated)[:, 0]
            allocated += np.eye(2, dtype=int)[1 * on_d]
            steps.append(2 * on_d + (random.random(runs) >= 0.25 + 0.25 * on_d))
            seen += np.eye(4, dtype=int)[steps[t - delay]] if t >= delay else 0
    assert np.mean(allocated.min(axis=1) < 30) < 0.0005


def test_etc_waits_for_its_outcomes():
    (run,) = bb.simulate("etc:m=2500", 50_000, means=(0.03, 0.036), delay=5000, runs=400, seed=1)
    wrong = stats.norm.cdf(-0.006 * 2500**0.5 / (0.03 * 0.97 + 0.036 * 0.964) ** 0.5)
    assert run.regret_mean == pytest.approx(30 + 240 * wrong, abs=4 * run.regret_se)


def test_the_three_arm_design_earns_its_value():
    """With success rates drawn from the prior."""
    value = bb.solve(15, arms=3, out="three.h5").value
    means = stats.qmc.Sobol(3, seed=0).random(128)
    runs = bb.simulate("three.h5", means=means, runs=300, seed=0)
    assert np.mean([15 * max(run.means) - run.regret_mean for run in runs]) == pytest.approx(
        value, abs=0.06
    )
    assert bb.simulate("optimal", 15, means=means[0], runs=300, seed=0)[0].pulls == runs[0].pulls


def test_seeds():
    def play(**settings):
        return bb.simulate(["thompson", "kl-ucb"], 300, means=(0.2, 0.5, 0.4), runs=300, **settings)

    drawn = play()
    assert drawn == play(seed=drawn[0].seed, threads=1) == play(seed=drawn[0].seed, threads=3)
    assert play()[0].regret_mean != drawn[0].regret_mean
    assert min(np.diff(drawn[0].curve.mean)) >= 0


@pytest.mark.parametrize("design", ["thompson", "ucb"])
def test_a_run_does_not_depend_on_its_batch(design, monkeypatch):
    def play():
        (result,) = bb.simulate(design, 3000, means=(0.2, 0.3, 0.25), runs=50, seed=4)
        return [*result.pulls, result.regret_se, result.successes_sd]

    usual = play()
    monkeypatch.setattr(Game, "_batch_size", lambda self, runs: 3)
    assert play() == pytest.approx(usual, rel=1e-12)


def etc_bound(gaps, horizon, m):
    return sum(m * x + (horizon - len(gaps) * m) * x * np.exp(-m * x * x) for x in gaps)


def ucb_bound(gaps, horizon, level, failures):
    def pulls(gap, u):
        return u + failures + horizon * np.exp(-2 * u * max(gap - (level / u) ** 0.5, 0) ** 2)

    return sum(gap * min(pulls(gap, u) for u in range(1, horizon + 1)) for gap in gaps)


@pytest.mark.parametrize("gap", [0.03, 0.2, 0.6])
def test_bounds_hold(gap):
    """They are the manual's formulas, and say more than T · max Δ once the arms differ clearly."""
    horizon, gaps = 2000, (0, gap, gap + 0.05)
    formulas = {
        "etc:m=optimal": min(etc_bound(gaps, horizon, m) for m in range(1, horizon // 3 + 1)),
        "etc:m=20": etc_bound(gaps, horizon, 20),
        "ucb:delta=1e-3": ucb_bound(gaps, horizon, 2 * np.log(1e3), horizon**2 * 1e-12),
    }
    for alpha in 2, 1, 0.75:
        failures, _ = integrate.quad(pow, 1, horizon, args=1 - 2 * alpha)
        formulas[f"ucb:alpha={alpha}"] = ucb_bound(gaps, horizon, alpha * np.log(horizon), failures)
    means, trivial = (0.2 + gap, 0.2, 0.15), horizon * max(gaps)
    *bounded, other = bb.simulate([*formulas, "thompson"], horizon, means=means, runs=200, seed=3)
    for run, formula in zip(bounded, formulas.values(), strict=True):
        assert run.regret_mean < run.regret_bound == pytest.approx(min(formula, trivial))
        assert gap < 0.1 or run.regret_bound < 0.7 * trivial
    assert other.regret_bound is None
