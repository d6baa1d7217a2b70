"""Checkpoints, habits under cron, and what a solve says that it will cost."""

import hashlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import survival
from helpers import DATA, command, error, leftovers, record, run
from twins import dense_solve, layer_states

import binarybandit_cli as bb

CHECKPOINT = Path("design.h5.bb-checkpoint")


@pytest.mark.slow
def test_kills():
    assert survival.kill_and_resume(6, seed=0) >= 3


@pytest.mark.slow
def test_failed_writes():
    assert survival.fail_writes(3) >= 5


@pytest.mark.slow
def test_damaged_files():
    assert survival.damage(100, seed=0) > 50


class Stop(Exception):
    pass


def solve_watched(stop_at=2, **problem):
    """The shares of the work that a solve reports, if it is stopped at one of them."""
    shares = []

    def watch(done):
        shares.append(done)
        if done >= stop_at:
            raise Stop

    with suppress(Stop):
        bb.solve(**problem, out="design.h5", force=True, checkpoint_every=0, progress=watch)
    return shares


@pytest.mark.parametrize(
    "problem",
    [
        {"horizon": 900},
        {"horizon": 40, "arms": 3},
        {"horizon": 200, "precision": 32, "randomize": 0.9},
        {"horizon": 90, "finale": lambda a, b, c, d: a % 3},
    ],
    ids="-".join,
)
@pytest.mark.slow
def test_a_solve_resumes_where_it_stopped(problem):
    unbroken, whole = solve_watched(**problem), Path("design.h5").read_bytes()
    before = solve_watched(0.95, **problem)
    after = solve_watched(**problem, threads=3)
    assert [done for done in after if done > 0.3] == unbroken[len(before) - 1 :]  # past any survey
    assert (Path("design.h5").read_bytes(), leftovers()) == (whole, ["design.h5"])


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_checkpoint_is_never_used(seed):
    unbroken, whole = solve_watched(horizon=150), Path("design.h5").read_bytes()
    solve_watched(0.8, horizon=150)
    saved = bytearray(CHECKPOINT.read_bytes())
    at = [0, 5000, len(saved) // 2, saved.index(b"PK\3\4") + 300][seed % 4]
    saved[at] ^= 4
    CHECKPOINT.write_bytes(saved if seed < 4 else saved[:at])
    assert solve_watched(horizon=150) == unbroken
    assert Path("design.h5").read_bytes() == whole


def test_a_damaged_three_arm_checkpoint_leaves_no_trace():
    solve_watched(horizon=20, arms=3)
    whole = Path("design.h5").read_bytes()
    solve_watched(0.8, horizon=20, arms=3)
    CHECKPOINT.write_bytes(b"\1" + CHECKPOINT.read_bytes()[1:])
    solve_watched(horizon=20, arms=3)
    assert Path("design.h5").read_bytes() == whole


def test_a_checkpoint_with_a_damaged_directory_is_never_used():
    unbroken = solve_watched(horizon=100)
    solve_watched(0.8, horizon=100)
    saved = bytearray(CHECKPOINT.read_bytes())
    saved[saved.rindex(b"tail0") - 13] ^= 64  # this entry's comment now hides the entries after it
    CHECKPOINT.write_bytes(saved)
    assert solve_watched(horizon=100) == unbroken


@pytest.mark.parametrize("other", [{"prior_c": (1, 1.5)}, {"precision": 32}, {"after": 1}], ids=str)
def test_another_problems_checkpoint_is_never_used(other):
    unbroken = solve_watched(horizon=150)
    solve_watched(0.8, horizon=150, **other)
    assert solve_watched(horizon=150) == unbroken


@pytest.mark.parametrize(
    ("problem", "flags"),
    [
        ({"horizon": 105}, "--T 105."),
        (
            {"horizon": 150, "prior_c": (0.5, 2), "randomize": 0.9, "precision": 32},
            "--T 150 --prior-c 0.5 2 --randomize 0.9 --precision 32.",
        ),
        ({"horizon": 20, "arms": 3}, "--T 20 --arms 3 --prior-arm 1 1 --prior-arm 1 1"),
    ],
)
def test_a_mistyped_flag_costs_no_checkpoint(problem, flags):
    solve_watched(0.8, **problem)
    saved = CHECKPOINT.read_bytes()
    assert flags in error("solve --T 150 --out design.h5")
    assert (CHECKPOINT.read_bytes(), leftovers()) == (saved, [CHECKPOINT.name])
    bb.solve(**problem, out="design.h5")
    assert leftovers() == ["design.h5"]


def test_another_versions_checkpoint_is_kept_until_forced():
    solve_watched(0.8, horizon=150)
    with CHECKPOINT.open("rb") as file:
        arrays = dict(np.lib.npyio.NpzFile(file))
    arrays["identity"] = str(arrays["identity"])[:-8] + "00000000"
    del arrays["flags"]
    with CHECKPOINT.open("wb") as file:
        np.savez(file, **arrays)
    for horizon in 150, 15:
        assert "--T 150, by another version" in error("solve --out design.h5 --T", horizon)
    run("solve --T 150 --out design.h5 --force")
    assert leftovers() == ["design.h5"]


def test_a_finished_design_keeps_another_problems_checkpoint():
    solve_watched(horizon=20)
    solve_watched(0.8, horizon=150)
    Path("design.h5.bb-partial").touch()
    run("solve --T 20 --out design.h5")
    assert leftovers() == ["design.h5", CHECKPOINT.name]


def test_a_finished_design_clears_what_a_killed_run_left():
    solve_watched(horizon=150)
    solve_watched(0.8, horizon=150)
    Path("design.h5.bb-partial").touch()
    run("solve --T 150 --out design.h5")
    assert leftovers() == ["design.h5"]


def test_a_second_run_stops_and_readers_go_on():
    run("solve --T 9 --out design.h5")
    arguments = "solve --T 3000 --out design.h5 --force --checkpoint-every 0"
    with bb.open_design("design.h5") as reader, subprocess.Popen(command(arguments)) as first:
        survival.wait_for(CHECKPOINT, first)
        assert "Another run is writing" in error(arguments, code=1)
        assert run("lookup design.h5 1 0 0 0") == "C\n"
        first.send_signal(signal.SIGTERM)
        assert first.wait(60) == -signal.SIGTERM
        assert leftovers() == ["design.h5", CHECKPOINT.name]
        run("solve --T 30 --prior-c 1 50 --out design.h5 --force")
        assert reader.lookup(1, 0, 0, 0) is bb.Action.C
    assert (run("lookup design.h5 1 0 0 0"), leftovers()) == ("D\n", ["design.h5"])


def test_threads_share_a_design(design60):
    parts = [layer_states(t) for t in (59, 40, 25, 10)] * 2
    with bb.open_design(design60) as design:
        alone = [design.lookup_many(states).tobytes() for states in parts]
    with bb.open_design(design60) as design, ThreadPoolExecutor(4) as readers:
        assert [x.tobytes() for x in readers.map(design.lookup_many, parts)] == alone


@pytest.mark.slow
def test_with_an_empty_environment_and_no_cache():
    bare = {"HOME": os.devnull, "PYTHONDONTWRITEBYTECODE": "1"}
    for arguments in "solve --T 20 --out design.h5", "info design.h5 --plot p.png":
        result = subprocess.run(
            command(arguments), env=bare, capture_output=True, stdin=subprocess.DEVNULL
        )
        assert (result.returncode, result.stderr) == (0, b"")
    assert leftovers() == ["design.h5", "p.png"]


@pytest.mark.parametrize(
    "flags",
    [
        "--T 40",
        "--T 900",
        "--T 700 --prior-c 30 2 --precision 32",
        "--T 400 --after 100000000",
        "--T 400 --min-per-arm 200",
        "--T 300 --min-per-arm 110 --randomize 0.99",
    ],
)
@pytest.mark.slow
def test_dry_run(flags):
    forecast = record("solve --dry-run --out design.h5", flags)
    assert leftovers() == []
    run("solve --out design.h5 --force", flags)
    size = Path("design.h5").stat().st_size
    if "--after" in flags or "--min" in flags:
        assert size <= forecast["design_bytes"]
    else:
        assert forecast["design_bytes"] == pytest.approx(size, rel=0.3)


@pytest.mark.parametrize(
    "problem", [{"horizon": 100}, {"horizon": 70, "prior_c": (0.2, 3), "randomize": 0.9}], ids=str
)
def test_precision_32(problem):
    value, _, states, advantages = dense_solve(**problem)
    assert bb.solve(**problem, precision=32, out="design.h5").value == pytest.approx(
        value, rel=1e-9
    )
    with bb.open_design("design.h5") as design:
        wrong = design.lookup_many(states) != np.where(advantages > 0, 1, 2)
        assert design.precision == 32
    assert abs(advantages[wrong]).max(initial=0) < 1e-7


def test_the_sample_of_format_version_1_opens_whole():
    fields = record("info", DATA / "version-1.h5", "--verify")
    assert (fields["horizon"], fields["prior_c"], fields["prior_d"]) == (37, [2, 3], [1, 4])
    with bb.open_design(DATA / "version-1.h5") as design:
        digest = hashlib.sha256(b"".join(bb.export_policy(design))).hexdigest()
    assert digest == "491e52c4d7c29dab2bc5edd12ecc20200d27752ba93e34c164f23ca7ce629578"
