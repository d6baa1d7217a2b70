"""The three-arm evaluator against a walk over every state, and as a command."""

import resource
from collections import defaultdict
from math import sqrt

import numpy as np
import pytest
from helpers import DATA, assert_matches, error, record, records, run
from twins import three_arm_solve

import binarybandit_cli as bb

MEANS = [(0.3, 0.4, 0.5), (0.9, 0, 0.9), (1, 0.2, 0.05)]


def walked(mask_of, horizon, priors, means):
    """The mean and deviation of the successes, and each arm's mean subjects."""
    layer = {(0,) * 6: 1.0}
    for _ in range(horizon):
        later = defaultdict(float)
        for (state, mass), mask in zip(layer.items(), mask_of(list(layer)), strict=True):
            best = [arm for arm in range(3) if mask >> arm & 1]
            for arm in best:
                (a, b), (s, f) = priors[arm], state[2 * arm : 2 * arm + 2]
                p = means[arm] if means else (a + s) / (a + b + s + f)
                for step, chance in (2 * arm, p), (2 * arm + 1, 1 - p):
                    moved = tuple(x + (i == step) for i, x in enumerate(state))
                    later[moved] += mass * chance / len(best)
        layer = later
    states, mass = np.array(list(layer)), np.array(list(layer.values()))
    successes = states[:, ::2].sum(axis=1)
    mean = mass @ successes
    return mean, sqrt(mass @ (successes - mean) ** 2), *(mass @ (states[:, ::2] + states[:, 1::2]))


def figures(result):
    return pytest.approx((result.successes_mean, result.successes_sd, *result.pulls), abs=1e-11)


@pytest.mark.parametrize("horizon", [1, 2, 8])
@pytest.mark.parametrize(
    "priors", [[(1, 1)] * 3, [(1, 2), (0.5, 0.25), (1, 2)], [(3, 2), (1, 1), (4, 3)]], ids=str
)
def test_against_the_twin(horizon, priors):
    value, masks = three_arm_solve(horizon, priors)
    solution = bb.solve(horizon, arms=3, prior_arm=priors, out="three.h5")
    for design, settings in ("three.h5", {}), ("optimal", {"prior_arm": priors}):
        (average,) = bb.evaluate(design, horizon, **settings)
        assert (average.successes_mean, average.regret) == pytest.approx((value, solution.regret))
        for result in average, *bb.evaluate(design, horizon, means=MEANS, **settings):
            twin = walked(lambda x: map(masks.get, x), horizon, priors, result.means)
            assert twin == figures(result)
            if result.means:
                assert result.regret == pytest.approx(horizon * max(result.means) - twin[0])


@pytest.mark.parametrize(("horizon", "prior"), [(20, (5e11, 5e11)), (9, (1e-12, 1e-12))], ids=str)
def test_it_follows_the_file_through_near_ties(horizon, prior):
    """In the first, rounding makes the design differ from its mirror image."""
    bb.solve(horizon, arms=3, prior_arm=prior, out="three.h5")
    with bb.open_design("three.h5") as design:
        (result,) = bb.evaluate(design, means=MEANS[0])
        assert walked(design.lookup_many, horizon, [prior] * 3, MEANS[0]) == figures(result)


def test_layers_that_are_shared_among_threads():
    shares = []
    one, three = (
        bb.evaluate("optimal", [9, 60], arms=3, threads=x, progress=shares.append) for x in (1, 3)
    )
    assert one == three
    assert one[1].proportion == pytest.approx(0.709057, abs=5e-7)
    assert one[1].pulls == pytest.approx([20] * 3)
    assert shares[-1] == pytest.approx(1)


def test_the_command():
    run("solve --T 14 --arms 3 --out d.h5")
    first, second = records("evaluate d.h5 --means 0.3,0.4,0.5 --means 0.5,0.3,0.4")
    assert_matches(first, {"successes_mean": 5.91263813385788, "successes_sd": 1.9669077177044492})
    assert second["pulls"] == pytest.approx(np.roll(first["pulls"], 1))
    table = run("evaluate --design optimal --T 10 --T 14 --arms 3")
    assert "over the priors" in table
    assert " 9.21 " in table
    old = record("evaluate", DATA / "version-1-three-arms.h5")
    assert old["successes_mean"] == pytest.approx(three_arm_solve(8, old["priors"])[0])


def test_two_means_are_theta():
    named = "evaluate --design optimal --T 20"
    assert run(named, "--means 0.3,0.5 --prior-arm 1 2 --prior-arm 1 1") == run(
        named, "--theta 0.3 0.5 --prior-c 1 2"
    )
    assert bb.evaluate("ucb", 9, means=(0.3, 0.5)) == bb.evaluate("ucb", 9, theta=(0.3, 0.5))


@pytest.mark.parametrize(
    "settings",
    [
        {"design": "thompson"},
        {"design": "optimal:burn-in=1"},
        {"design": "optimal:clip=0.1"},
        {"means": (0.1,) * 4},
        {"theta": (0.1, 0.2)},
        {"null": 0.1},
        {"tests": True},
        {"drift": 0.1},
        {"cohort": 2},
        {"look": [4]},
        {"alpha": 0.05},
        {"prior_c": (1, 2)},
    ],
    ids=str,
)
def test_what_needs_two_arms_points_to_simulate(settings):
    with pytest.raises(bb.InputError, match="bb simulate"):
        bb.evaluate(**{"design": "optimal", "horizon": 9, "means": MEANS[0]} | settings)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"means": [(0.1, 0.2), MEANS[0]]}, "same number"),
        ({"means": (0.1, 0.2), "arms": 3}, "--arms is 3"),
        ({"means": (0.1,)}, "each arm"),
        ({"means": (0.1, 0.2, 30)}, "write 0.3"),
        ({"prior_arm": (1, 2), "prior_c": (1, 2)}, "either"),
    ],
    ids=str,
)
def test_bad_input(settings, cause):
    with pytest.raises(bb.InputError, match=cause):
        bb.evaluate("optimal", 9, **settings)


def test_refusals_come_before_any_work():
    named, limits = "evaluate --design optimal --arms 3", {resource.RLIMIT_AS: 4 * 10**9}
    assert "T = 300 needs about" in error(named, "--T 9 --T 300", code=1, limits=limits)
    assert "bb simulate" in error(named, "--T 300 --plot p.png")
