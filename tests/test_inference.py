"""The unconditional test, the intervals and the estimate, against enumeration."""

import json
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import pytest
from cohort_twins import trials_by_subjects, z_of
from helpers import DATA, record
from scipy import optimize, stats
from test_cohorts import random_schedule

import binarybandit_cli as bb
from binarybandit_cli.designs.resolve import two_arm_designs
from binarybandit_cli.evidence.beta import difference_interval
from binarybandit_cli.evidence.decisions import Decision
from binarybandit_cli.forward.layer import Block
from binarybandit_cli.inference.bernstein import highest
from binarybandit_cli.inference.boundaries import with_boundaries
from binarybandit_cli.inference.estimate import adjusted_difference
from binarybandit_cli.inference.interval import all_intervals, exact_interval
from binarybandit_cli.inference.score import score, score_interval
from binarybandit_cli.inference.space import Space
from binarybandit_cli.inference.surface import Surface, d_no_better
from binarybandit_cli.inference.unconditional import unconditional_p
from binarybandit_cli.model import Prior, State
from binarybandit_cli.runtime.progress import unwatched
from binarybandit_cli.runtime.workers import Workers

WORDS = {None: Decision.CONTINUE, "C": Decision.C, "D": Decision.D, "futile": Decision.FUTILE}
RATES = np.linspace(0, 1, 41)


def test_reference_answers():
    answers = cache(record)
    for line in map(json.loads, (DATA / "inference.jsonl").read_text().splitlines()):
        for field, value in line["expect"].items():
            assert answers(line["args"])[field] == pytest.approx(value, abs=line["tolerance"])


def leaning(sC, fC, sD, fD, horizon):
    return 0.5 + 0.4 * np.sign((sC + 1) * (sD + fD + 2) - (sD + 1) * (sC + fC + 2))


@contextmanager
def space_of(design, horizon, **flags):
    with ExitStack() as stack:
        (made,) = two_arm_designs([design], horizon, None, None, stack, flags)
        workers = stack.enter_context(Workers(1))
        yield Space(
            with_boundaries(stack.enter_context(made.ready(1)), workers, unwatched), workers
        )


def endings_of(horizon, cohort=1, delay=0, **stops):
    """The states and decisions that `leaning` ends in, and their likelihoods' coefficients."""
    law, ways = (
        trials_by_subjects(
            lambda seen, *_: leaning(*seen, horizon),
            *(horizon, cohort, delay, lambda *_: (0.5, 0.5)),
            **stops,
        ),
        defaultdict(float),
    )
    for (seen, _, _, word), mass in law.items():
        ways[State(*seen), word] += mass * 2 ** sum(seen)
    return list(ways), np.array(list(ways.values()))


def chances_of(endings, ways, c, d):
    """By pair of rates and ending."""
    rates = np.stack(np.broadcast_arrays(c, 1 - c, d, 1 - d), -1)[..., None, :]
    return ways * (rates ** np.array([state for state, _ in endings])).prod(-1)


def at_a_look(state, word, horizon):
    return WORDS[word if sum(state) < horizon else None]


def likeliest_score(sC, fC, sD, fD, difference):
    nC, nD = sC + fC, sD + fD
    if not nC * nD:
        return 0.0

    def slope(c):
        d = c + difference
        return sC / c - fC / (1 - c) + sD / d - fD / (1 - d)

    a, b = max(0, -difference) + 1e-13, min(1, 1 - difference) - 1e-13
    c = a if slope(a) <= 0 else b if slope(b) >= 0 else optimize.brentq(slope, a, b, xtol=1e-14)
    variance = c * (1 - c) / nC + (c + difference) * (1 - c - difference) / nD
    return (sD / nD - sC / nC - difference) / np.sqrt(variance * (nC + nD) / (nC + nD - 1))


def test_the_score():
    random = np.random.default_rng(0)
    for sC, fC, sD, fD in random.choice([0, 0, 1, 3, 20, 400], (300, 4)).tolist():
        difference = random.uniform(-0.99, 0.99)
        expected = likeliest_score(sC, fC, sD, fD, difference)
        assert score(sC + fC, sD + fD, sC, sD, difference) == pytest.approx(expected, abs=1e-6)


def test_the_score_interval_is_newcombes_example():
    """Statistics in Medicine 17 (1998), table II, method 6."""
    assert score_interval(State(48, 32, 56, 14), 0.95) == pytest.approx((0.0528, 0.3382), abs=5e-5)


def test_the_maximum_of_a_polynomial():
    shares = np.random.default_rng(0).random(41) ** 4
    values = stats.binom.pmf(np.arange(41), 40, np.linspace(0, 1, 20001)[:, None]) @ shares
    assert values.max() <= highest(shares) * (1 + 1e-11) <= values.max() + 1e-6
    for limit in values.max() - 1e-6, values.max() + 1e-6:
        assert (highest(shares, limit) > limit) == (values.max() > limit)


def test_on_a_line_more_than_one_peak_is_followed():
    """The higher of these two is the lower on the grid."""
    surface, totals = Surface(40), np.array([12, 31])
    surface.coefficients[:, totals] = [0.01, 0.01001] / stats.binom.pmf(totals, 40, totals / 40)
    top, other, *_ = surface.extremes(lambda u, v: d_no_better(u, np.ones_like(v)), 1)
    assert (top.chance, other.chance) == pytest.approx((0.01001, 0.01), abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_levels_and_coverage_by_enumeration(seed):
    random = np.random.default_rng(seed)
    schedule, stops = random_schedule(random, 9)
    horizon, one_sided = schedule["horizon"], stops.get("one_sided", False)
    endings, ways = endings_of(**schedule, **stops)
    with space_of(leaning, **schedule, **stops, **{"alpha": 0.05} if not stops else {}) as space:
        ended = [(state, at_a_look(state, word, horizon)) for state, word in endings]
        p = np.array([unconditional_p(space, *x) for x in ended])
        low, high = np.array([exact_interval(space, *x, 0.8) for x in ended]).T
    null = chances_of(endings, ways, RATES, RATES)
    for alpha in np.unique(p):
        assert (null @ (p <= alpha)).max() <= alpha + 1e-9
    c, d = np.meshgrid(RATES, RATES)
    chances = chances_of(endings, ways, c, d)
    assert (chances * (low > (d - c)[..., None])).sum(-1).max() <= 0.1 + 1e-6
    assert (chances * (high < (d - c)[..., None])).sum(-1).max() <= 0.1 + 1e-6
    assert np.median(high - low) < 2
    if not stops:
        z = np.array([z_of(*state) if one_sided else abs(z_of(*state)) for state, _ in endings])
        assert p == pytest.approx((null @ (z[:, None] >= z - 1e-9)).max(0), abs=5e-3)


@pytest.mark.parametrize("flags", [{}, {"one_sided": True, "futility": 0.0, "delay": 2}])
def test_the_p_value_agrees_with_the_boundaries(flags):
    flags = {"horizon": 12, "cohort": 2, "look": [4, 8]} | flags
    with space_of(leaning, **flags, alpha=0.3, spending="pocock") as space:
        endings, _ = endings_of(**flags, efficacy=space.design.stopping.boundaries)
        assert {sum(state) for state, word in endings if word == "D"} == {4, 8, 12}
        for state, word in endings:
            p = unconditional_p(space, state, at_a_look(state, word, 12))
            assert (p <= 0.3) == (word in ("C", "D"))


def test_the_interval_after_a_stop_by_brute_force():
    flags = {"horizon": 9, "cohort": 3, "look": [6], "efficacy": [1.5, 1.5]}
    endings, ways = endings_of(**flags)
    ranks = np.array([{"D": 1, "C": -1}[word] if sum(x) < 9 else 0 for x, word in endings])
    picks = [np.flatnonzero(ranks == rank)[3] for rank in (-1, 0, 1)]
    differences, kept = np.linspace(-0.9975, 0.9975, 400), []
    for difference in differences:
        lead = 1e4 * ranks + [likeliest_score(*state, difference) for state, _ in endings]
        c = np.linspace(max(0, -difference), min(1, 1 - difference), 60)
        chances = chances_of(endings, ways, c, np.clip(c + difference, 0, 1))
        tails = [(chances @ (side * (lead[:, None] - lead[picks]) > -1e-7)) for side in (1, -1)]
        kept.append(np.max(tails, axis=1).min(axis=0) > 0.05)
    with space_of(leaning, **flags) as space:
        for pick, keeps in zip(picks, np.transpose(kept), strict=True):
            state, word = endings[pick]
            found = exact_interval(space, state, at_a_look(state, word, 9), 0.9)
            assert found == pytest.approx(differences[keeps][[0, -1]], abs=0.0055)


def test_all_intervals_at_once_are_those_found_alone():
    flags = {"look": [4], "efficacy": [1.5, 1.5], "one_sided": True, "futility": -0.5}
    endings, _ = endings_of(8, 2, **flags)
    with space_of(leaning, 8, cohort=2, **flags) as space:
        limits, gaps = all_intervals(space.design, 0.9, [0.1234], space.workers, unwatched), []
        for (sC, fC, sD, fD), word in endings[::3]:
            decision = at_a_look(state := State(sC, fC, sD, fD), word, 8)
            block = Block(sC + fC, sD + fD, np.array([sC]), np.array([sD]), np.ones((1, 1)))
            gaps.append(
                np.ravel(limits(block, decision)) - exact_interval(space, state, decision, 0.9)
            )
    assert np.abs(gaps).max() < 0.008


def test_a_limit_that_rests_on_a_thin_range_of_differences():
    """The state keeps 0.216, and then nothing up to 0.53."""
    with space_of(leaning, 10) as space:
        alone, _ = exact_interval(space, State(1, 6, 3, 0), Decision.CONTINUE, 0.8)
        limits = all_intervals(space.design, 0.8, [0.3], space.workers, unwatched)
    low, _ = limits(Block(7, 3, np.array([1]), np.array([3]), np.ones((1, 1))), Decision.CONTINUE)
    assert 0.215 < alone < 0.217
    assert low.item() == pytest.approx(alone, abs=0.003)


def test_the_adjustment_removes_most_of_the_bias():
    """These are the figures in docs/results.md."""
    name, found = "thompson", []
    with space_of(name, 20) as space:
        laws = [x.table() for x in bb.final_laws(name, 20, theta=[(0.3, 0.5), (0.2, 0.7)])]
        adjusted = cache(lambda x: adjusted_difference(space.design, x, space.workers, unwatched))
        for (states, mass), truth in zip(laws, [0.2, 0.5], strict=True):
            kept = (states[:, :2].any(1) & states[:, 2:].any(1)) & (mass > 1e-6)
            sC, fC, sD, fD = states[kept].T
            both = (
                sD / (sD + fD) - sC / (sC + fC),
                [adjusted(State(*x)) for x in states[kept].tolist()],
            )
            errors, weights = np.array(both) - truth, mass[kept] / mass[kept].sum()
            found += [*errors @ weights, *np.sqrt(errors**2 @ weights)]
    assert np.round(found, 3).tolist() == [0.027, 0.008, 0.267, 0.248, 0.049, -0.003, 0.229, 0.215]


@pytest.mark.parametrize(
    ("c", "d"),
    [((1, 1), (1, 1)), ((4, 13), (11, 6)), ((0.5, 30.5), (2, 1)), ((3e5, 7e5), (31, 70))],
)
def test_the_posterior_interval(c, d):
    for limit, level in zip(
        difference_interval(Prior(*c), Prior(*d), 0.9), (0.05, 0.95), strict=True
    ):
        u = (np.arange(20000) + 0.5) / 20000
        assert stats.beta.cdf(stats.beta.ppf(u, *c) + limit, *d).mean() == pytest.approx(
            level, abs=2e-5
        )
