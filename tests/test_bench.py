import hashlib
from pathlib import Path

import pytest
from helpers import error, records

from binarybandit_cli.bench.baseline import algorithm_1
from binarybandit_cli.bench.suites import SUITES
from binarybandit_cli.cli.commands import bench


def test_the_baseline_gives_the_papers_policy():
    value, policy = algorithm_1(60, offline=True)
    assert value == pytest.approx(38.562343246635564, rel=1e-12)
    assert hashlib.sha256(policy).hexdigest().startswith("660467af82e7834f2d1195dbc5dd62f8")


@pytest.mark.slow
def test_solve_suite():
    rows = records("bench --T 10 --plot bench.png")
    assert [(row["case"], row["program"]) for row in rows] == [
        (case, program) for case in ("online", "offline") for program in ("bb", "Algorithm 1")
    ]
    assert [row["value"] for row in rows] == pytest.approx([6.0217857142857145] * 4)
    assert Path("bench.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in error("bench --plot bench.png")
    assert ".svg" in error("bench --plot bench.gif")


@pytest.mark.slow
def test_evaluate_suite():
    assert [row["program"] for row in records("bench evaluate --T 10")][1::5] == [
        "stored",
        "whittle",
    ]


@pytest.mark.slow
def test_simulate_suite():
    assert [row["program"] for row in records("bench simulate --T 20")] == [
        "ucb",
        "thompson",
        "kl-ucb",
    ]


@pytest.mark.slow
def test_lookup_suite():
    assert [row["case"] for row in records("bench lookup --T 30")][1:] == [
        "one state",
        "a million states",
    ]


def test_the_command_offers_every_suite():
    assert set(bench.SUITES) == set(SUITES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suite", "cases"),
    [("next --T 100", 2), ("cohorts --T 5000", 3), ("three --T 6", 3), ("large --T 12", 7)],
)
def test_other_suites(suite, cases):
    assert len({row["case"] for row in records("bench", suite) if row["peak_bytes"] > 0}) == cases
