"""Schedules and looks, against twins that go one subject at a time."""

import json
from collections import defaultdict
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from cohort_twins import solve_by_subjects, trials_by_subjects, z_of
from helpers import DATA, assert_matches, record
from scipy import stats
from test_evaluation import numbers_of, wavy
from test_solver import balanced, rough
from twins import dense_measures

import binarybandit_cli as bb
from binarybandit_cli.designs.resolve import two_arm_designs


def test_reference_answers():
    """Some lines read the file that the one before wrote."""
    for line in map(json.loads, (DATA / "cohorts.jsonl").read_text().splitlines()):
        assert_matches(record(line["args"]), line["expect"])


def random_schedule(random, longest):
    horizon = int(random.integers(3, longest + 1))
    cohort = int(random.choice([1, 2, 2, 3, 3, 4, 5]))
    unseen = random.integers(3 if cohort < 4 else 2)
    delay = int(max(unseen * cohort - random.integers(cohort), 0))
    last = (horizon - 1) // cohort * cohort
    possible = np.arange(cohort, last - unseen * cohort + 1, cohort)
    looks = sorted(random.permutation(possible)[: random.integers(3)].tolist())
    stops = {}
    if looks:
        stops = {"look": looks, "one_sided": bool(random.integers(2))}
        efficacy = {"efficacy": random.choice([1.0, 1.5, 2.0], len(looks) + 1).tolist()}
        stops |= {"stop_if_best": 0.8} if random.random() < 0.3 else efficacy
        stops |= {"futility": 0.0} if stops["one_sided"] and random.random() < 0.6 else {}
    return {"horizon": horizon, "cohort": cohort, "delay": delay}, stops


def random_problem(random, longest):
    schedule, stops = random_schedule(random, longest)
    priors = [(1, 1), tuple(10 ** random.uniform(-1, 1, 2)), (2, 3)]
    variant = {
        "prior_c": priors[random.integers(3)],
        "after": int(random.choice([0, 0, 30])),
        "finale": random.choice([None, None, None, rough, balanced]),
        "randomize": random.choice([1, 1, 0.9, 0.6]),
        "min_per_arm": int(random.choice([0, 0, random.integers(schedule["horizon"] // 2 + 1)])),
    }
    variant["prior_d"] = variant["prior_c"] if random.random() < 0.5 else priors[random.integers(3)]
    if not stops and (schedule["cohort"], schedule["delay"]) == (1, 0):
        schedule["delay"] = 1
    return schedule | variant, stops


def assert_plans_match(problem, stops):
    value, plans = solve_by_subjects(**problem, **stops)
    assert bb.solve(**problem, **stops, out="design.h5").value == pytest.approx(value, abs=1e-10)
    by_cohort, size = defaultdict(list), problem["cohort"]
    for (t, state, pending), best in plans.items():
        history = sum(x * (size + 1) ** at for at, x in enumerate(pending[::-1]))
        by_cohort[t // size].append([*state, history, 2 * best[0] + len(best)])
    with bb.open_design("design.h5") as design:
        for number, rows in by_cohort.items():
            rows = np.array(rows)
            codes = design.codes_in(design.cohorts[number], rows[:, :4], rows[:, 4])
            assert codes.tolist() == rows[:, 5].tolist()


@pytest.mark.parametrize("seed", range(40))
def test_every_stored_plan(seed):
    assert_plans_match(*random_problem(np.random.default_rng(seed), 12))


@pytest.mark.parametrize("flags", [{"after": 500}, {"delay": 3, "prior_c": (0.3, 9)}])
def test_ruling_plans_out_changes_none(flags):
    """With a look, even one that cannot stop, every plan is tried."""
    flags = {"horizon": 200, "cohort": 8} | flags
    values = bb.solve(**flags, out="a.h5"), bb.solve(**flags, look=8, efficacy=[99, 99], out="b.h5")
    assert values[0].value == values[1].value
    with bb.open_design("a.h5") as pruned, bb.open_design("b.h5") as whole:
        assert all(np.array_equal(pruned.codes_of(x), whole.codes_of(x)) for x in whole.cohorts)


@pytest.mark.parametrize("prior", [(1e-12, 1e-12), (1e12, 1), (1e-12, 1e12)])
def test_extreme_priors(prior):
    assert_plans_match({"horizon": 9, "cohort": 3, "delay": 1, "prior_c": prior}, {})


@pytest.mark.parametrize("variant", [{}, {"prior_c": (2, 5), "randomize": 0.8, "after": 99}])
def test_one_subject_at_a_time_is_the_plain_design(variant):
    """Large enough for several tiles. A boundary out of reach brings in the cohort solver."""
    assert bb.solve(270, **variant, efficacy=99).value == pytest.approx(
        bb.solve(270, **variant).value, rel=1e-12
    )


@pytest.mark.parametrize(
    "problem",
    [
        {"horizon": 290, "cohort": 45, "randomize": 0.9},
        {"horizon": 420, "cohort": 140, "prior_d": (0.5, 2)},
        {
            "horizon": 100,
            "cohort": 9,
            "delay": 5,
            "look": [27, 54],
            "one_sided": True,
            "futility": 0,
        },
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_large_design_earns_its_value_on_any_number_of_threads(problem):
    values = {bb.solve(**problem, out=f"{n}.h5", threads=n).value for n in (1, 3)}
    assert Path("1.h5").read_bytes() == Path("3.h5").read_bytes()
    one, three = (bb.evaluate("1.h5", threads=n)[0] for n in (1, 3))
    assert (one, [one.successes_mean]) == (three, pytest.approx(list(values), abs=1e-9))


def chance_of(design):
    """By the design's own `chances`, which `allocate` uses and the forward pass does not."""

    @cache
    def chance(seen, allocated, on_c):
        recent = [((0,) * design.recent + on_c)[len(on_c) :]]
        return design.chances(np.array([seen]), np.array([allocated]), np.array(recent))[0, 0]

    return chance


def assert_evaluation_matches(design, schedule, stops, theta, drift):
    horizon, flags = schedule["horizon"], {x: schedule[x] for x in ("cohort", "delay")} | stops
    with ExitStack() as stack:
        (made,) = two_arm_designs(design, horizon, None, None, stack, flags)
        made, priors = stack.enter_context(made.ready(1)), np.array(made.problem.priors)

        def rates(t, state):
            beliefs = priors + state.reshape(2, 2)
            return (
                np.add(theta, drift * t / (horizon - 1))
                if theta
                else beliefs[:, 0] / beliefs.sum(1)
            )

        law = trials_by_subjects(chance_of(made), **schedule, rates=rates, priors=priors, **stops)
    seen, whole, ends = defaultdict(float), defaultdict(float), defaultdict(float)
    for (state, everyone, enrolled, word), mass in law.items():
        seen[state] += mass
        whole[everyone] += mass
        for name, value in (word, 1), ("enrolled", enrolled), (sum(state), 1):
            ends[name] += mass * value
    truth = np.add(theta or (0, 0), drift / 2)
    of_all, of_seen = (dense_measures(x, horizon, truth) for x in (whole, seen))
    expected = {name: of_all[name] for name in ("successes_mean", "successes_sd", "share_c")}
    if theta:
        estimates = {"bias", "rmse", "bias_c", "se_d", "prob_empty_arm"} & set(of_seen)
        expected |= {x: of_all[x] for x in ("regret", "prob_wrong_imbalance")}
        expected |= {x: of_seen[x] for x in estimates}
    if stops:
        expected |= {"subjects_mean": ends["enrolled"], "prob_futile": ends["futile"]}
        expected |= {"reject_for_d": ends["D"], "reject_for_c": ends["C"]}
        expected |= {"prob_stop": [ends[t] for t in stops["look"]]}
    (result,) = bb.evaluate(design, horizon, theta=theta, drift=drift, **flags)
    assert_matches(vars(result), expected)
    (final,) = bb.final_laws(design, horizon, theta=theta, drift=drift, **flags)
    assert [final.probability(x) for x in seen] == pytest.approx(list(seen.values()), abs=1e-12)
    assert final.table()[1].sum() == pytest.approx(1)
    if theta and not drift:
        reweighted = bb.evaluate(design, horizon, theta=theta, null=0.25, **flags)[0]
        assert_matches(vars(reweighted), numbers_of(result))


DESIGNS = [
    "thompson:burn-in=1,clip=0.1",
    "optimal",
    "optimal:min-per-arm=1,randomize=0.9",
    "ucb",
    "etc:m=1",
    "whittle",
    "knowledge-gradient:burn-in=2",
    "play-the-winner",
    "biased-coin",
    "blocks:size=4",
    "equal",
    "alternate",
    wavy,
]
CASES = [((0.3, 0.6), 0), ((0.2, 0.5), 0.4), (None, 0)]


@pytest.mark.parametrize("seed", range(3 * len(DESIGNS)))
def test_any_design_under_any_schedule(seed):
    schedule, stops = random_schedule(np.random.default_rng(seed), 9)
    design, (theta, drift) = DESIGNS[seed // 3], CASES[seed % 3]
    if design in ("biased-coin", DESIGNS[2]) and schedule["cohort"] > 1 and drift:
        with pytest.raises(bb.InputError, match="drift"):
            bb.evaluate(design, **schedule, theta=theta, drift=drift)
        drift = 0
    assert_evaluation_matches(design, schedule, stops, theta, drift)


@pytest.mark.parametrize(
    ("design", "schedule", "drift"),
    [
        ("optimal:min-per-arm=4", (10, 3, 2), 0),
        ("optimal:min-per-arm=3,randomize=0.9,burn-in=1", (10, 1, 2), 0),
        ("etc:m=2", (11, 3, 1), 0.3),
        ("myopic:burn-in=2", (11, 3, 3), 0.3),
    ],
)
def test_rules_that_count_pending_subjects(design, schedule, drift):
    schedule = dict(zip(("horizon", "cohort", "delay"), schedule, strict=True))
    assert_evaluation_matches(
        design, schedule, {"look": [3], "efficacy": [1.7, 2]}, (0.2, 0.6), drift
    )


@pytest.mark.parametrize("seed", range(15))
def test_stored_plans_under_their_own_delay_or_a_longer_one(seed):
    problem, stops = random_problem(np.random.default_rng(seed), 9)
    bb.solve(**problem, **stops, out="design.h5")
    schedule = {name: problem[name] for name in ("horizon", "cohort", "delay")}
    schedule["delay"] += 0 if stops else schedule["cohort"]
    assert_evaluation_matches("design.h5", schedule, stops, *CASES[seed % 3])


def allowance(spending, alpha, share):
    if spending == "pocock":
        return alpha * np.log(1 + (np.e - 1) * share)
    return 2 * stats.norm.sf(stats.norm.isf(alpha / 2) / share**0.5)


@pytest.mark.parametrize("spending", ["obrien-fleming", "pocock"])
@pytest.mark.parametrize("sides", [1, 2])
@pytest.mark.parametrize("design", ["optimal", "thompson", "blocks", "solved"])
def test_spending_holds_at_every_rate_and_no_boundary_could_be_lower(design, sides, spending):
    schedule, alpha, looks = {"cohort": 4, "delay": 3}, 0.1, [12, 24]
    test = {"one_sided": sides == 1, "alpha": alpha}
    if design == "solved":
        bb.solve(38, **schedule, **test, look=looks, spending=spending, out=(design := "d.h5"))
    (found,) = bb.evaluate(design, 38, **schedule, **test, look=looks, spending=spending)

    def rejected_by(at, efficacy):
        efficacy = [*efficacy[: at + 1], *[None] * (2 - at)]
        rows = bb.evaluate(
            design, 38, **schedule, **test, look=looks, efficacy=efficacy, null=0.002
        )
        return max(x.reject_for_c + x.reject_for_d for x in rows)

    for at, t in enumerate([*looks, 38]):
        limit, boundary = sides * allowance(spending, alpha / sides, t / 38), found.efficacy[at]
        assert rejected_by(at, found.efficacy) <= limit * (1 + 1e-9)
        efficacy = [*found.efficacy[:at], 1e-6, 1, 1][:3]
        (law,) = bb.final_laws(design, 38, **schedule, **test, look=looks, efficacy=efficacy)
        z = [z_of(*x) for x in law.table()[0].tolist() if sum(x) == t]
        lower = max(x for x in (z if sides == 1 else map(abs, z)) if x < (boundary or 99) - 1e-9)
        assert rejected_by(at, [*found.efficacy[:at], lower]) > limit * (1 - 1e-4)


@pytest.mark.parametrize("futility", [None, 0])
def test_the_value_under_spending_is_that_of_the_stored_design(futility):
    flags = {
        "cohort": 3,
        "delay": 2,
        "look": [6, 12],
        "one_sided": True,
        "alpha": 0.2,
        "futility": futility,
    }
    solution = bb.solve(20, **flags, randomize=0.9, out="design.h5")
    stored, again = (bb.evaluate("design.h5", **more)[0] for more in ({}, {"alpha": 0.2 + 1e-13}))
    assert solution.value == pytest.approx(stored.successes_mean, abs=1e-10)
    assert solution.efficacy == stored.efficacy == again.efficacy
    variant = {"after": 9, "finale": rough, "min_per_arm": 6, "randomize": 0.8}
    found = bb.solve(20, **flags, **variant)
    planned = bb.solve(20, **flags, **variant, efficacy=found.efficacy)
    assert planned.value - 0.05 < found.value < planned.value + 1e-10


@pytest.mark.parametrize("cohort", [1, 3])
def test_one_sided_tests(cohort):
    with ExitStack() as stack:
        chance = chance_of(two_arm_designs(wavy, 12, None, None, stack, {})[0])
    null, law = (
        {
            key[0]: mass
            for key, mass in trials_by_subjects(chance, 12, cohort, 0, lambda *_, x=x: x).items()
        }
        for x in ((0.5, 0.5), (0.2, 0.7))
    )
    z, expected = {x: z_of(*x) for x in null}, np.zeros(3)
    for x, mass in law.items():
        alike = [y for y in null if y[0] + y[2] == x[0] + x[2]]
        exact = sum(null[y] for y in alike if z[y] >= z[x] - 1e-11) / sum(null[y] for y in alike)
        fisher = stats.fisher_exact([x[:2], x[2:]], alternative="less").pvalue
        expected += mass * (np.array([stats.norm.sf(z[x]), fisher, exact]) <= 0.2 * (1 + 1e-9))
    (x,) = bb.evaluate(
        wavy, 12, theta=(0.2, 0.7), tests=True, alpha=0.2, one_sided=True, cohort=cohort
    )
    assert [x.reject_z, x.reject_fisher, x.reject_exact] == pytest.approx(expected, abs=1e-11)


def test_a_trial_that_always_stops():
    for design, cohort in ("thompson", 1), ("thompson", 2), (wavy, 1), (wavy, 2):
        flags = {"look": [4, 8], "one_sided": True, "futility": 9, "cohort": cohort}
        (x,) = bb.evaluate(design, 40, theta=(0.3, 0.5), **flags)
        assert (x.subjects_mean, x.prob_futile) == pytest.approx((4, 1))


def test_the_chance_of_missing_the_minimum():
    design, flags = "optimal:randomize=0.7,min-per-arm=9", {"theta": (0.25, 0.5), "delay": 2}
    ((x,), (law,)) = bb.evaluate(design, 24, **flags), bb.final_laws(design, 24, **flags)
    short = law.expect(lambda sC, fC, sD, fD: np.minimum(sC + fC, sD + fD) < 9)
    assert 1e-4 < x.prob_under_minimum == pytest.approx(short)
