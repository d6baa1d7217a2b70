"""The evaluator's short cuts for dear rules, against each state's own index or chance."""

import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from twins import calibrated_index

import binarybandit_cli as bb
from binarybandit_cli.designs import brackets
from binarybandit_cli.designs.named import named_design
from binarybandit_cli.model import Prior, Problem
from binarybandit_cli.runtime.workers import Workers

PRIORS = [
    ((1, 1), (1, 1)),
    ((1, 1), (2, 1)),  # whose states tie exactly
    ((0.01, 0.3), (1e-12, 1e-12)),
    ((3e4, 1e5), (3e4, 1e5)),
    ((1e12, 1e12), (1e12, 1e12)),
    ((1e-12, 1e12), (1e12, 1e-12)),
]


def design_of(spec, horizon, priors):
    c, d = (Prior(*map(float, x)) for x in priors)
    return named_design(spec, Problem(horizon, prior_c=c, prior_d=d))


@pytest.mark.parametrize("prior", [(1, 1), (0.02, 3.5), (900, 20), (1e-12, 1e-12), (9e11, 3e11)])
@pytest.mark.parametrize("discount", [None, 0, 0.9])
def test_brackets_hold_every_index(prior, discount):
    spec, horizon = "whittle" if discount is None else f"gittins:discount={discount}", 70
    design, firsts = design_of(spec, horizon, (prior, prior)), np.array([0, horizon])
    with Workers(1) as workers:
        found = next(brackets.brackets_for(design, firsts, workers))
    for t in 3, 20, 41, 68, 69:
        n, s = np.tril_indices(t + 1)
        low, high = np.transpose(
            [brackets.bounds_of(found, 0, t, *x) for x in zip(n, s, strict=True)]
        )
        a, b, pulls = prior[0] + s, prior[1] + (n - s), horizon - t if discount is None else None
        indices = bb.index(a, b, discount=discount, remaining=pulls)
        assert np.all((low <= indices) & (indices < high))
        assert np.median(high - low) < 1e-4
        at = len(n) // 3
        twin = calibrated_index(a[at], b[at], *((1, pulls) if pulls else (discount, 200)))
        assert low[at] <= twin <= high[at]


def assert_as_if_asked(spec, horizon, priors, **options):
    """A user's function is asked in each state, as a trial is."""
    design = design_of(spec, horizon, priors)

    def asked(sC, fC, sD, fD, horizon):
        return design.chances(np.stack([sC, fC, sD, fD], 1), np.stack([sC + fC, sD + fD], 1))[:, 0]

    own, expected = bb.evaluate(
        [spec, asked], horizon, theta=(0.55, 0.4), prior_c=priors[0], prior_d=priors[1], **options
    )
    for field in "successes_mean", "successes_sd", "share_c", "prob_wrong_imbalance":
        assert getattr(own, field) == pytest.approx(getattr(expected, field), abs=1e-11)


@pytest.mark.parametrize("priors", PRIORS, ids=str)
@pytest.mark.parametrize("spec", ["whittle:clip=0.1", "gittins:discount=0.6"])
def test_bounds_rank_as_indices_do(spec, priors, monkeypatch):
    monkeypatch.setattr(brackets, "MOST_BYTES", 20_000)
    assert_as_if_asked(spec, 35, priors)


def test_progress_counts_the_bounds(monkeypatch):
    """A forecast scales the time to the first reports by their share."""
    monkeypatch.setattr(brackets, "MOST_BYTES", 100_000)
    shares = []
    bb.evaluate("whittle", 60, theta=(0.3, 0.5), progress=shares.append)
    assert 0.001 < shares[0] < 0.05
    assert min(np.diff(shares)) > -1e-12
    assert shares[-1] == pytest.approx(1)


@pytest.mark.parametrize("priors", PRIORS[1:3], ids=str)
@pytest.mark.parametrize("settings", ["power=1", "power=0.05", "power=0.5,clip=0.1,burn-in=3"])
def test_thompson_over_several_stages(settings, priors):
    assert_as_if_asked(f"thompson:{settings}", 45, priors)


@pytest.mark.parametrize("spec", ["whittle", "gittins:discount=0.6", "gittins:discount=0.9"])
def test_remembered_indices_serve_only_their_own_states(spec):
    """Calls in turn, with other layers, priors and horizons."""
    rng, discount = np.random.default_rng(1), float(spec.partition("=")[2] or 0) or None
    for priors, horizon, most in product(PRIORS[:2], (16, 90), (3, 4, 3)):
        seen = rng.integers(0, most, (60, 4))
        chances = design_of(spec, horizon, priors).chances(seen, seen[:, ::2] + seen[:, 1::2])
        for state, chance in zip(seen[:20], chances[:20, 0], strict=True):
            pulls = None if discount else int(horizon - state.sum())
            a, b = (state.reshape(2, 2) + priors).T
            c, d = bb.index(a, b, discount=discount, remaining=pulls, threads=1)
            assert chance == (0.5 if abs(c - d) < 1e-12 else c > d)


@pytest.mark.slow
def test_the_forward_kernel_is_compiled_during_the_solve(tmp_path):
    code = (
        "import binarybandit_cli as bb\nfrom binarybandit_cli.forward.push import push\n"
        "(x,) = bb.evaluate('optimal', 60, threads=2)\n"
        "print(x.successes_mean, len(push.stats.cache_hits), len(push.stats.cache_misses))"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    value, *loads = subprocess.check_output([sys.executable, "-c", code], env=env).split()
    assert (float(value), loads) == (pytest.approx(38.562343246635564), [b"1", b"0"])
