"""What the other arm would cost, against recursions on values."""

import numpy as np
import pytest
from cohort_twins import solve_by_subjects
from helpers import DATA, record
from test_solver import random_problem
from twins import dense_solve, three_arm_solve

import binarybandit_cli as bb


@pytest.mark.parametrize("seed", range(120))
def test_two_arms_from_any_state(seed):
    random = np.random.default_rng(seed)
    problem = random_problem(random, variants=seed % 3) | {"min_per_arm": 0}
    start = tuple(random.integers(random.choice([1, 3, 30]), size=4).tolist())
    left = problem["horizon"] % 36 + 1
    problem |= {"horizon": left + sum(start), "start": start}
    if seed % 3 == 2:
        problem["min_per_arm"] = min(sum(start[:2]), sum(start[2:])) + left // 2
    _, scale, _, advantages = dense_solve(**problem)
    solution = bb.solve(**problem)
    assert solution.advantage == pytest.approx(abs(advantages[-1]), abs=1e-12 * scale)
    assert (solution.advantage == 0) == (solution.arm == "either")


@pytest.mark.parametrize(
    "problem",
    [
        {"horizon": 1, "prior_c": (2, 1), "prior_d": (6, 4), "after": 50},
        {"horizon": 9, "prior_c": (90, 1), "prior_d": (1, 9), "finale": lambda s, *_: 9 * (s > 8)},
        {"horizon": 17, "prior_c": (2, 1)},
        {"horizon": 33, "prior_c": (2, 1)},
    ],
    ids=lambda problem: str(problem["horizon"]),
)
def test_a_last_pass_in_which_c_is_always_preferred(problem):
    assert bb.solve(**problem).advantage == pytest.approx(dense_solve(**problem)[3][-1], abs=1e-11)


@pytest.mark.parametrize("priors", [[(1, 1)] * 3, [(3, 2), (1, 1), (4, 3)]], ids=str)
@pytest.mark.parametrize("horizon", [1, 6])
def test_three_arms(horizon, priors):
    def worth(arm):
        a, b = priors[arm]
        won, lost = (
            three_arm_solve(horizon - 1, [*priors[:arm], x, *priors[arm + 1 :]])[0]
            for x in ((a + 1, b), (a, b + 1))
        )
        return (a * (1 + won) + b * lost) / (a + b)

    _, second, best = sorted(map(worth, range(3)))
    solution = bb.solve(horizon, arms=3, prior_arm=priors)
    assert solution.advantage == pytest.approx(best - second, abs=1e-13)


@pytest.mark.parametrize(
    "variant", [{"prior_c": (2, 3)}, {"prior_c": (900, 1), "prior_d": (1, 900)}], ids=str
)
@pytest.mark.parametrize("randomize", [1, 0.8])
def test_with_a_delay(variant, randomize):
    """Two plans differ by 2P - 1 times what the arms do."""
    worths = []
    solve_by_subjects(7, 1, 2, randomize=randomize, first=worths, **variant)
    solution = bb.solve(7, delay=2, randomize=randomize, **variant)
    assert solution.advantage * (2 * randomize - 1) == pytest.approx(np.ptp(worths))
    assert bb.solve(7, cohort=2, **variant).advantage is None


def test_a_file_keeps_it():
    cost = pytest.approx(abs(dense_solve(12, prior_c=(2, 3))[3][-1]))
    assert record("solve --T 12 --prior-c 2 3 --out design.h5")["advantage"] == cost
    assert bb.solve(12, prior_c=(2, 3), out="design.h5").advantage == cost
    with bb.open_design(DATA / "version-1.h5") as design:
        assert design.solution.advantage is None
