import csv
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import distributed
import psutil
import pytest
from helpers import ROOT, command, error, leftovers, process, record

import binarybandit_cli as bb
from binarybandit_cli.runtime.files import claimed
from binarybandit_cli.study import cluster as clustering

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
    assert record("sweep s.toml --out out --T 10 --T 14 --T 15")["tasks_run"] == 4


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
    assert "not from a study" in error("sweep s.toml --out . --force")
    assert Path("results.csv").read_text() == "mine"


def test_spoilt_files_are_made_again_and_a_strange_design_is_set_aside(design60):
    Path("s.toml").write_text(STUDY + "null = 0.5")
    record("sweep s.toml --out out")
    first, cases = rows("out"), sorted(Path("out/cases").iterdir())
    cases[0].write_bytes(b"")
    cases[1].write_bytes(cases[1].read_bytes().splitlines(keepends=True)[0])
    cases[2].write_bytes(cases[3].read_bytes())
    cases[4].write_bytes(cases[4].read_bytes().replace(b"0.3", b"0.4"))
    short, long = sorted(Path("out/designs").iterdir())
    short.write_bytes(design60.read_bytes())
    long.write_bytes(long.read_bytes()[:-9])
    assert (record("sweep s.toml --out out")["tasks_run"], rows("out")) == (6, first)
    with bb.open_design(short) as design:
        assert design.problem.horizon == 10
    assert design60.read_bytes() in [x.read_bytes() for x in Path("out/designs").iterdir()]


@pytest.mark.parametrize(
    ("head", "chance", "ran"),
    [
        ("import numpy as np", "np.loadtxt('p.txt')", 1),
        ("from numpy import loadtxt as get", "get('p.txt')", 1),
        ("from pathlib import Path\np = Path('p.txt').read_text()", "float(p)", 1),
        ("", "float(open('p.txt').read())", 1),
        ("import numpy as np\n_p = np.sqrt(1)", "_p", 0),
    ],
)
def test_a_rule_that_may_read_anything_runs_again(head, chance, ran):
    Path("rule.py").write_text(f"{head}\ndef f(sC, *_):\n    return 0 * sC + {chance}\n")
    for text in "0", "1":
        Path("p.txt").write_text(text)
        study = bb.sweep("rule.py:f", 4, out="out")
    assert (study.ran, [row["share_c"] for row in study.rows()]) == (ran, [pytest.approx(1)])


def test_a_wait_for_another_run_is_explained(monkeypatch, capsys):
    monkeypatch.setattr("binarybandit_cli.study.running.PATIENCE", 0)
    (case,) = bb.sweep("equal", 4, out="out").finished
    case.path.unlink()
    with ThreadPoolExecutor(1) as thread:
        with claimed(case.path):
            study = thread.submit(bb.sweep, "equal", 4, out="out")
            until(lambda: f"{case.path}. Waiting for it." in capsys.readouterr().err)
        assert [row["horizon"] for row in study.result().rows()] == [4]


def test_a_second_study_drops_no_rows_unless_forced():
    Path("s.toml").write_text(STUDY + "tests = true")
    record("sweep s.toml --out out")
    first, files = rows("out"), sorted(Path("out").rglob("*"))
    for flags in "--T 10 --T 11", "--theta 0.3 0.6", "--alpha 0.1", "--prior-c 1 2":
        assert "would drop" in error("sweep s.toml --out out", flags)
    assert (rows("out"), sorted(Path("out").rglob("*"))) == (first, files)
    record("sweep s.toml --out out --T 10 --force")
    assert rows("out") == first[::2]


def test_a_case_that_now_fails_keeps_its_rows():
    Path("s.toml").write_text(STUDY.replace("optimal:clip=0.1", "rule.py:f"))
    Path("rule.py").write_text("def f(sC, *_):\n    return 0 * sC + float(open('p').read())\n")
    Path("p").write_text("0.3")
    record("sweep s.toml --out out")
    first = Path("out/results.csv").read_text()
    Path("p").unlink()
    assert "keep their earlier rows" in error("sweep s.toml --out out", code=1)
    assert Path("out/results.csv").read_text() == first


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
    """A scheduler's address, and its workers followed by itself. All listen on loopback only.

    The scheduler cannot import bb.
    """
    with ExitStack() as stack:

        def start(*arguments, first="pass"):
            local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            dask = f"import sys; {first}; from dask.__main__ import main; main()"
            child = subprocess.Popen(
                [sys.executable, "-c", dask, *arguments, *local], stderr=subprocess.DEVNULL
            )
            stack.callback(child.wait)
            stack.callback(child.kill)
            return psutil.Process(child.pid)

        flags = "--port", "0", "--scheduler-file", "scheduler.json"
        scheduler = start("scheduler", *flags, first="sys.modules['binarybandit_cli'] = None")
        address = until(lambda: json.loads(Path("scheduler.json").read_text())["address"])
        flags = "--nthreads", "1", "--no-nanny", "--memory-limit", memory
        yield address, [start("worker", address, *flags) for _ in range(workers)] + [scheduler]


def name_of_worker(task, threads):
    return distributed.get_worker().address.encode()


def test_each_of_many_workers_gets_one_task_and_a_wait_is_explained(monkeypatch, capsys):
    monkeypatch.setattr(clustering, "PATIENCE", 0)
    tasks = [SimpleNamespace(problem=bb.Problem(9)) for _ in range(24)]
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=0, threads_per_worker=4, processes=False, **local
        ) as many,
        clustering.on_cluster(many.scheduler_address, name_of_worker) as run,
        ThreadPoolExecutor(1) as thread,
    ):
        first = thread.submit(list, run(tasks[:1]))
        until(lambda: "Waiting for workers" in capsys.readouterr().err)
        many.scale(24)
        many.wait_for_workers(24)
        first.result()
        assert len({worker for _, worker in run(tasks)}) == 24


def test_a_task_is_refused_before_dask_would_kill_it(monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__MEMORY__TERMINATE", "0.02")
    with cluster(1, "1500MB") as (address, _):
        (failure,) = bb.sweep("equal", 10, out="out", scheduler=address).failures
    assert "of memory" in failure


@pytest.mark.slow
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
    Path("s.toml").write_text('[sweep]\nT = [10, 3000]\ndesign = "equal"\n')
    Path("slow.py").write_text(
        "import time\ndef f(*_):\n    open('began', 'w')\n    time.sleep(99)"
    )
    with cluster(1, "1500MB") as (address, (_, scheduler)):
        arguments = "sweep s.toml --out out --scheduler", address
        assert "GB of memory" in error(*arguments, code=1)
        assert len(rows("out")) == 1
        monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "5s")
        study = subprocess.Popen(
            command(*arguments, "--design slow.py:f --T 5 --force"),
            stderr=subprocess.PIPE,
            text=True,
        )
        until(Path("began").exists)
        scheduler.kill()
        message = study.communicate(timeout=90)[1]
    assert (study.returncode, message) == (
        1,
        "Error: The scheduler has gone. Run the study again to finish it.\n",
    )
