"""Dry runs, and the notice of a long job."""

import os
from itertools import chain, count, repeat
from pathlib import Path

import pytest
from helpers import error, leftovers, record, run

import binarybandit_cli as bb
from binarybandit_cli.cli.progress import working
from binarybandit_cli.runtime.forecast import pilot
from binarybandit_cli.runtime.progress import Pace, listening

NOTICE = "over a minute"


@pytest.mark.parametrize(("power", "resumed"), [(1, 0), (1.4, 0), (1, 0.7)])
def test_a_pace_foresees_the_end(power, resumed):
    now = 0.0
    pace = Pace(lambda: now)
    for now in range(2, 12):  # after 2 seconds of start-up, 500 of work
        pace.note(1e-12 + resumed + (1 - resumed) * ((now - 2) / 500) ** power)
    assert pace.projected == pytest.approx(502)


@pytest.mark.parametrize(("done", "projected"), [(1e-7, 0), (0.1, 140)])
def test_a_slow_start_is_not_taken_for_the_pace(done, projected):
    times = chain([0], repeat(14))
    pace = Pace(lambda: next(times))
    pace.note(done)
    assert pace.projected == pytest.approx(projected)


def test_a_pilot_stops_its_job(monkeypatch):
    steps = []
    monkeypatch.setattr("time.monotonic", lambda: 1 + len(steps) / 10)

    def job(progress):
        for done in count(1):
            steps.append(done)
            progress(done / 10**6)

    assert pilot(job, 2) == pytest.approx(10**5)
    assert len(steps) < 25


@pytest.mark.parametrize(
    ("seconds", "show", "notices"), [(90, True, 1), (50, True, 0), (90, None, 0)]
)
def test_a_long_job_says_so_once_at_the_start(seconds, show, notices, monkeypatch, capsys):
    now = 0
    monkeypatch.setattr("time.monotonic", lambda: 1 + now)
    with working("Working", show) as report:
        for now in range(seconds + 1):
            report(now / seconds)
            if now == 5:
                assert capsys.readouterr().err.count(NOTICE) == notices
    assert NOTICE not in capsys.readouterr().err


@pytest.mark.parametrize("call", [bb.evaluate, bb.simulate])
def test_a_solve_without_progress_is_foretold(call, monkeypatch):
    def listener(seconds):
        raise TimeoutError(seconds)

    monkeypatch.setattr("binarybandit_cli.runtime.machine.fits", lambda *sizes: True)
    with listening(listener), pytest.raises(TimeoutError) as told:
        call("optimal", 5000, means=(0.3, 0.5), threads=1)
    assert told.value.args[0] > 60


def test_dry_runs_do_not_do_the_job():
    costs = record("simulate --T 100000000 --runs 100000 --design ucb --dry-run --plot x.png")
    assert costs["fits"]
    assert costs["seconds"] > 100
    assert 1e8 < costs["memory_bytes"] < 1e10
    assert leftovers() == []
    costs = record("evaluate --T 20 --T 30 --design optimal --design ucb --dry-run")
    assert costs["fits"]
    assert costs["seconds"] > 0
    assert "--dry-run" in error("simulate --T 9 --design ucb --trace --dry-run")


@pytest.mark.parametrize("job", ["--T 400 --arms 3", "--T 3000 --cohort 10 --delay 30"])
def test_a_dry_run_tells_of_a_job_that_would_be_refused(job):
    costs = record("evaluate --design optimal --dry-run", job)
    assert (costs["seconds"], costs["fits"]) == (None, False)
    assert costs["memory_bytes"] > 1e11


@pytest.mark.slow
def test_slow_solves_have_stand_ins():
    job = "--T 1500 --design optimal:min-per-arm=400 --means 0.3,0.5 --threads 1 --dry-run"
    for command in "evaluate", "simulate":
        costs = record(command, job)
        assert costs["seconds"] > bb.estimate(1500, threads=1).seconds / 2
    assert "fits" in run("evaluate --T 9 --design optimal --arms 3 --dry-run")


@pytest.mark.parametrize("study", [{"horizon": [500, 600, 700]}, {"horizon": 9, "grid": 0.02}])
def test_a_study_that_would_fill_the_disk_is_refused(study, monkeypatch):
    """Any one of its designs would fit."""
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 10**6}))
    with pytest.raises(bb.BanditError, match=r"out needs about \d\.\d MB of disk"):
        bb.sweep("optimal", out="out", **study)
    assert not any(path.is_file() for path in Path().rglob("*"))


@pytest.mark.parametrize("schedule", [{"cohort": 10}, {"cohort": 10, "delay": 10}])
def test_the_size_of_a_cohort_design_is_foreseen(schedule):
    bb.solve(160, out="x.h5", **schedule)
    foreseen = bb.estimate(160, out="x.h5", **schedule).design_bytes
    assert foreseen == pytest.approx(os.path.getsize("x.h5"), rel=0.3)
