"""The tests' rates and the interval's coverage, and the short cuts to them, against enumeration."""

import csv
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from cohort_twins import z_of
from helpers import assert_matches, error, record, run
from scipy import stats
from test_evaluation import numbers_of
from test_inference import at_a_look, chances_of, endings_of, leaning, space_of
from twins import dense_law, dense_p_values, named_rule

import binarybandit_cli as bb
from binarybandit_cli.evaluation import cases
from binarybandit_cli.forward import endings
from binarybandit_cli.forward.blind import split_law
from binarybandit_cli.forward.layer import Block
from binarybandit_cli.inference.exact import fisher_p
from binarybandit_cli.inference.interval import all_intervals
from binarybandit_cli.inference.unconditional import unconditional_p
from binarybandit_cli.model import State
from binarybandit_cli.runtime.progress import unwatched

BLIND = [
    "equal",
    "alternate",
    "blocks:size=6",
    "blocks:size=6,burn-in=4",
    "blocks:clip=0.2",
    "equal:burn-in=2",
    "ucb:clip=0.5",
    "optimal:randomize=0.5",
]
STOPS = [
    {},
    {"one_sided": True},
    {"cohort": 2, "delay": 2},
    {"look": (4, 7), "efficacy": (1.9, 2.2, 1.5)},
    {"look": (4, 7), "efficacy": (1.1, 1.0, 1.5)},
    {"look": (4,), "efficacy": (1.9, 1.5), "one_sided": True, "futility": 0.1, "delay": 1},
    {"look": (5, 8), "stop_if_best": 0.93},
]


def blocks_of_six(sC, fC, sD, fD):
    t = sC + fC + sD + fD
    return (t // 6 * 3 + 3 - sC - fC) / (6 - t % 6)


@pytest.mark.parametrize("subjects", [0, 1, 6, 9, 16])
def test_the_law_of_the_sizes(subjects):
    rules = {"blocks:size=6": blocks_of_six, "equal": lambda *x: 0.5}
    rules["alternate:clip=0.2"] = named_rule("alternate", 16, ((1, 1), (1, 1)), clip=0.2)
    for name, rule in rules.items():
        law = dense_law(rule, subjects, lambda x: (0, 0))
        with space_of(name, 16) as space:
            assert split_law(space.design, subjects) == pytest.approx(
                np.bincount([x[3] for x in law], list(law.values()), subjects + 1)
            )


@pytest.mark.parametrize("design", BLIND)
def test_a_product_is_what_a_pass_gives(design, monkeypatch):
    def results():
        asked = partial(bb.evaluate, design, 75, prior_c=(0.01, 3), prior_d=(40, 2))
        return asked() + asked(theta=[(0, 1), (0.9, 0.2)]) + asked(null=0.25, tests=True)

    products = results()
    monkeypatch.setattr(endings, "ProductPass", endings.ForwardPass)
    for product, by_pass in zip(products, results(), strict=True):
        assert_matches(vars(product), numbers_of(by_pass))


def test_a_large_trial_that_ignores_outcomes():
    x = record("evaluate --T 5000 --design equal --theta 0.03 0.036 --tests")
    assert x["successes_mean"] == pytest.approx(165)
    assert x["mass_dropped"] < 1e-10
    assert "reject_unconditional" not in x
    power = stats.norm.cdf(0.006 / np.sqrt(0.033 * 0.967 / 1250) - 1.96)
    assert x["reject_z_d"] == pytest.approx(power, abs=0.005)
    assert x["reject_exact_d"] == pytest.approx(power, abs=0.005)
    (far,) = bb.evaluate("blocks", 100_001, theta=(0.001, 0.001), tests=True)
    assert far.successes_sd == pytest.approx(np.sqrt(100.001 * 0.999))
    assert 0.03 < far.reject_exact <= 0.05


@pytest.mark.parametrize("one_sided", [False, True])
def test_the_exact_p_value_under_blocks(one_sided):
    null = dense_law(blocks_of_six, 9, lambda x: (0.5, 0.5))
    size = {x: z_of(*x) if one_sided else abs(z_of(*x)) for x in null}
    for x in list(null)[::3]:
        alike = [y for y in null if y[0] + y[2] == x[0] + x[2]]
        tail = sum(null[y] for y in alike if size[y] >= size[x] - 1e-9)
        found = bb.analyze("blocks:size=6", state=x, horizon=9, one_sided=one_sided)
        assert found.p_exact == pytest.approx(tail / sum(map(null.get, alike)))


@pytest.mark.parametrize(
    ("design", "asked"),
    [
        ("optimal", {"theta": [(0.1, 0.8), (0.5, 0.5), (0.3, 0.5), (1, 1)]}),
        ("ucb", {"theta": [(0.01, 0.1), (0, 1)], "one_sided": True, "alpha": 0.001}),
        ("equal", {"theta": [(0.3, 0.3), (0.5, 0.7)], "drift": 0.2}),
        ("blocks", {"theta": [(0.9, 0.99), (0, 0)]}),
        ("thompson", {"theta": (0.3, 0.5), "cohort": 30}),
    ],
)
def test_common_rates_give_the_test_that_uniform_priors_give(design, asked, monkeypatch):
    uniform = bb.evaluate(design, 150, tests=True, **asked)
    monkeypatch.setattr(cases, "ALL_TESTS", 0)
    for x, y in zip(uniform, bb.evaluate(design, 150, tests=True, **asked), strict=True):
        assert (y.reject_unconditional, y.reject_z) == (None, pytest.approx(x.reject_z))
        assert y.reject_exact == pytest.approx(x.reject_exact, abs=1e-8)


def test_fishers_p_value():
    tables = np.random.default_rng(0).choice([0, 0, 1, 2, 5, 5, 30, 31, 400, 3000], (300, 4))
    for table in tables.tolist():
        for side in "two-sided", "less":
            expected = stats.fisher_exact([table[:2], table[2:]], side).pvalue
            found = fisher_p(State(*table), side == "less")
            assert found == pytest.approx(expected, rel=1e-9, abs=1e-250)


def test_each_tail():
    rule = partial(leaning, horizon=12)
    p_values, law = dense_p_values(rule, 12), dense_law(rule, 12, lambda x: (0.4, 0.6))
    (result,) = bb.evaluate(leaning, 12, theta=(0.4, 0.6), tests=True, alpha=0.2)
    for at, test in enumerate(["z", "fisher", "exact"]):
        for tail, sign in ("d", 1), ("c", -1):
            rejects = [x for x in law if p_values[x][at] <= 0.2 + 1e-10 and sign * z_of(*x) > 0]
            expected = sum(map(law.get, rejects))
            assert getattr(result, f"reject_{test}_{tail}") == pytest.approx(expected)


def alone(state):
    sC, fC, sD, fD = state
    return Block(sC + fC, sD + fD, np.array([sC]), np.array([sD]), np.ones((1, 1)))


@pytest.mark.parametrize("stops", STOPS, ids=str)
def test_the_unconditional_rate_and_the_coverage_are_those_of_the_analyses(stops):
    flags = {name: x for name, x in stops.items() if "look" in stops or name != "one_sided"}
    ended, ways = endings_of(10, **flags)
    with space_of(leaning, 10, **stops) as space:
        analyses = [(space, state, at_a_look(state, word, 10)) for state, word in ended]
        p = np.array([unconditional_p(*x) for x in analyses])
        p[[word == "futile" for _, word in ended]] = 1
        differences = [0.43, *np.linspace(-1, 1, 7)]
        limits = all_intervals(space.design, 0.8, differences, space.workers, unwatched)
        low, high = np.squeeze([limits(alone(state), way) for _, state, way in analyses]).T
    z, asked = np.array([z_of(*state) for state, _ in ended]), {"interval": True, "level": 0.8}
    for x in bb.evaluate(
        leaning, 10, theta=(0.21, 0.64), grid=1 / 3, tests=True, alpha=0.2, **asked, **stops
    ):
        law, difference = chances_of(ended, ways, x.theta_c, x.theta_d), x.theta_d - x.theta_c
        assert x.reject_unconditional == pytest.approx(law @ (p <= 0.2))
        assert x.reject_unconditional_c == pytest.approx(law @ ((p <= 0.2) & (z < 0)))
        covered = (low - 1e-9 <= difference) & (difference <= high + 1e-9)
        assert 0.8 <= x.coverage == pytest.approx(law @ covered)
        assert x.mean_width == pytest.approx(law @ (high - low), abs=1e-4)


def test_under_spending_the_unconditional_test_is_the_decision():
    stops = {"look": (10, 20), "one_sided": True, "futility": 0, "spending": "pocock"}
    for x in bb.evaluate("thompson", 30, theta=[(0.2, 0.7), (0.5, 0.5)], tests=True, **stops):
        assert x.reject_unconditional == pytest.approx(x.reject_for_d)
        assert (x.reject_unconditional_c, x.reject_exact_d) == (0, None)


def test_the_unconditional_test_on_request():
    asked = "evaluate --T 600 --design alternate --theta 0.5 0.5"
    assert "reject_unconditional" not in record(asked, "--tests")
    assert 0.04 < record(asked, "--unconditional")["reject_unconditional"] <= 0.05


def test_the_tables():
    text = run("evaluate --T 12 --design ucb --theta 0.3 0.5 --null 0.125 --tests --interval")
    assert text.count("  for D") == text.count("  for C") == 4
    assert "Rejects: unconditional test" in text
    assert text.count("mean width") == 2
    assert max(map(len, text.splitlines())) <= 80
    assert "--interval needs true" in error("evaluate --T 9 --design ucb --interval")
    assert "level" in error("evaluate --T 9 --design ucb --null 0.5 --interval --level 95")


def test_a_study_keeps_its_intervals():
    Path("s.toml").write_text("[sweep]\nT = 9\ndesign = 'ucb'\ntheta = [[0.3, 0.5]]\ntests = true")
    run("sweep s.toml --out out --interval")
    (row,) = csv.DictReader(Path("out/results.csv").read_text().splitlines())
    (result,) = bb.evaluate("ucb", 9, theta=(0.3, 0.5), tests=True, interval=True)
    for name in "coverage", "reject_unconditional", "reject_z_d":
        assert float(row[name]) == pytest.approx(getattr(result, name))
    for flags in "", "--interval --level 0.9":
        assert "would drop" in error("sweep s.toml --out out", flags)
    assert "--runs" in error("sweep s.toml --out other --interval --runs 9 --seed 1")
