"""Files of designs for a schedule, and the commands that read them."""

import csv
import gc
import hashlib
import io
import shutil
import signal
import subprocess
from dataclasses import replace
from itertools import product
from pathlib import Path

import h5py
import numpy as np
import pytest
import survival
from helpers import DATA, ROOT, command, error, leftovers, process, record, records, run
from test_docs import blocks
from test_long_runs import solve_watched
from test_store import edited
from twins import layer_states

import binarybandit_cli as bb
from binarybandit_cli.model import CohortProblem
from binarybandit_cli.runtime.workers import Workers
from binarybandit_cli.schedule import Schedule, Stopping
from binarybandit_cli.store.cohorts.file import PlanWriter, pieces_of
from binarybandit_cli.store.header import Header, fingerprint, flags_of

SAMPLE = DATA / "version-2.h5"


def situations(horizon, size, delay):
    """Each cohort's places, and its states and pending counts in the order of the file."""
    for start in range(0, horizon, size):
        seen = max(end for end in range(0, start + 1, size) if end <= max(start - delay, 0))
        histories = list(product(range(size + 1), repeat=(start - seen) // size))
        pairs = product(layer_states(seen).tolist(), histories)
        yield (
            min(size, horizon - start),
            sorted(pairs, key=lambda x: (x[0][2] + x[0][3], x[1], x[0][2], x[0][0])),
        )


def write(problem, codes, symmetric=False):
    """A file with any codes, by cohort. The first cohort's gives every place to D."""
    cohorts = problem.schedule.cohorts(problem.horizon)
    kind = "u1" if problem.schedule.cohort < 128 else "<u2"
    with (
        open("made.h5", "w+b") as draft,
        Workers(2) as workers,
        PlanWriter(draft, problem, symmetric) as writer,
    ):
        for cohort, some in reversed(list(zip(cohorts, [[1], *codes[1:]], strict=False))):
            for piece in pieces_of(problem, cohort, np.array(some, kind), workers):
                writer.add(piece)
        solution = bb.Solution(problem.horizon, bb.Action.D, 1.0, None, None, 0, plan=0)
        writer.finish(Header(problem, 64, solution))
    return "made.h5"


def made_up(horizon, size, delay):
    return CohortProblem(horizon, min_per_arm=1, schedule=Schedule(size, delay))


@pytest.mark.parametrize("shape", [(11, 3, 4), (7, 1, 2), (6, 4, 50), (131, 128, 0), (5, 9, 0)])
def test_any_plans_come_back(shape):
    random, cohorts = np.random.default_rng(0), list(situations(*shape))
    plans = [random.integers(size + 1, size=len(some)) for size, some in cohorts]
    plans[0][0] = 0
    with bb.open_design(write(made_up(*shape), [2 * x + 1 for x in plans])) as design:
        for cohort, (size, some), wanted in zip(design.cohorts, cohorts, plans, strict=True):
            found = design.lookup_many(*map(np.array, zip(*some, strict=True)))
            assert np.array_equal(found["plan"], wanted)
            assert np.allclose(found["prob_c"], wanted / size)
            assert np.array_equal(design.codes_of(cohort), 2 * wanted + 1)


@pytest.mark.parametrize("code", [0, 6, 8, 10, 11])
def test_impossible_codes_are_refused(code):
    path = write(made_up(8, 4, 0), [[1], [3] * 34 + [code]])
    with pytest.raises(bb.DamagedFileError, match="impossible plan"), bb.open_design(path) as x:
        x.lookup(4, 0, 0, 0)


@pytest.mark.parametrize(("code", "line"), [(1, "0"), (2, "0 or 4"), (4, "1 or 3"), (7, "3")])
def test_how_a_plan_is_printed(code, line):
    assert run("lookup", write(made_up(8, 4, 0), [[1], [code] * 35]), "1 1 1 1") == line + "\n"


def test_verify_holds_the_plans_against_the_problem():
    path = write(made_up(8, 4, 0), [[1], [9] * 35])
    with pytest.raises(bb.DamagedFileError, match="do not solve"), bb.open_design(path) as design:
        design.verify()


@pytest.mark.parametrize("seed", range(12))
def test_verify_accepts_sound_files(seed):
    random = np.random.default_rng(seed)
    size, count = int(random.integers(2, 7)), int(random.integers(4, 7))
    horizon, delay = size * count - int(random.integers(size)), int(random.integers(2 * size))
    settings = {"after": [0, 10**8, 7, 0][seed % 4], "randomize": random.choice([1, 0.8, 0.5])}
    settings |= [{"min_per_arm": horizon // 3}, {"look": size * (count - 3)}, {}][seed % 3]
    priors = 10 ** random.uniform(-1, 1, (2, 2)) if seed % 2 else None
    bb.solve(horizon, cohort=size, delay=delay, prior_arm=priors, **settings, out="design.h5")
    with bb.open_design("design.h5") as design:
        design.verify()
        assert design.schedule == Schedule(size, delay)


@pytest.mark.parametrize("priors", [{}, {"prior_c": (2, 3)}])
def test_the_documented_reader(priors):
    exec(blocks(ROOT / "docs/format.md", "python")[2], reader := {})
    bb.solve(17, cohort=3, delay=4, **priors, out="design.h5")
    with h5py.File("design.h5") as file, bb.open_design("design.h5") as design:
        assert design.symmetric == (not priors)
        for _, some in situations(17, 3, 4):
            for state, pending in some[:: len(some) // 60 + 1]:
                found = design.lookup(*state, pending=pending)
                plans = [x for x in (found.plan, found.other_plan) if x is not None]
                assert reader["plans"](file, state, pending) == plans


def test_the_sample_of_format_version_2_opens_whole():
    fields = record("info", SAMPLE, "--verify")
    expected = {"horizon": 22, "cohort": 4, "delay": 5, "look": [12], "prior_c": [2, 3]}
    expected |= {"one_sided": True, "futility": -0.5, "spending": "pocock", "format_version": 2}
    assert fields | expected == fields
    assert fields["situations"] == sum(len(some) for _, some in situations(22, 4, 5))
    assert (
        fields["fingerprint"] == "d6d8782f2651cda8fb36677e0defc9292b3dcc770c4b8b84b7eb3fa4e923cf2a"
    )
    digest = hashlib.sha256(run("export", SAMPLE, "--as csv").encode()).hexdigest()
    assert digest == "f49e2f75345ccb9a09306bda5ce4cd59d7b1401c3595bfe65e875ed98a135b31"


def test_the_export_has_every_situation_once_and_is_a_list_to_look_up():
    text = run("export", SAMPLE, "--as csv")
    rows = list(csv.reader(io.StringIO(text)))
    assert rows[0][4:] == ["pending1", "pending2", *bb.Plan._fields]
    wanted = [[*s, *p, size] for size, some in situations(22, 4, 5) for s, p in some]
    assert sorted([int(x) for x in row[:7] if x] for row in rows[1:]) == sorted(wanted)
    assert run("lookup", SAMPLE, "--format csv", stdin=text) == text
    assert len(run("export", SAMPLE, "--as csv --layers 0 3").splitlines()) == 1 + 1 + 5 + 25
    assert "multiples of 4 up to 12" in error("export", SAMPLE, "--as csv --layers 1 3")
    assert "a plan for each cohort" in error("export", SAMPLE, "--as binarybandit --out x.bin")
    assert leftovers() == []


def test_decisions_at_a_look():
    states = "0 6 6 0\n3 3 3 3\n6 0 0 6\n,,,\n2 2 2 2\n"
    words = "lookup", SAMPLE, "--pending 2 --pending 1"
    rows = records(*words, stdin=states)
    assert [row["decision"] for row in rows] == ["D", "continue", "futile", None]
    assert [(row["cohort_size"], row["pending"]) for row in rows[2:]] == [(2, [2, 1]), (4, [2, 1])]
    a, b, c, d = (row["plan"] for row in rows)
    assert run(*words, stdin=states) == f"{a} (stop: D)\n{b}\n{c} (stop: futile)\n\n{d}\n"


def test_pending_columns_may_stand_anywhere():
    rows = records(
        "lookup", SAMPLE, stdin="Pending2;sC;fC;sD;fD;pending1\nNA;0;0;0;0;3\n0;1;1;0;2;4"
    )
    assert rows == [
        record("lookup", SAMPLE, "0 0 0 0 --pending 3"),
        record("lookup", SAMPLE, "1 1 0 2 --pending 4 --pending 0"),
    ]


@pytest.mark.parametrize(
    ("words", "stdin", "message"),
    [
        ("1 1 1 1 --pending 2", "", "2 cohorts unseen, not 1"),
        ("0 0 0 0" + " --pending 2" * 3, "", "at most 2 cohorts unseen, not 3"),
        ("1 1 1 2 --pending 2 --pending 2", "", "such as 4 or 8"),
        ("4 4 4 4 --pending 2 --pending 2", "", "the last cohort sees only 12"),
        ("0 0 0 0 --pending 5", "", "from 0 to 4, not 5"),
        ("0 0 0 0 --pending -1", "", "from 0 to 4, not -1"),
        ("", "0 0 0 0\n1 1 1 1\n", "Line 2: the state 1 1 1 1 has 4 outcomes"),
        ("", "sC,fC,sD,fD,pending1\n0,0,0,0,5\n", "Line 2: a pending count"),
        ("", "sC,fC,sD,fD,pending1\n0,,0,1,\n", "Line 2: the count fC is missing"),
        ("", "sC,fC,sD,fD,pending1,pending2\n0,0,0,0,,1\n", "follows an empty one"),
        ("", "sC,fC,sD,fD,pending\n0,0,0,0,1\n", "Call the columns of pending counts pending1"),
        ("--pending 1", "sC,fC,sD,fD,pending1\n0,0,0,0,1\n", "either it or --pending"),
    ],
)
def test_situations_that_cannot_arise(words, stdin, message):
    assert message in error("lookup", SAMPLE, words, stdin=stdin)


def test_other_files_take_no_pending_counts():
    assert "Leave out --pending" in error("lookup", DATA / "version-1.h5", "0 0 0 0 --pending 1")


def test_lookups_in_python():
    with bb.open_design(SAMPLE) as design:
        assert isinstance(design, bb.CohortDesign)
        assert design.lookup(0, 0, 0, 0).plan == design.solution.plan
        assert design.stopping.boundaries == design.solution.efficacy
        plans = design.lookup_many([[0, 0, 0, 0], [0, 6, 6, 0]], [[3, -1], [2, 1]])
        assert plans["decision"].tolist() == ["", "D"]
        assert plans["plan"][0] == design.lookup(0, 0, 0, 0, pending=3).plan
        assert design.lookup_many(np.ones((2, 3, 4), np.uint8), (1, 2)).shape == (2, 3)
        assert len(design.lookup_many(np.zeros((0, 4), int))) == 0
        for pending in (), (1.5, 2), (1, -2), [[1, 2]] * 2, [[1, 2], [1]]:
            with pytest.raises(bb.InputError):
                design.lookup_many([[1, 1, 1, 1]], pending)


@pytest.mark.parametrize("name", ["version-1.h5", "version-2.h5"])
def test_a_copy_outlives_its_original(name):
    copy = bb.open_design(DATA / name).but(label="copy")
    gc.collect()
    copy.verify()
    copy.close()
    with pytest.raises(bb.InputError, match="closed"):
        copy.verify()


def test_found_boundaries_are_no_part_of_the_problem():
    stopping = Stopping(look=(4, 8), one_sided=True, spending="pocock")
    spent = CohortProblem(12, schedule=Schedule(2, 1), stopping=stopping)
    found = replace(spent, stopping=replace(stopping, efficacy=(None, 3, 2)))
    given = replace(spent, stopping=replace(found.stopping, spending=None))
    assert fingerprint(spent, 64) == fingerprint(found, 64) != fingerprint(given, 64)
    flags = "--T 12 --cohort 2 --delay 1 --look 4 --look 8 --one-sided"
    assert flags_of(found, 64) == f"{flags} --spending pocock"
    assert flags_of(given, 64) == f"{flags} --efficacy inf --efficacy 3 --efficacy 2"
    run("solve --out design.h5", flags_of(given, 64))
    assert record("info design.h5")["fingerprint"] == fingerprint(given, 64)


@pytest.mark.parametrize("words", ["lookup {} 0 0 0 0", "info {} --verify", "export {} --as csv"])
def test_reading_never_imports_numba(words):
    code, _, imports = process(words.format(SAMPLE), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (code, "h5py" in imports, "numba" in imports) == (0, True, False)


@pytest.mark.parametrize(
    "edit",
    [
        *({"delay": x} for x in (6, 0, -1, "5")),
        *({"efficacy": x} for x in ([2.0, 2.0], [2.0], np.nan)),
        {"cohort": 2},
        {"horizon": 23},
        {"look": [8]},
        {"one_sided": 0},
        {"alpha": 0.1},
        {"futility": 0.0},
        {"spending": "obrien-fleming"},
        {"stop_if_best": 0.9},
        {"randomize": 0.8},
        {"symmetric": 1},
        {"other_plan": 4},
        {"precision": 32},
        {"format_version": 1},
        {"format_version": 1, "layout": "two-arm-strips"},
    ],
    ids=str,
)
def test_an_edited_header_is_refused_at_once(edit):
    with pytest.raises(bb.DamagedFileError):
        bb.open_design(edited(SAMPLE, **edit))


@pytest.mark.parametrize("codes", [np.zeros_like, np.ones_like], ids=["unwritten", "other"])
def test_changed_codes_are_noticed_where_they_are_read(codes):
    with h5py.File(shutil.copy(SAMPLE, "hurt.h5"), "r+") as file:
        (length,) = file["codes"].chunks
        file["codes"][:length] = codes(file["codes"][:length])
    with bb.open_design("hurt.h5") as design:
        assert design.lookup(2, 2, 2, 2, pending=(1, 1)).cohort_size == 4
        for reading in design.verify, lambda: design.lookup(3, 3, 3, 3, pending=(1, 1)):
            with pytest.raises(bb.DamagedFileError):
                reading()


def test_flipped_bits_are_refused_or_harmless():
    def answers(path):
        with bb.open_design(path) as design:
            codes = [design.codes_of(cohort).tobytes() for cohort in design.cohorts]
            return design.problem, design.solution, design.symmetric, codes

    random, whole, refused = np.random.default_rng(0), SAMPLE.read_bytes(), 0
    right = answers(SAMPLE)
    for turn in range(200):
        hurt, at = bytearray(whole), random.integers(len(whole))
        hurt[at] ^= 1 << random.integers(8)
        Path("hurt.h5").write_bytes(hurt if turn % 5 else whole[:at])
        try:
            assert answers("hurt.h5") == right
        except bb.BanditError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("more", [{"delay": 5}, {"look": 30, "prior_c": (2, 3)}], ids="-".join)
def test_a_solve_resumes_to_the_same_bytes(more):
    problem = {"horizon": 62, "cohort": 5} | more
    unbroken, whole = solve_watched(**problem), Path("design.h5").read_bytes()
    solve_watched(0.97, **problem)
    assert Path(survival.CHECKPOINT).exists()
    assert len(solve_watched(**problem, threads=3)) < len(unbroken)
    assert (Path("design.h5").read_bytes(), leftovers()) == (whole, ["design.h5"])


def test_a_killed_solve_resumes():
    solve = "solve --T 120 --cohort 4 --delay 4 --checkpoint-every 0 --out design.h5"
    whole = survival.content_after(solve)
    Path("design.h5").unlink()
    with subprocess.Popen(command(solve), stdout=subprocess.DEVNULL) as child:
        survival.wait_for(survival.CHECKPOINT, child)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    assert "--T 120 --cohort 4 --delay 4" in error("solve --T 9 --out design.h5")
    assert (survival.content_after(solve), leftovers()) == (whole, ["design.h5"])
