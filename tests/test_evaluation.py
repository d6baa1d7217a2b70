"""The evaluator against its dense twin, and the properties that any design must have."""

import numpy as np
import pytest
from helpers import assert_matches
from twins import dense_law, dense_measures, dense_p_values

import binarybandit_cli as bb

DESIGNS = [
    "optimal",
    "optimal:randomize=0.8,min-per-arm=1,after=30",
    "optimal:burn-in=3,clip=0.05",
    "equal",
    "myopic",
    "ucb:alpha=0.18",
    "kl-ucb",
    "knowledge-gradient",
    "thompson",
    "play-the-winner",
    "biased-coin",
    "etc:m=4",
    "whittle",
]


def numbers_of(result):
    return {name: value for name, value in vars(result).items() if isinstance(value, float)}


def wavy(sC, fC, sD, fD, horizon=None):
    return np.clip(0.5 + 0.7 * np.sin(sC - 1.7 * fC + 0.6 * sD * fD), 0, 1)


@pytest.mark.parametrize(
    ("horizon", "theta", "drift"),
    [
        (1, (0.2, 0.9), 0),
        (2, (0, 1), 0),
        (19, (1, 1), 0),
        (35, (0.8, 0.55), 0),
        (21, (0, 0.3), 0.7),
        (9, (1, 0.4), -0.4),
    ],
)
def test_every_measure(horizon, theta, drift):
    law = dense_law(wavy, horizon, lambda x: np.add(theta, drift * sum(x) / max(horizon - 1, 1)))
    expected = dense_measures(law, horizon, np.add(theta, drift / 2))
    (result,) = bb.evaluate(wavy, horizon, theta=theta, drift=drift)
    assert_matches(vars(result), expected)
    undefined = {"bias", "rmse", "share_best", "prob_wrong_imbalance"} - set(expected)
    assert all(getattr(result, field) is None for field in undefined)


@pytest.mark.parametrize("chance", [1e-15, 1e-13, 1e-11, 1e-7, 1e-5])
def test_estimates_from_a_rare_arm_are_right_or_null(chance):
    def rare(sC, fC, sD, fD, horizon=None):
        return chance + 0 * sC

    expected = dense_measures(dense_law(rare, 30, lambda x: (0.1, 0.8)), 30, (0.1, 0.8))
    (result,) = bb.evaluate(rare, 30, theta=(0.1, 0.8))
    if chance < 1e-10:
        assert result.bias is None
    else:
        assert [result.bias, result.rmse] == pytest.approx(
            [expected["bias"], expected["rmse"]], abs=1e-7
        )


@pytest.mark.parametrize("drift", [0, 0.2])
@pytest.mark.parametrize("alpha", [0.05, 0.25])
@pytest.mark.parametrize("rule", [wavy, lambda sC, *rest: 0.5 + 0 * sC], ids=["wavy", "equal"])
def test_rejection_rates(rule, alpha, drift):
    p_values = dense_p_values(rule, 14)
    for result in bb.evaluate(
        rule, 14, theta=[(0.2, 0.7), (0.5, 0.5)], tests=True, alpha=alpha, drift=drift
    ):
        theta = result.theta_c, result.theta_d
        law = dense_law(rule, 14, lambda x, theta=theta: np.add(theta, drift * sum(x) / 13))
        expected = sum(
            mass * (np.array(p_values[x]) <= alpha * (1 + 1e-9)) for x, mass in law.items()
        )
        assert [result.reject_z, result.reject_fisher, result.reject_exact] == pytest.approx(
            expected, abs=1e-11
        )


@pytest.mark.parametrize(
    "problem",
    [
        {"horizon": 150},
        {"horizon": 141, "prior_c": (2.5, 0.4), "after": 100_000},
        {"horizon": 50, "min_per_arm": 20},
        {
            "horizon": 40,
            "randomize": 0.85,
            "finale": lambda sC, fC, sD, fD: (7 * sC + 13 * fC + 29 * sD) % 5,
        },
    ],
    ids="-".join,
)
def test_a_stored_design_acts_as_its_lookups_do(problem):
    bb.solve(**problem, out="design.h5")
    with bb.open_design("design.h5") as design:
        chances = np.array([0, *map(design.problem.prob_c, bb.Action)])

        def by_lookup(sC, fC, sD, fD, horizon):
            return chances[design.lookup_many(np.stack([sC, fC, sD, fD], axis=1))]

        stored, looked_up = bb.evaluate([design, by_lookup], theta=(0.45, 0.55))
    assert_matches(vars(stored), numbers_of(looked_up))


@pytest.mark.parametrize("seed", range(len(DESIGNS)))
def test_properties(seed):
    random = np.random.default_rng(seed)
    design, horizon = DESIGNS[seed], int(random.integers(2, 90))
    priors = {name: tuple(10 ** random.uniform(-1, 1, 2)) for name in ("prior_c", "prior_d")}
    grid = bb.evaluate(design, horizon, grid=0.1, tests=True, **priors)
    assert len(grid) == 121
    assert max(result.mass_dropped for result in grid) < 1e-10
    assert max(x.reject_exact for x in grid if x.theta_c == x.theta_d) <= 0.05 * (1 + 1e-9)

    for point in grid[0], grid[10], grid[-1], *random.choice(grid, 3):
        theta = point.theta_c, point.theta_d
        (alone,) = bb.evaluate(design, horizon, theta=theta, **priors)
        assert_matches(vars(point), numbers_of(alone))
    (law,) = bb.final_laws(design, horizon, theta=theta, **priors)
    assert law.table()[1].sum() == pytest.approx(1 - alone.mass_dropped, abs=1e-13)
    assert law.expect(lambda sC, fC, sD, fD: sC + sD) == pytest.approx(alone.successes_mean)

    other, optimal = bb.evaluate([design, "optimal"], horizon, **priors)
    solution = bb.solve(horizon, **priors)
    assert (optimal.successes_mean, optimal.regret) == pytest.approx(
        (solution.value, solution.regret)
    )
    assert other.successes_mean <= solution.value + 1e-9


def test_a_long_burn_in_is_more_exploration():
    explored, burnt = bb.evaluate(["etc:m=6", "etc:m=2,burn-in=6"], 40, theta=(0.1, 0.9))
    assert burnt.regret == pytest.approx(explored.regret)


def test_rules_with_one_name_are_told_apart():
    rules = [lambda sC, *rest: 0 * sC, lambda sC, *rest: 0 * sC + 1]
    assert [(x.design, x.share_c) for x in bb.evaluate(rules, 5)] == [
        ("<lambda> 1", 0),
        ("<lambda> 2", 1),
    ]


def test_thompson_is_symmetric_at_the_smallest_priors():
    (result,) = bb.evaluate(
        "thompson", 20, theta=(0.6, 0.6), prior_c=(1, 1e-12), prior_d=(1, 1e-12)
    )
    assert result.share_c == pytest.approx(0.5, abs=1e-9)


def test_threads_change_nothing():
    one, three = (
        bb.evaluate(["optimal", "thompson"], 150, null=0.25, tests=True, threads=n) for n in (1, 3)
    )
    assert one == three


def test_progress_rises_to_one():
    shares = []
    bb.evaluate(
        ["ucb", "equal"], [20, 40], theta=(0.1, 0.2), null=0.2, tests=True, progress=shares.append
    )
    assert min(np.diff(shares)) > -1e-12
    assert shares[-1] == pytest.approx(1)


def test_a_law_for_each_drift():
    asked = {"theta": [(0.3, 0.5), (0.1, 0.2)], "drift": np.array([0, 0.2])}
    means = [
        law.expect(lambda sC, fC, sD, fD: sC + sD) for law in bb.final_laws("equal", 4, **asked)
    ]
    assert means == pytest.approx([x.successes_mean for x in bb.evaluate("equal", 4, **asked)])
    assert means == pytest.approx([1.6, 0.6, 2, 1])


def test_a_law_takes_plain_values():
    (law,) = bb.final_laws(lambda sC, fC, sD, fD, horizon: sC + fC < 2, 4, theta=(0.3, 0.5))
    for state in (1, 1, 1, 1), [1, 1, 1, 1], np.ones(4, np.uint8):
        assert law.probability(state) == pytest.approx(2 * 0.3 * 0.7 * 2 * 0.5 * 0.5)
    assert law.probability((1, 1, 1, 0)) == law.probability((4, 0, 0, 0)) == 0
    for state in (1, 1, 2), (3, -1, 1, 1), (1.5, 0.5, 1, 1), 4:
        with pytest.raises(bb.InputError):
            law.probability(state)
    assert law.distribution(lambda sC, fC, sD, fD: 1.0 * sD) == pytest.approx(
        [0.25, 0.5, 0.25, 0, 0]
    )
    with pytest.raises(bb.InputError, match="from 0 to 4"):
        law.distribution(lambda sC, fC, sD, fD: sC - sD)
