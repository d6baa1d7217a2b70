"""Schedules and looks, through solve and evaluate as commands."""

import csv
from pathlib import Path

import pytest
from helpers import ROOT, error, leftovers, record, records, run


@pytest.mark.parametrize("command", ["solve --out x.h5", "evaluate --design thompson"])
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cohort 10 --look 25", "does not end a cohort of 10. Take 20 or 30"),
        ("--cohort 10 --delay 4 --look 50", "would never be made"),
        ("--look 60", "not before the end"),
        ("--look 30 --look 20", "rising order"),
        ("--look 20 --efficacy 3", "needs 2 boundaries"),
        ("--look 20 --futility 0", "--one-sided"),
        ("--look 20 --spending pocock --stop-if-best 0.99", "Give one"),
        ("--cohort 0", "size of a cohort"),
        ("--delay 40", "about 1e12, and the limit is 16,777,216. Use a larger cohort"),
        ("--delay 23", "of memory, and"),
    ],
)
def test_bad_schedules(command, flags, cause):
    assert cause in error(command, "--T 60", flags)
    assert leftovers() == []


def test_what_cannot_take_a_schedule():
    assert "two arms only" in error("solve --T 9 --arms 3 --cohort 3")
    assert "--from" in error("solve --T 9 --cohort 3 --from 1 0 1 1")
    assert "up to 500" in error("solve --T 2000 --cohort 1000")


def test_no_schedule_writes_the_plain_design(design60):
    run("solve --T 60 --cohort 1 --delay 0 --out d.h5")
    assert Path("d.h5").read_bytes() == design60.read_bytes()
    assert "cohort" not in record("evaluate d.h5 --cohort 1")


def test_a_stored_design_lends_its_schedule_and_test():
    flags = "--T 30 --cohort 5 --delay 2 --look 10 --one-sided --alpha 0.1 --spending pocock"
    solved = record("solve --out d.h5", flags)
    assert record("solve --out d.h5", flags) | {"seconds": 0} == solved | {"seconds": 0}
    stored, named = records("evaluate d.h5 --design blocks --theta 0.3 0.6")
    assert named == record("evaluate --design blocks --theta 0.3 0.6", flags)
    assert solved["efficacy"] == stored["efficacy"] != named["efficacy"]
    assert record("evaluate d.h5 --theta 0.3 0.6 --delay 9")["efficacy"] == solved["efficacy"]
    assert "cohorts of 5, not 10" in error("evaluate d.h5 --cohort 10")
    assert "sooner" in error("evaluate d.h5 --delay 0")
    assert "different design" in error("solve --out d.h5 --futility 0", flags)


def test_a_look_that_cannot_reject():
    arguments = "evaluate --T 200 --design alternate --look 2 --theta 0.3 0.5"
    assert record(arguments)["efficacy"][0] is None
    assert next(csv.DictReader(run(arguments, "--format csv").splitlines()))["efficacy_1"] == ""
    assert "none" in run(arguments)


def test_a_design_that_ignores_outcomes_takes_any_delay():
    row = record(
        "evaluate --T 300 --design equal --delay 100 --look 50 --efficacy 2 --efficacy 2",
        "--theta 0.3 0.5",
    )
    assert row["subjects_mean"] == pytest.approx(300 - 150 * row["prob_stop"][0])


def test_a_level_alone_sets_a_boundary_at_the_end():
    rows = records("evaluate --T 30 --design optimal --null 0.05 --alpha 0.1")
    assert 0.08 < max(x["reject_for_c"] + x["reject_for_d"] for x in rows) <= 0.1
    assert (len(rows[0]["efficacy"]), rows[0]["prob_stop"]) == (1, [])


@pytest.mark.parametrize(
    ("points", "title"),
    [("--theta 0.3 0.5", "When trials end"), ("--null 0.25 --tests", "Type I error: the decision")],
)
def test_tables_and_plots(points, title):
    designs = "--design optimal --design thompson:burn-in=2,clip=0.2 --design blocks"
    flags = "--T 24 --cohort 4 --delay 1 --look 8 --one-sided --futility 0 --alpha 0.025"
    assert max(map(len, run("evaluate --plot p.svg", designs, flags, points).splitlines())) <= 80
    assert title in Path("p.svg").read_text()


def test_the_phase_two_config():
    config = "--config", ROOT / "configs/phase-two.toml"
    assert len(record("solve --T 100 --out p.h5", *config)["efficacy"]) == 3
    assert [x["looks"] for x in records("evaluate p.h5", *config)] == [[40, 80]] * 3
