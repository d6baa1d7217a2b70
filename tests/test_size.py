"""bb size, against an enumeration of 1:1 trials, and its search, against made-up powers."""

import csv
from math import erf, sqrt
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_matches, error, process, record, records, references, run
from scipy.stats import binom

import binarybandit_cli as bb
from binarybandit_cli.errors import PowerError
from binarybandit_cli.schedule import Stopping
from binarybandit_cli.study.search import Search

TEST = "--one-sided --alpha 0.025"
SMALL = f"--power 0.8 --difference 0.5 --control 0.1 0.3 {TEST}"


def even_power(horizon, difference, control):
    """Of Barnard's test, with half the subjects on each arm."""
    n = horizon // 2
    s = np.arange(n + 1)
    pooled = (s[:, None] + s) / horizon
    z = (s - s[:, None]) / np.sqrt(np.maximum(2 * n * pooled * (1 - pooled), 1e-99))

    def rejects(boundary, c, d):
        by_c, by_d = binom.pmf(s, n, c[:, None]), binom.pmf(s, n, d[:, None])
        return (by_c @ (z >= boundary - 1e-9) * by_d).sum(axis=1)

    null, c = np.linspace(0, 1, 201), np.linspace(*control, 101)
    valid = (x for x in np.unique(z[z > 1.5]) if rejects(x, null, null).max() <= 0.025)
    return rejects(next(valid, np.inf), c, c + difference).min()


@pytest.mark.parametrize(("args", "expected"), references("size.jsonl"))
def test_references(args, expected):
    assert_matches(record(args), expected)


@pytest.mark.parametrize(
    ("power", "difference", "control"),
    [(0.8, 0.5, (0.1, 0.3)), (0.6, 0.4, (0.3, 0.3)), (0.95, 0.6, (0, 0.4)), (0.3, 0.9, (0, 0))],
)
def test_no_smaller_trial_has_the_power(power, difference, control):
    settings = {"cohort": 2, "one_sided": True, "alpha": 0.025}
    found = bb.size("alternate", power=power, difference=difference, control=control, **settings)
    *smaller, own = (even_power(x, difference, control) for x in range(2, found.horizon + 1, 2))
    assert max(smaller) < power <= own
    row = found.smallest
    assert row.power == pytest.approx(own, abs=1e-4)
    assert row.type_one_error <= 0.025
    assert row.successes_prior == pytest.approx(row.horizon / 2)
    assert row.successes_mean == pytest.approx(row.horizon * (sum(control) + difference) / 2)


def search_of(power_at, step=1):
    return Search("it", range(step, 1001, step), power_at, 0.8, Stopping())


@pytest.mark.parametrize("guess", [1, 90, 140, 1000])
@pytest.mark.parametrize("step", [1, 2, 10])
def test_the_search_passes_over_teeth(guess, step):
    def power_at(horizon):
        return (1 + erf((sqrt(horizon) / 4 - 1.96) / sqrt(2))) / 2 - 0.003 * (horizon * 3 % 7)

    search = search_of(power_at, step)
    truth = next(x for x in search.horizons if power_at(x) >= 0.8)
    assert search.lowest(search.crossing(guess), 8) == truth
    assert len(search.powers) < 40


def test_the_search_gives_up():
    with pytest.raises(PowerError, match="will not reach 0.8") as refusal:
        (search := search_of(lambda horizon: 0.3)).crossing(100)
    assert (refusal.value.most, max(search.powers)) == (0.3, 200)
    with pytest.raises(PowerError, match="at T = 1,000, the limit"):
        search_of(lambda horizon: 0.79 * horizon / 1000).crossing(900)


def test_looks_priors_and_a_rule_agree_with_evaluate():
    trial = f"--design thompson:clip=0.3 --cohort 4 --delay 2 --look 16 --prior-c 1 2 {TEST}"
    row = record("size --power 0.8 --difference 0.5 --control 0.2 0.2", trial)
    at, before = (
        record("evaluate --theta 0.2 0.7 --T", row["horizon"] - less, trial) for less in (0, 4)
    )
    assert row["efficacy"] == at["efficacy"]
    assert_matches(row, {x: at[x] for x in ("successes_mean", "subjects_mean")})
    assert before["reject_for_d"] < 0.8 <= row["power"] == pytest.approx(at["reject_for_d"])
    prior = record("evaluate --T", row["horizon"], trial)
    assert row["successes_prior"] == pytest.approx(prior["successes_mean"])


def test_a_trial_leaves_room_for_its_looks():
    found = bb.size("blocks", power=0.5, difference=0.8, cohort=4, delay=4, look=40)
    assert found.horizon == 48


def test_the_table_names_a_larger_trial_that_falls_short():
    assert even_power(28, 0.5, (0.1, 0.1)) < 0.81 <= even_power(26, 0.5, (0.1, 0.1))
    wanted = "--power 0.81 --difference 0.5 --control 0.1 0.1"
    text = run("size --design alternate --cohort 2", wanted, TEST)
    assert "needs T = 26" in text
    assert "can fall short, as at T = 28." in text


@pytest.mark.slow
def test_the_optimal_design_is_the_smallest_that_can_be_solved():
    first, *larger = records("size --design optimal:randomize=0.9 --cohort 2 --plot p.svg", SMALL)
    solve = f"solve --randomize 0.9 --cohort 2 {SMALL} --T"
    solved = record(solve, first["horizon"])
    assert_matches(first, {"successes_prior": solved["value"], "power": solved["power"]})
    assert "bb size" in error(solve, first["horizon"] - 2)
    growth = [row["horizon"] / first["horizon"] for row in larger]
    assert growth == pytest.approx([1.1, 1.25, 1.5], abs=0.05)
    assert all(x["power"] >= 0.8 and x["type_one_error"] <= 0.025 for x in (first, *larger))
    shares = [x["successes_prior"] / x["horizon"] for x in (first, larger[-1])]
    assert 0.5 < shares[0] < shares[1]
    assert "1:1 allocation" in Path("p.svg").read_text()


def test_config_csv_plot_and_progress():
    Path("rule.py").write_text("def even(sC, fC, sD, fD, T):\n    return 0.5 + 0 * sC\n")
    Path("size.toml").write_text('[size]\ndesign = "rule.py:even"\npower = 0.5\n')
    code, out, err = process("size --config size.toml --format csv --plot p.svg --progress", SMALL)
    assert code == 0
    assert "Searching" in err
    (row,) = csv.DictReader(out.splitlines())
    assert int(row["horizon"]) == record("size --design equal", SMALL)["horizon"]
    assert "1:1 allocation" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--design myopic --power 0.8 --difference 0.25", "will not reach 0.8"),
        ("--design blocks --power 0.8 --difference 0.02", "stops at T = 1,000"),
        ("--design blocks --power 0.8", "both --power and --difference"),
        (f"--design blocks --randomize 0.9 {SMALL}", "for --design optimal only"),
        (f"--design blocks --efficacy 2 {SMALL}", "Leave out --efficacy"),
        (f"--design design.h5 {SMALL}", "has its own horizon"),
        (f"--design optimal:clip=0.1 {SMALL}", "takes no clip"),
        (f"--design optimal:randomize=0.8 --randomize 0.9 {SMALL}", "contradicts"),
    ],
)
def test_refusals(args, message):
    assert message in error("size", args)
