import csv
import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from helpers import ROOT, command, error, leftovers, process, record

STUDY = (
    '[sweep]\nT = [10, 14]\ndesign = ["optimal", "optimal:clip=0.1", "ucb"]\ntheta = [0.3, 0.5]\n'
)


def rows(folder):
    return list(csv.DictReader(Path(folder, "results.csv").read_text().splitlines()))


def test_the_example():
    assert record("sweep", ROOT / "configs/study.toml", "--out results")["finished"] == 30
    assert (len(rows("results")), len(list(Path("results/designs").iterdir()))) == (60, 12)
    row = rows("results")[3]
    alone = record("evaluate --T 60 --design optimal --prior-c 3 7 --theta 0.3 0.5 --tests")
    assert row["design"] == alone.pop("design")
    assert {name: float(row[name]) for name in alone} == pytest.approx(alone)
    assert record("info", Path("results", row["file"]))["prior_c"] == [3, 7]


def test_a_rerun_does_only_what_is_missing():
    Path("s.toml").write_text(STUDY)
    assert record("sweep s.toml --out out")["tasks_run"] == 8
    first = rows("out")
    assert record("sweep s.toml --out out")["tasks_run"] == 0
    next(Path("out/cases").iterdir()).unlink()
    assert record("sweep s.toml --out out")["tasks_run"] == 1
    assert rows("out") == first
    assert record("sweep s.toml --out out --T 14 --T 15")["tasks_run"] == 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (STUDY.replace("ucb", "ubc"), "The designs are"),
        (STUDY.replace("clip=0.1", "min-per-arm=6"), "5 at most"),
        (STUDY + "drift = [0, 0.6]", "from 0 to 0.4"),
        (STUDY + "prior-d = [[1, 1], [0, 1]]", "prior"),
        (STUDY + "test = true", "not a setting"),
        ("[sweep]", "at least one design"),
        ("[solve]\nT = 9", "no [sweep] table. It has [solve]"),
    ],
)
def test_the_whole_file_is_checked_first(text, cause):
    Path("s.toml").write_text(text)
    assert cause in error("sweep s.toml --out out")
    assert leftovers() == ["s.toml"]


def test_another_table_is_not_replaced():
    Path("s.toml").write_text(STUDY)
    Path("results.csv").write_text("mine")
    Path("cases").mkdir()
    assert "not from a study" in error("sweep s.toml --out .")


def test_a_failed_case_stops_no_other_and_a_mended_rule_runs_again():
    Path("s.toml").write_text(STUDY.replace("ucb", "rule.py:f"))
    rule = "def f(sC, fC, sD, fD, horizon):\n    return 0 * sC + {}\n"
    Path("rule.py").write_text(rule.format("horizon / 12"))
    code, _, err = process("sweep s.toml --out out")
    assert (code, len(rows("out"))) == (1, 5)
    assert "rule.py:f at T = 14" in err
    Path("rule.py").write_text(rule.format("1"))
    assert record("sweep s.toml --out out")["tasks_run"] == 2
    assert [row["share_c"] for row in rows("out")][-2:] == ["1.0", "1.0"]


def until(find):
    for _ in range(12_000):
        with suppress(OSError, ValueError):
            if found := find():
                return found
        time.sleep(0.01)
    raise AssertionError("waited too long")


@contextmanager
def cluster(workers, memory):
    """A scheduler's address, and its workers followed by itself. All listen on loopback only."""
    with ExitStack() as stack:

        def start(*arguments):
            local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            child = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *local], stderr=subprocess.DEVNULL
            )
            stack.callback(child.wait)
            stack.callback(child.kill)
            return psutil.Process(child.pid)

        scheduler = start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        address = until(lambda: json.loads(Path("scheduler.json").read_text())["address"])
        flags = "--nthreads", "1", "--no-nanny", "--memory-limit", memory
        yield address, [start("worker", address, *flags) for _ in range(workers)] + [scheduler]


def test_a_cluster_that_loses_a_worker_gives_the_local_results():
    Path("s.toml").write_text(STUDY.replace("[10, 14]", "[40, 500]"))
    record("sweep s.toml --out local")
    with cluster(2, "3GB") as (address, workers):
        study = subprocess.Popen(
            command("sweep s.toml --out dask --scheduler", address), stderr=subprocess.PIPE
        )
        busy = until(
            lambda: [x for x in workers if any("T500" in file.path for file in x.open_files())]
        )
        busy[0].kill()
        assert (study.communicate(timeout=200)[1], study.returncode) == (b"", 0)
    local, dask = (
        {str(x.relative_to(out)): x.read_bytes() for x in Path(out).rglob("*.*")}
        for out in ("local", "dask")
    )
    assert dask == local


def test_a_task_respects_its_workers_memory_and_a_lost_scheduler_is_explained(monkeypatch):
    Path("s.toml").write_text('[sweep]\nT = [10, 1000]\ndesign = "equal"\n')
    Path("slow.py").write_text(
        "import time\ndef f(*_):\n    open('began', 'w')\n    time.sleep(99)"
    )
    with cluster(1, "1500MB") as (address, (_, scheduler)):
        arguments = "sweep s.toml --out out --scheduler", address
        assert "GB of memory" in error(*arguments, code=1)
        assert len(rows("out")) == 1
        monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "5s")
        study = subprocess.Popen(
            command(*arguments, "--design slow.py:f --T 5"), stderr=subprocess.PIPE, text=True
        )
        until(Path("began").exists)
        scheduler.kill()
        message = study.communicate(timeout=90)[1]
    assert (study.returncode, message) == (
        1,
        "Error: The scheduler has gone. Run the study again to finish it.\n",
    )
