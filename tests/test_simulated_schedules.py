"""Simulation under cohorts, delays and looks, against slow twins and the exact evaluator."""

import csv
import tracemalloc
from math import ceil, log, sqrt
from pathlib import Path

import numpy as np
import pytest
from helpers import error, leftovers, record, records, run
from scipy import stats

import binarybandit_cli as bb
from binarybandit_cli.errors import TooLargeError
from binarybandit_cli.simulation import calibration
from binarybandit_cli.simulation.runs import Game

RUNS = 20_000
ENDINGS = "subjects_mean", "reject_for_d", "reject_for_c", "prob_futile", "prob_stop"


def seen_by(t, cohort, delay):
    start = t - t % cohort
    return max(end for end in range(0, start + 1, cohort) if end <= start - delay or not end)


def live_arm(history, arms, horizon, cohort, delay):
    live, start, phase = list(range(arms)), 0, 1
    while (end := start + len(live) * ceil(4**phase * log(arms * horizon))) <= len(history):
        known = history[start : seen_by(end, cohort, delay)]
        rates = {k: np.mean(ys) for k in live if (ys := [y for arm, y in known if arm == k])}
        live = [k for k in live if k not in rates or max(rates.values()) - rates[k] <= 2**-phase]
        start, phase = end, phase + 1
    return live[(len(history) - start) % len(live)]


def allowed_arms(name, history, arms, horizon, cohort, delay):
    t, given = len(history), [arm for arm, _ in history]
    known = history[: seen_by(t, cohort, delay)]

    def index(k):
        s, n = known.count((k, 1)), known.count((k, 1)) + known.count((k, 0))
        if name == "alternate":
            return -given.count(k)
        if name == "blocks:size=6":
            return given[t - t % 6 :].count(k) < 6 / arms
        if name == "etc:m=7":
            if len(known) < 7 * arms:
                return k == t % arms
            return s / n if seen_by(t - 1, cohort, delay) < 7 * arms else k == given[-1]
        if name == "elimination":
            return k == live_arm(history, arms, horizon, cohort, delay)
        return s / n + sqrt(2 * log(len(known) + 1) / n) if n else 1e9 - (k in given)

    scores = [index(k) for k in range(arms)]
    return [k for k in range(arms) if max(scores) - scores[k] < 1e-11]


@pytest.mark.parametrize(("cohort", "delay"), [(4, 0), (5, 7), (30, 0), (25, 26), (999, 3)])
@pytest.mark.parametrize("name", ["alternate", "blocks:size=6", "etc:m=7", "elimination", "ucb"])
def test_each_pull_is_one_that_the_twin_allows(name, cohort, delay):
    rounds = bb.trace(name, 403, means=(0.2, 0.9, 0.62), seed=cohort, cohort=cohort, delay=delay)
    history = [(x.arm - 1, x.outcome) for x in rounds]
    for t, (arm, _) in enumerate(history):
        assert arm in allowed_arms(name, history[:t], 3, 403, cohort, delay), t


def z_of(history):
    c, d = ([y for arm, y in history if arm == k] for k in (0, 1))
    pooled = np.mean(c + d)
    spread = pooled * (1 - pooled) * (1 / len(c) + 1 / len(d))
    return (np.mean(d) - np.mean(c)) / sqrt(spread) if spread else 0


@pytest.mark.parametrize("one_sided", [False, True])
def test_a_run_stops_and_is_tested_as_its_trace_says(one_sided):
    flags = {"cohort": 10, "delay": 4, "look": [10, 30], "efficacy": [1.8, 1.5, 1], "alpha": 0.2}
    flags |= {"one_sided": True, "futility": -0.5} if one_sided else {}
    endings = set()
    for seed in range(40):
        asked = {"means": (0.5, 0.55), "seed": seed, **flags}
        history = [(x.arm - 1, x.outcome) for x in bb.trace("blocks", 57, **asked)]
        for n, enrolled, boundary in (10, 20, 1.8), (30, 40, 1.5), (57, 57, 1):  # noqa: B007
            z = z_of(history[:n])
            ending = (
                z >= boundary,
                z <= -boundary and not one_sided,
                one_sided and z <= -0.5 and n < 57,
            )
            if any(ending):
                break
        (x,) = bb.simulate("blocks", 57, runs=1, tests=True, **asked)
        assert (x.reject_for_d, x.reject_for_c, x.prob_futile) == ending
        assert (x.subjects_mean, x.prob_stop) == (enrolled, (n == 10, n == 30))
        assert all(arm == ending[0] for arm, _ in history[enrolled:])
        assert x.successes_mean == sum(y for _, y in history)
        table = [[history[:n].count((arm, y)) for y in (1, 0)] for arm in (0, 1)]
        fisher = stats.fisher_exact(table, "less" if one_sided else "two-sided").pvalue
        normal = stats.norm.sf(z) if one_sided else 2 * stats.norm.sf(abs(z))
        assert (x.reject_z, x.reject_fisher) == (normal <= 0.2, fisher <= 0.2)
        endings.add((n, *ending))
    assert len(endings) >= 6


def assert_agrees(design, horizon=None, **flags):
    (exact,) = bb.evaluate(design, horizon, theta=(0.3, 0.55), **flags)
    (x,) = bb.simulate(design, horizon, means=(0.3, 0.55), runs=RUNS, seed=1, **flags)
    assert x.regret_mean == pytest.approx(exact.regret, abs=4 * x.regret_se + 1e-9)
    assert x.successes_sd == pytest.approx(exact.successes_sd, rel=0.03)
    assert x.efficacy == exact.efficacy
    assert x.efficacy_exact is not False
    for name in *ENDINGS, "prob_under_minimum", "reject_z", "reject_fisher":
        if (value := getattr(exact, name)) is None:
            assert getattr(x, name) is None, name
        else:
            gap = np.abs(np.subtract(getattr(x, name), value))
            assert np.all(gap <= 4 * np.array(getattr(x, f"{name}_se")) + 4 / RUNS), name


def steady(sC, fC, sD, fD, horizon):
    return 0.2 + 0.6 * (sC > sD)


@pytest.mark.parametrize(
    ("design", "flags"),
    [
        ("thompson", {"cohort": 17}),
        ("thompson:clip=0.2,burn-in=4", {"cohort": 5, "look": [10, 25], "stop_if_best": 0.95}),
        ("optimal:randomize=0.8,min-per-arm=15", {"cohort": 6, "delay": 7, "look": 12}),
        ("etc:m=4", {"cohort": 5, "delay": 2, "tests": True}),
        ("kl-ucb", {"delay": 3, "look": [15, 30], "spending": "pocock", "alpha": 0.2}),
        ("blocks", {"cohort": 10, "look": [10, 30], "one_sided": True, "futility": 0}),
        ("equal", {"cohort": 10, "look": 20, "one_sided": True, "tests": True}),
        (steady, {"cohort": 4, "one_sided": True}),
    ],
)
def test_named_designs_agree_with_the_exact_evaluator(design, flags):
    assert_agrees(design, 42, **flags)


@pytest.mark.parametrize(
    ("solved", "flags"),
    [
        ({"cohort": 5}, {}),
        ({"cohort": 4, "delay": 5, "randomize": 0.8, "min_per_arm": 12, "prior_c": (2, 3)}, {}),
        ({"cohort": 5, "delay": 2}, {"delay": 8}),
        ({"cohort": 5, "delay": 2, "look": [10, 20], "one_sided": True, "futility": 0}, {}),
        ({"cohort": 5, "randomize": 0.9}, {"look": 15, "stop_if_best": 0.9}),
        ({"look": 15, "efficacy": [2, 2]}, {}),
    ],
)
def test_stored_designs_agree_with_the_exact_evaluator(solved, flags):
    bb.solve(33, **solved, out="design.h5")
    assert_agrees("design.h5", **flags)


@pytest.mark.parametrize("sides", [{}, {"one_sided": True}])
def test_simulated_boundaries_keep_close_to_the_spending_function(sides, monkeypatch):
    def refuse(*arguments):
        raise TooLargeError

    monkeypatch.setattr(calibration, "with_boundaries", refuse)
    flags = {"cohort": 10, "look": [20, 40], **sides}
    (x,) = bb.simulate("thompson", 60, means=(0.3, 0.5), spending="pocock", **flags)
    assert x.efficacy_exact is False
    rows = bb.evaluate("thompson", 60, null=0.1, efficacy=x.efficacy, **flags)
    spent = [[*np.cumsum(row.prob_stop), row.reject_for_d + row.reject_for_c] for row in rows]
    shares = np.max(spent, axis=0) / (0.05 * np.log1p((np.e - 1) * np.array([1, 2, 3]) / 3))
    assert 0.85 < shares[-1] <= max(shares) < 1.1


def test_the_table_says_when_boundaries_are_simulated():
    arguments = "simulate --T 100 --means 0.3,0.5 --design thompson --delay 30 --look 10 --look 50"
    table = run(arguments, "--design elimination --design ucb --design blocks --tests --alpha 0.2")
    assert "Inexact boundaries were simulated" in table
    assert "Stops at look 50" in table
    assert max(map(len, table.splitlines())) <= 80
    row = record(arguments)
    assert row["efficacy_exact"] is False
    assert row["efficacy"][0] > 6 > 3.5 > row["efficacy"][1] > row["efficacy"][2] > 1.8


def test_fields_appear_only_where_they_apply():
    plain = "simulate --T 20 --means 0.3,0.5 --design equal"

    def added(flags):
        return {name for name in records(plain, flags)[0] if name not in usual}

    usual = record(plain)
    assert list(usual)[-1] == "pulls"
    assert added("--cohort 5") == {"cohort"}
    assert added("--design optimal:min-per-arm=3") == {
        "prob_under_minimum",
        "prob_under_minimum_se",
    }
    assert added("--tests --one-sided") == {
        "alpha",
        "one_sided",
        *(f"reject_{test}{se}" for test in ("z", "fisher") for se in ("", "_se")),
    }
    row = record(plain, "--stop-if-best 0.9 --runs 1")
    assert (row["efficacy"], row["prob_stop"], row["reject_for_d_se"]) == ([], [], None)


def test_results_depend_on_neither_threads_nor_batches(monkeypatch):
    bb.solve(40, cohort=5, delay=3, randomize=0.9, look=20, out="design.h5")

    def play(threads):
        designs = ["design.h5", "thompson", "elimination"]
        return bb.simulate(designs, means=(0.2, 0.5), runs=700, seed=3, threads=threads)

    usual = play(1)
    assert play(3) == usual
    monkeypatch.setattr(Game, "_batch_size", lambda self, runs: 300)
    for x, y in zip(play(2), usual, strict=True):
        assert (x.efficacy, x.pulls) == (y.efficacy, pytest.approx(y.pulls, rel=1e-12))


def test_a_huge_cohort_takes_no_memory():
    def play(horizon):
        return bb.simulate("myopic", horizon, means=(0, 1), runs=8, cohort=horizon // 2, delay=0)

    play(100)
    tracemalloc.start()
    (x,) = play(2_000_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2e6
    assert x.pulls == pytest.approx((500_000, 1_500_000), rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--cohort 0", "cohort"),
        ("--cohort 10 --look 15", "does not end a cohort"),
        ("--cohort 10 --delay 15 --look 20", "never be made"),
        ("--look 20 --efficacy 2", "needs 2 boundaries"),
        ("--look 20 --futility 0", "--one-sided"),
        ("--look 20 --means 0,0,1", "two arms only"),
        ("--tests --means 0,0,1", "2 arms, not 3"),
        ("--alpha 0.1 --means 0,0,1", "2 arms, not 3"),
        ("--tests --trace", "--tests"),
        ("--delay 30 --alpha 1e-8", "--efficacy"),
    ],
)
def test_bad_input(arguments, cause):
    assert cause in error("simulate --T 40 --design ucb --means 0.3,0.5", arguments)


STUDY = '[sweep]\nT = 30\ndesign = ["optimal", "blocks"]\ntheta = [[0.3, 0.3], [0.3, 0.6]]\n'


def rows():
    return list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))


def test_a_study_grows_by_cohorts_and_delays():
    Path("s.toml").write_text(STUDY)
    record("sweep s.toml --out out")
    plain = rows()
    assert list(plain[0])[-2:] == ["reject_exact", "file"]
    assert "cohort" not in plain[0]
    Path("s.toml").write_text(STUDY + "cohort = [1, 5]\ndelay = [0, 3]")
    assert record("sweep s.toml --out out")["tasks_run"] == 6
    assert [{name: row[name] for name in plain[0]} for row in rows()[:2]] == plain[:2]
    (exact,) = bb.evaluate("optimal", 30, theta=(0.3, 0.6), cohort=5, delay=3)
    row = rows()[7]
    assert (row["cohort"], row["delay"], float(row["regret"])) == ("5", "3", exact.regret)
    for flags in "--cohort 5", "--delay 0", "--look 10", "--one-sided", "--runs 9 --seed 1":
        assert "would drop" in error("sweep s.toml --out out", flags)


@pytest.mark.parametrize("sampling", [{}, {"runs": 500, "seed": 2}])
@pytest.mark.slow
def test_a_study_with_looks(sampling):
    Path("rule.py").write_text("def f(sC, *_):\n    return 0 * sC + float(open('p').read())\n")
    Path("p").write_text("0.4")
    more = "".join(f"{name} = {value}\n" for name, value in sampling.items())
    study = STUDY.replace("blocks", "rule.py:f") + more
    Path("s.toml").write_text(study + "cohort = 2\nlook = [2, 20]\none-sided = true\nfutility = -1")
    record("sweep s.toml --out out")
    flags = {"cohort": 2, "look": [2, 20], "one_sided": True, "futility": -1}
    if sampling:
        (alone,) = bb.simulate("optimal", 30, means=(0.3, 0.6), **sampling, **flags)
    else:
        (alone,) = bb.evaluate("optimal", 30, theta=(0.3, 0.6), **flags)
    row, first = rows()[1], Path("out/results.csv").read_text()
    assert (row["theta_d"], float(row["reject_for_d"])) == ("0.6", alone.reject_for_d)
    assert (float(row["prob_stop_1"]), float(row["prob_stop_2"])) == alone.prob_stop
    for flags in "--alpha 0.1", "--futility 0", "--spending pocock", "--runs 500 --seed 3":
        assert "would drop" in error("sweep s.toml --out out", flags)
    Path("p").unlink()
    assert "keep their earlier rows" in error("sweep s.toml --out out", code=1)
    assert Path("out/results.csv").read_text() == first


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--T 300 --delay 50", "--runs"),
        ("--cohort 5 --cohort 4 --look 10", "does not end a cohort of 4"),
        ("--runs 100", "--seed"),
        ("--seed 1", "--runs"),
        ("--runs 0 --seed 1", "runs"),
        ("--runs 9 --seed 1 --drift 0.1", "--drift"),
        ("--runs 9 --seed 1 --design whittle --T 301", "T = 300"),
    ],
)
def test_a_study_is_checked_first(flags, cause):
    Path("s.toml").write_text(STUDY)
    assert cause in error("sweep s.toml --out out", flags)
    assert leftovers() == ["s.toml"]
