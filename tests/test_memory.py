"""Forecasts of memory, and jobs under limits on it."""

import resource
import subprocess
import sys

import pytest
from helpers import command, error, record, run

import binarybandit_cli as bb

ULIMIT = {resource.RLIMIT_AS: 3_000_000 * 1024}

PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def python(script, *arguments):
    """What a script prints in a fresh process, whose memory owes nothing to other tests."""
    return subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)


@pytest.mark.parametrize("flags", ["--T 900", "--T 900 --randomize 0.8 --min-per-arm 270"])
@pytest.mark.slow
def test_the_forecast_is_enough_and_within_30_percent(design60, flags):
    words = "solve --out a.h5 --threads 2", flags
    peak = int(python(PEAK, *command(*words)))
    assert peak <= record(*words, "--dry-run")["memory_bytes"] <= 1.3 * peak


def test_the_memory_of_the_forecast_is_enough(design60):
    script = """
import binarybandit_cli as bb
from binarybandit_cli.runtime.machine import memory_capped
with memory_capped(bb.estimate(800, out="a.h5").memory_bytes):
    print(bb.solve(800, out="a.h5").horizon)
"""
    assert python(script) == "800\n"


def test_a_narrow_design_is_evaluated_where_whole_layers_would_not_fit():
    limits = {resource.RLIMIT_AS: 1500 * 10**6}
    row = record("evaluate --T 1100 --design alternate --threads 2", limits=limits)
    assert row["successes_mean"] == pytest.approx(550)
    assert "GB of memory" in error("evaluate --T 1100 --design myopic", code=1, limits=limits)


def test_a_dry_run_says_whether_the_solve_fits():
    assert record("solve --T 2000 --dry-run", limits=ULIMIT)["fits"] is True
    assert record("solve --T 9000 --dry-run", limits=ULIMIT)["fits"] is False
    assert "will not fit" in run("solve --T 9000 --dry-run", limits=ULIMIT)


@pytest.mark.slow
def test_threads_and_checkpoints_under_a_limit_on_address_space():
    words = "solve --T 1000 --out a.h5 --threads 32 --checkpoint-every 0.2"
    value = record(words, limits={resource.RLIMIT_AS: 1500 * 10**6})["value"]
    assert value == bb.solve(1000).value


def test_closed_designs_hold_no_memory():
    bb.solve(600, out="a.h5")
    script = """
import gc, tracemalloc
import binarybandit_cli as bb
gc.disable()
bb.open_design("a.h5").close()
tracemalloc.start()
with bb.open_design("a.h5") as design:
    design.lookup(1, 2, 3, 4)
print(*tracemalloc.get_traced_memory())
"""
    held, peak = map(int, python(script).split())
    assert held < 200_000
    assert peak < 20_000_000
