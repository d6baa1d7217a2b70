"""Named designs against their definitions."""

import numpy as np
import pytest
from scipy import special
from twins import calibrated_index, dense_law, named_rule

import binarybandit_cli as bb
from binarybandit_cli.designs.catalogue import CATALOGUE
from binarybandit_cli.evidence import best
from binarybandit_cli.model import Prior
from binarybandit_cli.runtime.jit import kernel
from binarybandit_cli.runtime.powers import raised
from binarybandit_cli.runtime.simd import LANES, load, store

SETTINGS = {
    "epsilon-greedy": [{"epsilon": 0.3}],
    "ucb": [{"alpha": 0.4}, {"delta": 0.2}],
    "gittins": [{"discount": 0.7}],
    "etc": [{"m": 3}],
    "blocks": [{"size": 6}],
    "thompson": [{"power": 1}, {"power": 0.5}, {"power": 2.5}],
    "play-the-winner": [{"balls": 0.5}],
    "biased-coin": [{"gamma": 1.5}],
}
CASES = [
    (name, x)
    for name in CATALOGUE
    if name not in ("optimal", "elimination")
    for x in SETTINGS.get(name, [{}])
]


@pytest.mark.parametrize(
    ("horizon", "priors", "extra"),
    [
        (1, [(1, 1), (1, 1)], {}),
        (11, [(0.6, 1.7), (2.2, 0.7)], {}),
        (12, [(1, 2), (1, 2)], {"burn_in": 2, "clip": 0.15}),
    ],
)
@pytest.mark.parametrize(("name", "settings"), CASES, ids=str)
def test_the_law_of_each_design(name, settings, horizon, priors, extra):
    extra = {key: x for key, x in extra.items() if (name, key) != ("etc", "clip")}
    spec = f"{name}:" + ",".join(
        f"{key.replace('_', '-')}={x}" for key, x in (settings | extra).items()
    )
    (law,) = bb.final_laws(spec, horizon, theta=(0.35, 0.6), prior_c=priors[0], prior_d=priors[1])
    states, masses = law.table()
    expected = dense_law(
        named_rule(name, horizon, priors, **settings, **extra), horizon, lambda x: (0.35, 0.6)
    )
    actual = dict(zip(map(tuple, states.tolist()), masses, strict=True))
    assert max(abs(actual.get(x, 0) - expected.get(x, 0)) for x in {*actual, *expected}) < 1e-10


def gittins(a, b, discount):
    return bb.index(a, b, discount=discount)


def whittle(a, b, pulls):
    return bb.index(a, b, remaining=pulls)


def test_published_indices():
    at_nine = [gittins(*prior, 0.9) for prior in ((1, 1), (2, 1), (1, 2), (2, 2))]
    assert at_nine == pytest.approx([0.7029, 0.8001, 0.5001, 0.6346], abs=5e-5)
    assert gittins(1, 1, 0.99) == pytest.approx(0.8699, abs=5e-5)
    with_80 = [whittle(*prior, 80) for prior in ((1, 1), (2, 1), (1, 2))]
    assert with_80 == pytest.approx([0.8558, 0.9002, 0.6803], abs=5e-5)


@pytest.mark.parametrize("seed", range(12))
def test_indices_are_accurate(seed):
    random = np.random.default_rng(seed)
    (a, b), pulls = 10 ** random.uniform(-2, 2.7, 2), int(random.integers(2, 400))
    assert whittle(a, b, pulls) == pytest.approx(calibrated_index(a, b, 1, pulls), abs=1e-7)
    discount, far = [(0.0, 2), (0.5, 60), (0.9, 300), (0.99, 2500)][seed % 4]
    assert gittins(a, b, discount) == pytest.approx(calibrated_index(a, b, discount, far), abs=1e-7)


@pytest.mark.parametrize("b", [3e4, 1e5, 3e5, 1e6])
@pytest.mark.parametrize("a", [20, 200, 1000, 1e5])
def test_indices_under_strong_priors(a, b):
    for pulls in 25, 200:
        assert whittle(a, b, pulls) == pytest.approx(calibrated_index(a, b, 1, pulls), abs=1e-7)
    assert gittins(a, b, 0.8) == pytest.approx(calibrated_index(a, b, 0.8, 150), abs=1e-7)


def test_a_lead_of_exactly_the_tolerance_favours_neither_arm():
    prior = 1e-12, 1e12
    (x,) = bb.evaluate("myopic", 20, theta=(0.5, 0.5), prior_c=prior, prior_d=prior)
    assert x.share_c == pytest.approx(0.5, abs=1e-12)


@kernel
def shares(tables, pairs, first, stop, power, ahead, behind):
    best.best_row(tables, pairs, first, stop, power, ahead, behind)
    for j in range(len(ahead) // LANES):
        store(ahead, j, best.leaning(load(ahead, j), load(behind, j), power))


def thompson_chances(priors, nC, sD, fD, lo, stop, power=1.0):
    tables = best.log_tables(Prior(*priors[:2]), Prior(*priors[2:]), nC + sD + fD)
    pairs = tuple(tuple(map(float, pair)) for pair in (priors[:2], priors[2:]))
    out, spare = np.zeros((2, nC + LANES))
    shares(tables, pairs, (lo, nC - lo, sD, fD), stop, power, out, spare)
    return out[lo:stop]


@kernel
def raise_all(x, power):
    for j in range(len(x) // LANES):
        store(x, j, raised(load(x, j), power))


@pytest.mark.parametrize("power", [0.05, 0.9, 1.0, 100.0])
def test_powers_of_vectors(power):
    x = np.geomspace(1e-300, 1e300, 8000) ** (1 / max(power, 1))
    raise_all(actual := x.copy(), power)
    assert actual == pytest.approx(x**power, rel=3e-13, abs=0)


def test_thompson_on_equal_arms_with_rare_successes():
    assert thompson_chances((1, 1, 1, 1), 50_000, 100, 49_900, 100, 101) == pytest.approx(
        0.5, abs=1e-9
    )
    assert thompson_chances((1e6, 1e6, 1e6, 1e6), 4, 2, 2, 2, 3) == pytest.approx(0.5, abs=1e-12)


@pytest.mark.parametrize("power", [1.0, 0.5, 0.05])
@pytest.mark.parametrize(
    ("nC", "sD", "fD"), [(900, 0, 0), (900, 3, 0), (2, 10, 880), (400, 350, 150), (0, 1, 900)]
)
def test_thompson_on_lopsided_counts(nC, sD, fD, power):
    """With whole priors on C, each tail is a sum of beta-binomial probabilities."""
    c, d, k = 0.3 + sD, 2.5 + fD, np.arange(nC + 2)
    terms = np.exp(special.betaln(c + k, d + nC + 1 - k) - special.betaln(c, d)) * special.comb(
        nC + 1, k
    )
    ahead, behind = terms.cumsum()[:-1] ** power, terms[::-1].cumsum()[-2::-1] ** power
    expected = ahead / (ahead + behind)
    for lo, stop in (0, nC + 1), (0, nC // 5 + 1), (nC // 2, nC + 1), (nC, nC + 1):
        actual = thompson_chances((1, 1, 0.3, 2.5), nC, sD, fD, lo, stop, power)
        assert actual == pytest.approx(expected[lo:stop], abs=1e-9)
