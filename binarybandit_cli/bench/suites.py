"""Time whole processes, one at a time."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import BanditError
from ..model import Problem
from ..runtime.progress import Progress
from ..runtime.workers import thread_count

BASELINE_LIMIT = 600  # beyond it, Algorithm 1 takes minutes and many gigabytes
INDEX_LIMIT = 1000  # the Whittle design goes no further
MEANS = "0.1,0.05,0.05,0.05,0.02,0.02,0.02,0.01,0.01,0.01"
STREAMED = 10**6
FIRST_RUN = 60  # the horizon of the run that times compiling
FINALE = """
def variance(s, f):
    mean = (s + 1) / (s + f + 2)
    return mean * (1 - mean) / (s + f + 3)


def precision(sC, fC, sD, fD):
    return -1000 * (variance(sC, fC) + variance(sD, fD))
"""

BB = "-m", "binarybandit_cli"
JOB = "-m", "binarybandit_cli.bench.job"


class Timing(NamedTuple):
    case: str
    program: str
    horizon: int
    seconds: float  # the whole process
    work_seconds: float | None  # without imports and loading kernels
    peak_bytes: int
    design_bytes: int | None
    value: float | None = None


def measure(
    *arguments: object, stdin: Path = Path(os.devnull), cache: Path | None = None
) -> tuple[float, int, bytes]:
    """A Python process's seconds, peak memory and last line of output."""
    with stdin.open("rb") as source, tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        variables = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
        with subprocess.Popen(
            command, stdin=source, stdout=output, stderr=output, env=variables
        ) as process:
            try:
                _, status, usage = os.wait4(process.pid, 0)
            finally:
                process.terminate()
        seconds = time.perf_counter() - began
        output.seek(0)
        last = output.read().rstrip().rpartition(b"\n")[2]
    if status:
        raise BanditError(f"A benchmark failed. {last.decode().partition(': ')[2]}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), last


def timed(case: str, horizon: int, *arguments: object, cache: Path | None = None) -> Timing:
    seconds, peak, _ = measure(*BB, *arguments, cache=cache)
    return Timing(case, "bb", horizon, seconds, None, peak, None)


def warm(case: str, horizon: int, *arguments: object) -> Timing:
    """The first run compiles."""
    measure(*BB, *arguments)
    return timed(case, horizon, *arguments)


def solves(horizon: int, threads: int, folder: Path) -> Iterator[Timing]:
    for case, out in ("online", []), ("offline", [folder / "design.h5"]):
        for program in ["bb", "Algorithm 1"][: 1 + (horizon <= BASELINE_LIMIT)]:
            seconds, peak, line = measure(*JOB, program, horizon, threads, *out)
            work, size, value = json.loads(line)
            yield Timing(case, program, horizon, seconds, work, peak, size, value)


def write_random_states(path: Path, horizon: int, count: int) -> None:
    """Nearly uniform states. Made in parts, since children inherit this process's peak memory."""
    random = np.random.default_rng(0)
    with path.open("w") as file:
        for _ in range(0, count, 10_000):
            cuts = np.sort(random.integers(horizon, size=(10_000, 4)), axis=1)
            np.savetxt(file, np.diff(cuts, axis=1, prepend=0), "%d")


def solved(horizon: int, threads: int, folder: Path) -> Path:
    design = folder / "design.h5"
    measure(*BB, "solve", "--T", horizon, "--threads", threads, "--out", design, "--force")
    return design


def lookups(horizon: int, threads: int, folder: Path) -> Iterator[Timing]:
    design, states = solved(horizon, threads, folder), folder / "states.txt"
    write_random_states(states, horizon, STREAMED)
    size, state = design.stat().st_size, [horizon // 5, horizon // 5, horizon // 40, horizon // 40]
    pairs = [
        (measure("-c", "import h5py, click"), measure(*BB, "lookup", design, *state))
        for _ in range(5)
    ]
    imports, single = (sorted(runs)[2] for runs in zip(*pairs, strict=True))
    yield Timing("imports only", "h5py, click", horizon, imports[0], None, imports[1], None)
    yield Timing("one state", "bb", horizon, single[0], None, single[1], size)
    seconds, peak, _ = measure(*BB, "lookup", design, stdin=states)
    yield Timing("a million states", "bb", horizon, seconds, None, peak, size)


def evaluations(horizon: int, threads: int, folder: Path) -> Iterator[Timing]:
    design, theta = solved(horizon, threads, folder), ("--theta", 0.3, 0.5)
    cases: list[tuple[str, str, tuple[object, ...]]] = [
        ("one theta", "stored", (design, *theta)),
        ("grid, tests", "stored", (design, "--grid", 0.01, "--tests")),
    ]
    for name in "ucb", "kl-ucb", "thompson", "gittins", "whittle":
        cases.append(("one theta", name, ("--design", name, "--T", horizon, *theta)))
    designs = "--design", "optimal", "--design", "thompson"
    measure(*BB, "evaluate", "--T", 2, *designs, *theta, "--tests")  # compile before any clock runs
    for case, name, arguments in cases[: None if horizon <= INDEX_LIMIT else -2]:
        seconds, peak, _ = measure(*BB, "evaluate", *arguments, "--threads", threads)
        yield Timing(case, name, horizon, seconds, None, peak, None)


def simulations(horizon: int, threads: int, folder: Path) -> Iterator[Timing]:
    common = *BB, "simulate", "--means", MEANS, "--seed", 1, "--threads", threads
    measure(*common, "--T", 2, "--design", "ucb")
    for name, pulls in ("ucb", 4 * 10**8), ("thompson", 4 * 10**7), ("kl-ucb", 4 * 10**7):
        runs = max(min(pulls // horizon, 40 * horizon), 1)
        seconds, peak, _ = measure(*common, "--T", horizon, "--design", name, "--runs", runs)
        yield Timing(f"{runs:,} runs", name, horizon, seconds, None, peak, None)


def trials(horizon: int, threads: int, folder: Path) -> Iterator[Timing]:
    """The difference shrinks with the horizon, so that 1:1 allocation barely has the power."""
    design, test = folder / "design.h5", "--one-sided --alpha 0.025 --randomize 0.9"
    power = f"--power 0.8 --difference {min(0.25 * (130 / horizon) ** 0.48, 0.65):.2f}"
    power, cohort = f"{power} --control 0.15 0.35 {test}", -(-horizon // 13)
    on_c, on_d = horizon // 3, horizon - horizon // 3
    state = f"{on_c // 4} {on_c - on_c // 4} {on_d // 2} {on_d - on_d // 2}"
    solve = "solve", "--T", horizon, "--out", design, "--force"
    cases = {
        "cohorts": (*solve, "--cohort", cohort),
        "delay, look": (*solve, *f"--cohort {cohort} --delay 1 --look {4 * cohort} {test}".split()),
        "power": (*solve, *power.split()),
        "analyze": ("analyze", design, "--state", *state.split()),
    }
    for case, arguments in cases.items():
        timing = warm(case, horizon, *arguments, "--threads", threads)
        yield timing._replace(design_bytes=design.stat().st_size)


def splits(horizon: int, threads: int, folder: Path) -> Iterator[Timing]:
    """Each arm has had T subjects, and the next cohort has as many."""
    for arms in 3, 100:
        counts = ",".join(f"{horizon * (300 + arm) // 10_000}/{horizon}" for arm in range(arms))
        arguments = "next", "--counts", counts, "--cohort", horizon, "--seed", 1
        yield warm(f"{arms} arms", horizon, *arguments)


def cohorts(horizon: int, threads: int, folder: Path) -> Iterator[Timing]:
    """1,000 runs of ten cohorts, with and without a look after each."""
    cohort = -(-horizon // 10)
    common = f"simulate --T {horizon} --cohort {cohort} --design thompson --prior-arm 3 97 --seed 1"
    looks = f"--look {cohort}:{horizon - 1}:{cohort} --stop-if-best 0.99"
    for arms, stops in (5, ""), (5, looks), (20, ""):
        arguments = f"{common} --arms {arms} {stops} --threads {threads}".split()
        yield warm(f"{arms} arms" + ", looks" * bool(stops), horizon, *arguments)


def three_arms(horizon: int, threads: int, folder: Path) -> Iterator[Timing]:
    design, means = folder / "three.h5", ("--means", "0.3,0.4,0.5")
    cases = {
        "solve": ("solve", "--T", horizon, "--arms", 3, "--out", design, "--force"),
        "evaluate the file": ("evaluate", design, *means),
        "solve and evaluate": ("evaluate", "--T", horizon, "--design", "optimal", *means),
    }
    for case, arguments in cases.items():
        timing = warm(case, horizon, *arguments, "--threads", threads)
        yield timing._replace(design_bytes=design.stat().st_size)


def large_jobs(horizon: int, threads: int, folder: Path) -> Iterator[Timing]:
    design, finale, cores = folder / "design.h5", folder / "finale.py", ("--threads", threads)
    finale.write_text(FINALE)

    def jobs(T: int) -> dict[str, tuple[object, ...]]:
        solve, evaluate = ("solve", "--T", T, "--out", design, "--force"), ("evaluate", "--T", T)
        return {
            "solve": solve,
            "later patients": (*solve, "--after", 10**8),
            "randomised minimum": (*solve, "--randomize", 0.8, "--min-per-arm", T // 3),
            "finale": (*solve, "--finale", f"{finale}:precision"),
            "evaluate whittle": (*evaluate, "--design", "whittle", "--theta", 0.7, 0.9),
            "evaluate thompson": (*evaluate, "--design", "thompson", "--theta", 0.3, 0.5),
        }

    for (case, arguments), brief in zip(jobs(horizon).items(), jobs(20).values(), strict=True):
        measure(*BB, *brief)  # compile before the clock runs
        timing = timed(case, horizon, *arguments, *cores)
        yield timing._replace(design_bytes=design.stat().st_size if "solve" in arguments else None)
    first = "evaluate", "--T", FIRST_RUN, "--design", "optimal", "--theta", 0.3, 0.5, "--tests"
    yield timed("empty cache", FIRST_RUN, *first, *cores, cache=folder / str(horizon))


SUITES = {
    "trial": (trials, (130,)),
    "simulate": (simulations, (10_000,)),
    "evaluate": (evaluations, (150, 300)),
    "solve": (solves, (60, 120, 180, 240, 300, 500)),
    "lookup": (lookups, (1000,)),
    "next": (splits, (10_000,)),
    "cohorts": (cohorts, (1_000_000,)),
    "three": (three_arms, (100,)),
    "large": (large_jobs, (1000,)),
}


def run_suite(
    name: str, horizons: Sequence[int], threads: int | None, progress: Progress
) -> list[Timing]:
    suite, usual = SUITES[name]
    horizons = sorted({Problem(horizon).horizon for horizon in horizons or usual})
    threads = thread_count(threads)
    work = np.cumsum([1 + (horizon / 300) ** 4 for horizon in horizons])
    results: list[Timing] = []
    with tempfile.TemporaryDirectory() as folder:
        if name == "solve":
            for program in "bb", "Algorithm 1":  # compile before any clock runs
                measure(*JOB, program, 1, threads, Path(folder, "design.h5"))
        for horizon, done in zip(horizons, work / work[-1], strict=True):
            results += suite(horizon, threads, Path(folder))
            progress(done)
    return results
