import csv
import resource
import shutil
from pathlib import Path

import pytest
from helpers import assert_matches, error, leftovers, record, records, references, run

from binarybandit_cli.designs.catalogue import CATALOGUE


@pytest.mark.parametrize(("arguments", "expected"), references("evaluate.jsonl"))
def test_reference_answers(arguments, expected):
    assert_matches(record(arguments), expected)


def test_a_row_for_each_design_horizon_and_theta():
    rows = records("evaluate --T 5 --T 7 --design ucb --design equal --theta 0.1 0.2 --null 0.4")
    thetas = [(0.1, 0.2), (0, 0), (0.4, 0.4), (0.8, 0.8), (1, 1)]
    assert [tuple(row.values())[:4] for row in rows] == [
        (design, horizon, *theta)
        for design in ("ucb", "equal")
        for horizon in (5, 7)
        for theta in thetas
    ]


def test_a_grid_keeps_within_its_drift():
    rows = records("evaluate --T 5 --design equal --null 0.1 --drift 0.7")
    assert [row["theta_c"] for row in rows] == [0, 0.1, 0.2, 0.3]


def test_rows_and_tables_for_each_drift():
    case = "evaluate --T 8 --design optimal --theta 0.3 0.5 --null 0.5 --tests"
    apart = "--drift 0", "--drift 0.2"
    rows = records(case, *apart)
    assert rows == records(case, apart[0]) + records(case, apart[1])
    assert [row["drift"] for row in rows] == [0] * 4 + [0.2] * 3
    assert run(case, *apart) == run(case, apart[0]) + run(case, apart[1])
    Path("c.toml").write_text("[evaluate]\ndrift = [0, 0.2, 0.2]")
    assert records(case, "--config c.toml") == rows


def test_over_the_prior_what_needs_theta_is_null(design60):
    row = record("evaluate", design60)
    assert row["successes_mean"] == pytest.approx(38.562343246635564)
    assert [row[name] for name in ("theta_c", "share_best", "bias", "se_c", "reject_z")] == [
        None
    ] * 5


def test_a_stored_design_lends_its_horizon_and_priors():
    run("solve --T 30 --prior-c 2 5 --out d.h5")
    stored, named = records("evaluate d.h5 --design optimal --theta 0.4 0.5")
    assert stored | {"design": "optimal"} == named
    assert "own horizon" in error("evaluate d.h5 --T 31")
    assert "other priors" in error("evaluate d.h5 --prior-c 1 1")


def test_a_users_rule():
    Path("rule.py").write_text(
        "def first_half(sC, fC, sD, fD, horizon):\n    return sC + fC < horizon // 2\n"
        "def wild(sC, fC, sD, fD, horizon):\n    return 0.5 + (sC == 2) * (fD == 1)\n"
    )
    row = record("evaluate --T 10 --design rule.py:first_half --theta 0.2 0.6")
    assert_matches(row, {"successes_mean": 4, "share_c": 0.5, "bias": 0})
    assert "1.5 at the state 2 0 0 1" in error("evaluate --T 10 --design rule.py:wild")


def test_each_rule_imports_its_own_neighbours():
    for folder, chance in ("a", 0), ("b", 1):
        Path(folder).mkdir()
        Path(folder, "params.py").write_text(f"CHANCE = {chance}")
        Path(folder, "rule.py").write_text("import params\nf = lambda s, *_: 0 * s + params.CHANCE")
    rows = records("evaluate --T 4 --design a/rule.py:f --design b/rule.py:f")
    assert [row["share_c"] for row in rows] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--T 9 --design thomson", "thompson, elimination"),
        ("--T 9 --design ucb:alpah=1", "alpha, delta, burn-in, clip"),
        ("--T 9 --design ucb:alpha=1,delta=0.1", "alternative"),
        ("--T 9 --design ucb:alpha=nan", "alpha"),
        ("--T 9 --design etc", "needs a value for m"),
        ("--T 9 --design etc:m=1.5", "whole number"),
        ("--T 9 --design equal:clip=0.6", "from 0 to 0.5"),
        ("--T 9 --design optimal:min-per-arm=5", "4 at most"),
        ("--T 2000 --design whittle", "T = 1000"),
        ("--design ucb", "--T"),
        ("--T 9", "no design"),
        ("--T 9 optimal", "--design optimal"),
        ("--T 9 --design rule.py", "rule.py:NAME"),
        ("--T 9 --design elimination", "simulate"),
        ("missing.h5", "No such file"),
        ("--T 9 --design ucb --theta 0.5 1.1", "from 0 to 1"),
        ("--T 9 --design ucb --theta nan 1", "from 0 to 1"),
        ("--T 9 --design ucb --theta 0.5 0.9 --drift 0.2", "from 0 to 0.8"),
        ("--T 9 --design ucb --grid 0", "--grid"),
        ("--T 9 --design ucb --tests", "--theta"),
        ("--T 9 --design ucb --null 0.5 --tests --alpha 5", "alpha"),
    ],
)
def test_bad_input(arguments, cause):
    assert cause in error("evaluate --plot p.png", arguments)
    assert leftovers() == []


@pytest.mark.slow
def test_too_little_memory_is_said_at_the_start():
    limits = {resource.RLIMIT_AS: 3 * 10**9}
    assert "GB of memory" in error(
        "evaluate --T 3000 --design thompson --grid 0.1", code=1, limits=limits
    )


@pytest.mark.parametrize("points", ["--null 0.1", "--grid 0.05"])
def test_the_table_fits_and_gives_the_worst_type_one_error(points):
    names = (
        "optimal",
        "equal",
        "thompson:power=0.5,burn-in=4,clip=0.1",
        "knowledge-gradient",
        "play-the-winner",
    )
    arguments = "evaluate --T 30 --theta 0.3 0.6 --tests", points, *(f"--design {x}" for x in names)
    table = run(*arguments)
    assert max(map(len, table.splitlines())) <= 80
    null = [
        x for x in records(*arguments) if x["design"] == names[-1] and x["theta_c"] == x["theta_d"]
    ]
    worst = max(null, key=lambda row: round(row["reject_unconditional"], 10))
    *_, summary = (part for part in table.split("\n\n") if "worst type I error" in part)
    rates, thetas = (line.split() for line in summary.splitlines()[-2:])
    assert (rates[0], rates[-1]) == ("unconditional", f"{worst['reject_unconditional']:.4f}")
    assert thetas[-1] == f"{worst['theta_c']:g}"


def test_a_files_name_stays_text(design60):
    name = "=[b]$_x$.h5"
    shutil.copy(design60, name)
    assert name in run("evaluate", name, "--theta 0.3 0.5 --plot p.svg")
    (row,) = csv.DictReader(run("evaluate", name, "--format csv").splitlines())
    assert row["design"] == "'" + name


@pytest.mark.parametrize(
    ("arguments", "title"),
    [
        ("--T 20 --theta 0.3 0.5", "Subjects on arm C"),
        ("--T 20 --theta 0.3 0.5 --theta 0.3 0.5 --drift 0 --drift 0.2", "ucb, drift 0.2"),
        ("--T 10 --T 20 --theta 0.3 0.5 --drift 0 --drift 0.2", "0.5, drift 0.2"),
        ("--T 9 --grid 0.25 --drift 0 --drift -0.3", "ucb, drift -0.3"),
        ("--T 10 --T 20", "Horizon T"),
        ("--T 20 --null 0.1 --tests", "Type I error: exact test"),
        ("--T 20 --theta 0.3 0.5 --theta 0.3 0.6", "Regret"),
        ("--T 20 --theta 0.3 0.5 --grid 0.25", "Share on C"),
    ],
)
@pytest.mark.slow
def test_the_plot_suits_the_rows(arguments, title):
    run("evaluate --design optimal --design ucb --plot p.svg", arguments)
    assert title in Path("p.svg").read_text()


def test_list():
    assert [row["design"] for row in records("evaluate --list")] == list(CATALOGUE)
    assert "alpha=2" in run("evaluate --list")


def test_a_config():
    Path("c.toml").write_text(
        '[evaluate]\nT = 9\ndesign = ["ucb", "equal"]\ntheta = [[0, 1], [0.5, 0.5]]'
    )
    assert len(records("evaluate --config c.toml")) == 4
    assert len(records("evaluate --config c.toml --theta 0.1 0.2")) == 2
