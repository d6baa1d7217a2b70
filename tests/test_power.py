"""Designs with a required power, held against twins that read only their stored plans."""

from collections import defaultdict
from itertools import product
from math import erfc, sqrt

import numpy as np
import pytest
from cohort_twins import moved, trials_by_subjects, z_of
from helpers import error, leftovers, record
from scipy import optimize, sparse, stats
from twins import layer_states

import binarybandit_cli as bb
from binarybandit_cli.errors import PowerError

RATES = np.linspace(0, 1, 101)
C, D = (x.ravel() for x in np.meshgrid(RATES, RATES))
PROBLEMS = [
    {"horizon": 14, "power": 0.6, "difference": 0.5, "one_sided": True, "alpha": 0.1},
    {"horizon": 16, "power": 0.6, "difference": 0.6, "control": (0.1, 0.3), "randomize": 0.9},
    {"horizon": 14, "power": 0.5, "difference": 0.5, "alpha": 0.2, "prior_c": (2, 5), "after": 9},
    {"horizon": 12, "power": 0.5, "difference": 0.5, "alpha": 0.2, "min_per_arm": 4},
    {"horizon": 12, "power": 0.5, "difference": 0.5, "one_sided": True, "alpha": 0.15}
    | {"cohort": 2, "delay": 1, "look": [6], "futility": -0.5, "randomize": 0.8},
]


def likelihoods(states, c, d):
    logs = np.log(np.maximum([c, 1 - c, d, 1 - d], 1e-300)).T @ np.transpose(states)
    return np.exp(np.maximum(logs, -100))


def regions(problem, c, d):
    low, high = problem.get("control", (0, 1))
    null = d <= c if problem.get("one_sided") else d == c
    return null, (low - 1e-9 <= c) & (c <= high + 1e-9) & (d - c >= problem["difference"] - 1e-9)


def chance_of(design, problem, words, last, **stops):
    """At each pair of rates, of a decision among the words by the analysis of `last` subjects."""

    def prob_c(seen, allocated, on_c):
        recent = ((0,) * design.recent + on_c)[-design.recent :]
        return design.chances(*(np.array([x]) for x in (seen, allocated, recent)))[0, 0]

    schedule = problem["horizon"], problem.get("cohort", 1), problem.get("delay", 0)
    stops |= {x: problem[x] for x in ("look", "one_sided") if x in problem}
    ways = defaultdict(float)
    law = trials_by_subjects(
        prob_c, *schedule, lambda *_: (0.5, 0.5), efficacy=design.solution.efficacy, **stops
    )
    for (seen, whole, *_, word), mass in law.items():
        assert min(sum(whole[:2]), sum(whole[2:])) >= problem.get("min_per_arm", 0)
        if word in words and sum(seen) <= last:
            ways[seen] += mass * 2 ** sum(seen)
    return likelihoods(list(ways), C, D) @ list(ways.values())


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_stored_plans_meet_every_constraint(problem):
    solution, horizon = bb.solve(**problem, out="design.h5"), problem["horizon"]
    (null, wanted), alpha = regions(problem, C, D), problem.get("alpha", 0.05)
    with bb.open_design("design.h5") as design:
        design.verify()
        errors = chance_of(design, problem, ("C", "D"), horizon)[null].max()
        power = chance_of(design, problem, ["D"], horizon, futility=problem.get("futility"))
        for look in problem.get("look", ()):
            allowance = erfc(stats.norm.isf(alpha / 2) / sqrt(2 * look / horizon))
            assert chance_of(design, problem, ["D"], look)[null].max() <= allowance
    assert solution.type_one_error - 1e-3 < errors <= solution.type_one_error + 1e-9 < alpha + 2e-9
    assert problem["power"] <= solution.power <= power[wanted].min() + 1e-9 < solution.power + 1e-3
    if "after" not in problem:
        assert solution.value == pytest.approx(bb.evaluate("design.h5")[0].successes_mean)


@pytest.mark.parametrize("problem", PROBLEMS[:2])
def test_no_randomised_policy_beats_the_bound(problem):
    """A linear programme over the chance of reaching each state and preferring each arm there."""
    solution, horizon, sure = bb.solve(**problem), problem["horizon"], problem.get("randomize", 1)
    states = [tuple(x) for t in range(horizon + 1) for x in layer_states(t).tolist()]
    place, inner = {x: at for at, x in enumerate(states)}, sum(sum(x) < horizon for x in states)
    inflow, gains = sparse.lil_array((len(states), 2 * inner)), np.zeros(2 * inner)
    for (at, x), preferred, step in product(enumerate(states[:inner]), range(2), range(4)):
        arm = step // 2
        chance = (sure if arm == preferred else 1 - sure) * (x[step] + 1)
        chance /= x[2 * arm] + x[2 * arm + 1] + 2
        inflow[place[moved(x, step)], 2 * at + preferred] = chance
        gains[2 * at + preferred] += chance * (step % 2 == 0)
    inflow, ends = inflow.tocsr(), states[inner:]
    c, d = (x.ravel() for x in np.meshgrid(RATES[::5], RATES[::5]))
    c, d = (
        np.concatenate([c, RATES, RATES]),
        np.concatenate([d, RATES, RATES + problem["difference"]]),
    )
    c, d = c[d <= 1], d[d <= 1]
    paths = [
        stats.betabinom.pmf(s, s + f, 1, 1) / stats.binom.pmf(s, s + f, 0.5) / 2.0 ** (s + f)
        for s, f in np.reshape(np.transpose(ends), (2, 2, -1))
    ]
    ratios, z = likelihoods(ends, c, d) / np.prod(paths, 0), np.array([z_of(*x) for x in ends])
    null, wanted = regions(problem, c, d)
    rejects = (z if problem.get("one_sided") else abs(z)) >= solution.efficacy[0] - 1e-9
    rows = np.concatenate([ratios[null] * rejects, -ratios[wanted] * (rejects & (z > 0))])
    best = optimize.linprog(
        -gains,
        rows @ inflow[inner:],
        [problem.get("alpha", 0.05)] * null.sum() + [-problem["power"]] * wanted.sum(),
        sparse.kron(sparse.eye(inner), [[1, 1]]) - inflow[:inner],
        np.arange(inner) == 0,
        method="highs-ipm",
    )
    assert solution.value - 1e-6 <= -best.fun <= solution.bound + 1e-6


@pytest.mark.parametrize(
    "problem",
    [
        {"horizon": 80, "difference": 0.33, "control": (0.15, 0.35)},
        {"horizon": 24, "difference": 0.6, "prior_c": (2, 38)},
    ],
)
@pytest.mark.slow
def test_a_design_with_no_chance_in_it_comes_near_its_bound(problem):
    solution = bb.solve(**problem, power=0.8, one_sided=True, alpha=0.025)
    assert solution.value > 0.985 * solution.bound


def test_the_file_holds_its_test():
    flags = "--T 30 --power 0.7 --difference 0.45 --control 0.1 0.3 --one-sided --randomize 0.9"
    solved = record("solve", flags, "--out design.h5")
    assert solved["value"] > 0.99 * solved["bound"]
    again, info = record("solve", flags, "--out design.h5"), record("info design.h5 --verify")
    assert (info["required_power"], info["control"]) == (0.7, [0.1, 0.3])
    assert all(solved[x] == again[x] == info[x] for x in ("power", "bound", "efficacy"))
    assert record("evaluate design.h5 --theta 0.3 0.75")["reject_for_d"] >= solved["power"] - 1e-9
    assert "different design" in error("solve", flags.replace("0.7", "0.6"), "--out design.h5")
    (law,) = bb.final_laws("design.h5", theta=(0.2, 0.6))
    states = sorted(law.table()[0].tolist(), key=lambda x: z_of(*x))
    first = sum(z_of(*x) < solved["efficacy"][0] - 1e-9 for x in states)
    near = states[first - 1 : first + 1]
    results = [bb.analyze("design.h5", state=x, compute="unconditional") for x in near]
    assert {(x.decision, x.p_unconditional <= 0.05) for x in results} == {
        ("D", True),
        ("continue", False),
    }


def test_a_power_that_cannot_be_had():
    message = error("solve --T 20 --power 0.9 --difference 0.3 --randomize 0.9 --out design.h5")
    assert "The most that was found is 0.2" in message
    assert "bb size" in message
    assert leftovers() == []
    with pytest.raises(PowerError) as caught:
        bb.solve(20, power=0.9, difference=0.3, randomize=0.9)
    assert f"{caught.value.most:f}"[:4] in message


@pytest.mark.slow
def test_a_near_miss_is_refused_in_few_steps():
    wanted, steps = {"power": 0.8, "difference": 0.25, "control": (0.15, 0.35)}, []
    with pytest.raises(PowerError) as caught:
        bb.solve(122, **wanted, one_sided=True, alpha=0.025, randomize=0.9, progress=steps.append)
    assert caught.value.most > 0.79
    assert 10 < len(steps) < 80


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--power 0.8", "both --power and --difference"),
        ("--control 0.1 0.2", "both --power and --difference"),
        ("--power 80 --difference 0.2", "--power"),
        ("--power 0.8 --difference 0.5 --control 0.6 0.7", "leaves no room"),
        ("--power 0.8 --difference 0.2 --control 0.4 0.2", "lower rate first"),
        ("--power 0.8 --difference 0.2 --efficacy 2", "its own boundaries"),
        ("--power 0.8 --difference 0.2 --arms 3", "two arms only"),
    ],
)
def test_bad_requirements(flags, cause):
    assert cause in error("solve --T 20", flags)
