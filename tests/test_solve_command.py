import csv
import os
import pty
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    ROOT,
    assert_matches,
    command,
    error,
    leftovers,
    process,
    record,
    references,
    run,
)

import binarybandit_cli as bb


@pytest.mark.parametrize(("arguments", "expected"), references("solve.jsonl"))
def test_reference_answers(arguments, expected):
    assert_matches(record(arguments), expected)


def test_formats():
    fields = ["horizon", "action", "arm", "value", "proportion", "regret", "advantage", "seconds"]
    assert list(record("solve --T 2")) == fields
    (row,) = csv.DictReader(run("solve --horizon 2 --min-per-arm 1 --format csv").splitlines())
    fields += ["prior_c_a", "prior_c_b", "prior_d_a", "prior_d_b"]
    assert (list(row), row["value"], row["regret"]) == (fields, "1.0", "")
    assert "value       1.083333333333\n" in run("solve --T 2")


def test_from_counts_the_remaining_subjects():
    running, fresh = (
        record("solve --T 20000 --from 9000 990 8990 1000 --after 5"),
        record("solve --T 20 --prior-c 9001 991 --prior-d 8991 1001 --after 5"),
    )
    assert_matches(
        running, {name: fresh[name] for name in ("action", "value", "proportion", "regret")}
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--T 0", "horizon"),
        ("--T -3", "horizon"),
        ("--T nan", "not a valid integer"),
        ("--T 20001", "20,000"),
        ("--T 9 --prior-c 0 1", "C's prior"),
        ("--T 9 --prior-d 1 nan", "D's prior"),
        ("--T 9 --prior-d -1 1", "D's prior"),
        ("--T 9 --prior-c inf 1", "1e+12"),
        ("--T 9 --threads 0", "threads"),
        ("--T 9 --after -1", "after the trial"),
        ("--T 9 --randomize 0.4", "from 0.5 to 1"),
        ("--T 9 --randomize nan", "from 0.5 to 1"),
        ("--T 9 --min-per-arm 5", "4 at most"),
        ("--T 9 --from 9 0 0 0", "trial is over"),
        ("--T 9 --from 6 1 0 0 --min-per-arm 3", "no longer"),
        ("--T 9 --precision 32 --min-per-arm 2", "32 bits"),
        ("--T 9 --precision 16", "64 or 32"),
        ("--T 9 --out -", "not a regular file"),
        ("--T 9 --from 0 -1 0 0", "fC"),
        ("--T 9 --from 1 0 0 0 --out x.h5", "--from or --out"),
        ("--T 9 --out nowhere/x.h5", "Cannot write"),
        ("--T 9 --out . --force", "not a regular file"),
        ("--T 9 --out /dev/null --force", "not a regular file"),
        ("--T 9 --finale nothing.py:f", "no file"),
        ("--T 9 --finale f", "FILE.py:NAME"),
    ],
)
def test_bad_input(arguments, cause):
    assert cause in error("solve", arguments)
    assert leftovers() == []


def test_too_little_memory_is_said_at_the_start():
    message = error("solve --T 9000 --out x.h5", code=1, limits={resource.RLIMIT_AS: 3 * 10**9})
    assert "GB of memory" in message
    assert leftovers() == []


def test_too_little_disk_is_said_at_the_start(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 10**6}))
    with pytest.raises(bb.BanditError, match=r"13\.\d MB of disk"):
        bb.solve(2000, out="x.h5")
    assert leftovers() == []


def test_a_taken_path_is_kept():
    Path("notes.h5").write_text("mine")
    assert "already exists" in error("solve --T 9 --out notes.h5")
    assert Path("notes.h5").read_text() == "mine"
    Path("notes.h5").chmod(0o600)
    first = record("solve --T 9 --out notes.h5 --force")
    assert Path("notes.h5").stat().st_mode & 0o777 == 0o600
    stamp = Path("notes.h5").stat().st_mtime_ns
    assert "different design" in error("solve --T 9 --out notes.h5 --after 1")
    assert record("solve --T 9 --out notes.h5")["value"] == first["value"]
    assert Path("notes.h5").stat().st_mtime_ns == stamp
    assert leftovers() == ["notes.h5"]


def write_finale(body):
    Path("reward.py").write_text(f"import numpy as np\ndef f(sC, fC, sD, fD):\n    {body}\n")
    return "solve --T 12 --finale reward.py:f"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return 1 / 0", "ZeroDivisionError"),
        ("return sC / (sC + fC)", "nan at the state 0 0"),
        ("return np.where(sD == 12, -np.inf, 0)", "-inf at the state 0 0 12 0"),
        ("return sC.sum()", "shape"),
        ("return sC / (1 + sC.max())", "its own state alone"),
        ("return np.random.rand(len(sC))", "its own state alone"),
        ("return None", "real numbers"),
        ("return sC * 1e9", "range"),
        ("sC += 1; return sC", "read-only"),
        ("return (", "SyntaxError"),
    ],
)
def test_bad_finales(body, cause):
    assert cause in error(write_finale(body), "--out x.h5")
    assert leftovers() == ["reward.py"]


def test_a_design_records_its_finale_and_never_runs_it():
    solve = write_finale("return 0.5 * sD") + " --out x.h5"
    assert record(solve)["regret"] is None
    assert record(solve)["arm"] == "D"
    write_finale("return 0.5 * sC")
    assert "different design" in error(solve)
    Path("reward.py").write_text("open('ran', 'w')")
    assert record("info x.h5 --verify")["finale"] == "reward.py:f"
    assert run("lookup x.h5 0 0 0 0") == "D\n"
    assert leftovers() == ["reward.py", "x.h5"]


def test_what_a_finale_prints_stays_out_of_the_results():
    _, out, err = process(write_finale("print('hello'); return sC"), "--format json")
    assert "hello" in err
    assert "hello" not in out


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("rare-disease", "--T 100 --after 1000"),
        ("constrained-randomised", "--T 75 --randomize 0.9 --min-per-arm 12"),
        ("ab-test", "--T 500 --prior-c 20 180 --prior-d 1 9 --after 20000"),
        ("precise-estimates", f"--T 100 --finale '{ROOT}/configs/finales.py:precision'"),
    ],
)
def test_example_configs(name, flags):
    configured = record("solve --config", ROOT / "configs" / f"{name}.toml")
    assert configured["value"] == record("solve", flags)["value"]


def test_flags_win_over_a_config(design60):
    Path("c.toml").write_text('\ufeff[solve]\nhorizon = 7\n[lookup]\nformat = "csv"\n')
    assert record("solve --config c.toml")["horizon"] == 7
    assert record("solve --T 3 --config c.toml")["horizon"] == 3
    assert run("lookup --config c.toml", design60, "0 0 0 0").endswith("\n0,0,0,0,3,either,0.5\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[solve]\nT = 2.9", "whole number"),
        ("[solve]\nT = true", "whole number"),
        ("[solve]\nT = '9'", "whole number"),
        ("[solve]\nT = 9\nhorizon = 8", "repeats"),
        ("[solve]\nT = 9\nprior-c = [1]", "list of 2"),
        ("[solve]\nT = 9\nforce = 'no'", "true or false"),
        ("[solve]\nT = 9\nmin_per_arm = 2", "min-per-arm"),
        ("[slove]\nT = 9", "[solve]"),
        ("T = 9", "[solve]"),
        ("[solve", "not valid TOML"),
    ],
)
def test_bad_configs(text, cause):
    Path("c.toml").write_text(text)
    assert cause in error("solve --config c.toml")


@pytest.mark.slow
def test_on_any_cpu_and_within_bounds(tmp_path):
    """Also the first run: it announces its compilation on a terminal."""
    settings = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    screen, terminal = pty.openpty()
    arguments = "solve --T 150 --prior-c 2 3 --after 100000 --out x.h5"
    subprocess.run(command(arguments), env=os.environ | settings, stderr=terminal, check=True)
    assert b"Compiling" in os.read(screen, 1000)
    assert record("info x.h5")["value"] == pytest.approx(59830.55095626673, rel=1e-12)
    constrained = record("solve --T 75 --randomize 0.9 --min-per-arm 12", env=settings)
    assert constrained["value"] == pytest.approx(45.33150372468266, rel=1e-12)


def test_progress_can_be_forced():
    assert "Solving" in process("solve --T 50 --progress")[2]


def test_version_module_and_completion():
    module = subprocess.check_output(
        [sys.executable, "-m", "binarybandit_cli", "--version"], text=True
    )
    assert module == run("--version") == f"bb, version {bb.__version__}\n"
    request = {"_BB_COMPLETE": "bash_complete", "COMP_WORDS": "bb solve --ran", "COMP_CWORD": "2"}
    assert "--randomize" in run(env=request)
