"""The solver against its dense twin, through the Python API and a stored file."""

from fractions import Fraction
from functools import cache
from math import comb, factorial
from pathlib import Path

import h5py
import numpy as np
import pytest
from twins import dense_solve, layer_states, wrong_actions

import binarybandit_cli as bb
from binarybandit_cli.evidence.lead import expected_maximum
from binarybandit_cli.model import Prior
from binarybandit_cli.solver.band import remainder


def rough(sC, fC, sD, fD):
    return 3 * np.sin(1.3 * sC + 0.7 * fC**2 + 2.1 * sD + 0.3 * fD**3)


def balanced(sC, fC, sD, fD):
    return -40 / (sC + fC + 1) - 40 / (sD + fD + 1)


def perverse(sC, fC, sD, fD):
    return 1e4 - 2.0 * sC + 0.3 * sD


def random_prior(random):
    choices = [
        (1, 1),
        random.integers(1, 5, 2),
        *10 ** (random.uniform(-1, 1, (2, 2)) * [[2], [12]]),
    ]
    return tuple(choices[random.integers(4)])


def random_problem(random, variants):
    horizon = int(random.integers(1, random.choice([20, 56])))
    problem = {"horizon": horizon, "prior_c": random_prior(random)}
    problem["prior_d"] = problem["prior_c"] if random.random() < 0.3 else random_prior(random)
    if variants:
        problem["after"] = random.choice([0, 0, 7, 100_000])
        problem["finale"] = random.choice([None, None, None, rough, balanced, perverse])
        problem["randomize"] = random.choice([1, 1, 0.9, 0.7, 0.5])
        problem["min_per_arm"] = random.choice(
            [0, 0, horizon // 2, random.integers(horizon // 2 + 1)]
        )
    return problem


def assert_same_as_twin(problem):
    value, scale, states, advantages = dense_solve(**problem)
    solution = bb.solve(**problem, out="design.h5", force=True)
    with bb.open_design("design.h5") as design:
        actions = design.lookup_many(states)
    assert states[wrong_actions(actions, advantages, scale)].tolist() == []
    assert solution.action == actions[-1]
    assert solution.value == pytest.approx(value, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("horizon", [*range(1, 20), 31, 32, 33, 34])
def test_small_horizons(horizon):
    assert_same_as_twin({"horizon": horizon})
    assert_same_as_twin({"horizon": horizon, "prior_c": (2, 3)})


@pytest.mark.parametrize(
    ("horizon", "prior_c", "prior_d"),
    [(41, (2, 391), (2300, 97700)), (48, (2, 273), (320, 9680)), (50, (1, 89), (82, 918))],
)
def test_a_switch_that_stays_between_two_columns(horizon, prior_c, prior_d):
    assert_same_as_twin({"horizon": horizon, "prior_c": prior_c, "prior_d": prior_d})


@pytest.mark.parametrize("variants", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_random_problems(seed, variants):
    assert_same_as_twin(random_problem(np.random.default_rng(seed), variants))


@pytest.mark.parametrize(
    "problem",
    [
        {"horizon": 140, "prior_c": (2.5, 0.7)},  # wide enough for two strips
        {"horizon": 134, "randomize": 0.8, "min_per_arm": 9, "after": 50},
        {"horizon": 131, "finale": rough},
        {"horizon": 70, "after": 100_000},
        {"horizon": 70, "min_per_arm": 35},
    ],
    ids="-".join,
)
@pytest.mark.slow
def test_larger_problems(problem):
    assert_same_as_twin(problem)


@pytest.mark.parametrize("seed", range(40))
def test_running_trial(seed):
    random = np.random.default_rng(seed)
    problem = random_problem(random, variants=True)
    start = random.choice(layer_states(random.integers(problem["horizon"])))
    if max(start[:2].sum(), start[2:].sum()) + problem["min_per_arm"] > problem["horizon"]:
        problem["randomize"] = 0.95  # only chance leads to this state
    value, scale, _, advantages = dense_solve(**problem, start=start)
    solution = bb.solve(**problem, start=start)
    assert solution.value == pytest.approx(value, rel=1e-12, abs=1e-12)
    assert not wrong_actions(solution.action, advantages[-1], scale)


def exact_advantages(horizon, prior_c, prior_d, after, start, min_per_arm=0, randomize=1):
    """By state from the start on, in fractions."""
    advantages, P = {}, Fraction(randomize)

    @cache
    def value(*state):
        means = [
            (Fraction(a) + s) / (Fraction(a) + Fraction(b) + s + f)
            for (a, b), s, f in zip((prior_c, prior_d), state[::2], state[1::2], strict=True)
        ]
        if sum(state) == horizon:
            short = min(sum(state[:2]), sum(state[2:])) < min_per_arm
            return after * max(means) - (horizon + after) * short
        later = [value(*(x + (i == j) for j, x in enumerate(state))) for i in range(4)]
        c, d = (p * (1 + later[2 * k]) + (1 - p) * later[2 * k + 1] for k, p in enumerate(means))
        advantages[state] = float(c - d)
        return P * max(c, d) + (1 - P) * min(c, d)

    value(*start)
    return advantages


@pytest.mark.parametrize("variant", [{}, {"min_per_arm": 2}, {"min_per_arm": 2, "randomize": 0.75}])
@pytest.mark.parametrize(
    ("prior_c", "prior_d", "scale"),
    [
        ((1, 1e6), (1, 1e12), 1000),
        ((1e6, 1), (1e6, 2), 1000),
        ((1, 1e12), (30, 1e12), 1),
        ((1e12, 1), (1e12, 30), 1),
        ((1e12, 1e12), (1e12, 1e12 - 3), 1),
        ((3e10 + 0.3, 7e10), (3e9, 7e9 + 0.1), 1),
        ((1, 1), (9e11 - 100, 1e11), 1),  # eight successes on C only just beat D
    ],
    ids=str,
)
def test_many_later_patients_under_strong_priors(prior_c, prior_d, scale, variant):
    problem = {"horizon": 8, "prior_c": prior_c, "prior_d": prior_d, "after": 10**8} | variant
    exact = exact_advantages(**problem, start=(0, 0, 0, 0))
    states, advantages = np.array(list(exact)), np.array(list(exact.values()))
    bb.solve(**problem, out="design.h5")
    with bb.open_design("design.h5") as design:
        design.verify()
        actions = design.lookup_many(states)
    met = states.reshape(-1, 2, 2).sum(axis=2).min(axis=1) >= 2
    scales = scale + 1e8 * (~met & ("randomize" in variant))
    wrong = wrong_actions(actions, advantages, scales)
    assert states[wrong & (scales == scale)].tolist() == []
    assert states[wrong & (abs(advantages) > 1e-12 * scales)].tolist() == []


@pytest.mark.parametrize(
    "problem",
    [
        {"horizon": 1, "prior_c": (1, 1e6), "prior_d": (1, 1e12), "start": (0, 0, 0, 0)},
        {"horizon": 19_001, "prior_d": (1, 1.01), "start": (4000, 5500, 4000, 5500)},
        {"horizon": 19_001, "prior_d": (1, 1.01), "start": (9500, 0, 9500, 0), "min_per_arm": 5},
    ],
)
def test_ties_are_judged_by_what_can_still_happen(problem):
    problem = {"prior_c": (1, 1), "after": 10**8} | problem
    advantage = exact_advantages(**problem)[problem["start"]]
    assert bb.solve(**problem).action == (1 if advantage > 0 else 2)


@pytest.mark.parametrize(("start", "randomize"), [((9, 0, 9, 0), 0.8), ((14, 0, 4, 0), 1)])
def test_a_penalty_that_is_never_paid_needs_no_survey_of_other_states(start, randomize):
    def finale(*counts):
        assert all((x >= least).all() for x, least in zip(counts, start, strict=True))
        return balanced(*counts)

    problem = {"horizon": 24, "min_per_arm": 5, "randomize": randomize, "start": start}
    value = dense_solve(**problem, finale=balanced)[0]
    assert bb.solve(**problem, finale=finale).value == pytest.approx(value, rel=1e-12)


def test_the_forecast_counts_a_survey_of_every_final_state():
    problem = {"finale": balanced, "min_per_arm": 5, "randomize": 0.9}
    assert bb.estimate(20_000, start=(9990, 0, 9990, 0), **problem).seconds < 2
    assert bb.estimate(20_000, start=(19_978, 0, 2, 0), **problem).seconds > 3600


def boundary_states(design, t, random):
    """Two neighbouring states of a layer, with different actions."""
    for _ in range(1000):
        nC = random.integers(t + 1)
        sC, sD = np.arange(nC + 1), random.integers(t - nC + 1)
        row = np.stack(np.broadcast_arrays(sC, nC - sC, sD, t - nC - sD), axis=1)
        for at in np.flatnonzero(np.diff(design.lookup_many(row)))[:1]:
            return row[at : at + 2]
    raise AssertionError("no boundary")


@pytest.mark.parametrize(
    "problem", [{"horizon": 1000}, {"horizon": 611, "prior_d": (0.3, 7)}], ids=str
)
@pytest.mark.slow
def test_both_sides_of_the_boundary_at_a_large_horizon(problem):
    bb.solve(**problem, out="design.h5")
    random = np.random.default_rng(1)
    with bb.open_design("design.h5") as design:
        for left in [*range(1, 50, 3), 70]:
            for state in boundary_states(design, problem["horizon"] - left, random):
                advantage = dense_solve(**problem, start=state)[3][-1]
                assert not wrong_actions(design.lookup(*state), advantage)
        for t in 30, 100, 300:  # too far from the end for the twin
            for state in boundary_states(design, t, random):
                assert design.lookup(*state) == bb.solve(**problem, start=state).action


@pytest.mark.parametrize("variant", [{}, {"randomize": 0.8, "prior_c": (1, 4)}])
def test_the_wide_cut_moves_no_action_and_hardly_the_value(variant, monkeypatch):
    def solved(name):
        value = bb.solve(300, out=name, **variant).value
        with h5py.File(name) as file:
            return value, file["index"]["crc"].tolist()

    value, checksums = solved("wide.h5")
    monkeypatch.setattr(remainder, "WIDE_CUT", 0.0)
    assert solved("narrow.h5") == (pytest.approx(value, rel=1e-14), checksums)


def test_arms_with_the_same_posterior_tie():
    bb.solve(400, prior_c=(3, 1), prior_d=(1, 2), out="design.h5")
    s, f = np.indices((99, 99)).reshape(2, -1)
    with bb.open_design("design.h5") as design:
        assert set(design.lookup_many(np.stack([s, f + 1, s + 2, f], axis=1))) == {bb.Action.EITHER}


@pytest.mark.parametrize("seed", range(12))
def test_minimum_always_holds_without_randomisation(seed):
    problem = random_problem(np.random.default_rng(seed), variants=True)
    problem |= {"randomize": 1, "min_per_arm": problem["horizon"] // (2 + seed % 2)}
    bb.solve(**problem, out="design.h5")
    states, steps = np.zeros((1, 4), int), np.eye(4, dtype=int)
    with bb.open_design("design.h5") as design:
        for _ in range(problem["horizon"]):
            actions = design.lookup_many(states)
            reached = [states[actions & 1 + step // 2 > 0] + steps[step] for step in range(4)]
            states = np.unique(np.concatenate(reached), axis=0)
    assert states.reshape(-1, 2, 2).sum(axis=2).min() >= problem["min_per_arm"]


def test_threads_change_nothing():
    values = {bb.solve(300, prior_c=(2, 3), out=f"{n}.h5", threads=n).value for n in (1, 2, 5)}
    assert len(values) == 1
    assert len({path.read_bytes() for path in Path().glob("*.h5")}) == 1


def test_progress_rises_to_one():
    shares = []
    bb.solve(100, finale=balanced, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("priors", [(1, 1, 1, 1), (2, 9, 4, 3), (300, 1, 1, 2), (40, 60, 41, 59)])
def test_expected_maximum_of_whole_priors(priors):
    """A Beta's distribution function is then a binomial sum, so the integral is rational."""
    a, b, c, d = priors
    m, n = a + b - 1, c + d - 1
    both_below = sum(
        Fraction(
            comb(m, i) * comb(n, j) * factorial(i + j) * factorial(m + n - i - j),
            factorial(m + n + 1),
        )
        for i in range(a, m + 1)
        for j in range(c, n + 1)
    )
    assert expected_maximum(Prior(a, b), Prior(c, d)) == pytest.approx(1 - both_below, abs=1e-14)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((1e-12, 1e-12), (1e-12, 1e-12), 0.75),
        ((1e12, 1e12), (1, 1), 0.625),
        ((0.01, 1), (0.03, 1), 0.04 / 1.04),
    ],
)
def test_expected_maximum_of_extreme_priors(first, second, expected):
    assert expected_maximum(Prior(*first), Prior(*second)) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize(
    "settings",
    [
        {"horizon": 2.5},
        {"horizon": True},
        {"prior_c": (1,)},
        {"prior_d": 3},
        {"finale": 3},
        {"start": (1, 2)},
    ],
    ids=str,
)
def test_bad_arguments(settings):
    with pytest.raises(bb.InputError):
        bb.solve(**{"horizon": 10} | settings)
