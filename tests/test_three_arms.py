import csv
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import DATA, ROOT, assert_matches, error, leftovers, record, references, run
from test_docs import blocks
from twins import three_arm_solve

import binarybandit_cli as bb


@pytest.mark.parametrize(("arguments", "expected"), references("arms.jsonl"))
def test_reference_answers(arguments, expected):
    assert_matches(record(arguments), expected)


@pytest.mark.parametrize(
    ("horizon", "proportion"), [(30, 0.688629), (60, 0.709057), (100, 0.720098)]
)
def test_optpols_figures(horizon, proportion):
    solution = bb.solve(horizon, arms=3)
    assert solution.proportion == pytest.approx(proportion, abs=5e-7)
    assert solution.regret == pytest.approx(0.75 * horizon - solution.value)


@pytest.mark.parametrize("horizon", [1, 2, 3, 11])
@pytest.mark.parametrize(
    "priors", [[(1, 1)] * 3, [(1, 2), (0.5, 0.25), (1, 2)], [(3, 1), (1, 1), (40, 20)]], ids=str
)
def test_every_action_with_its_ties(horizon, priors):
    value, masks = three_arm_solve(horizon, priors)
    solution = bb.solve(horizon, arms=3, prior_arm=priors, out="three.h5")
    assert (solution.value, solution.action) == (pytest.approx(value, rel=1e-13), masks[(0,) * 6])
    exec(blocks(ROOT / "docs/format.md", "python")[1], documented := {})
    with bb.open_design("three.h5") as design, h5py.File("three.h5") as file:
        assert design.lookup_many(list(masks)).tolist() == list(masks.values())
        assert all(documented["best_arms"](file, x) == masks[x] for x in list(masks)[::37])


def test_threads_change_nothing():
    for threads in 1, 3:
        bb.solve(55, arms=3, out=f"{threads}.h5", threads=threads)
    assert Path("1.h5").read_bytes() == Path("3.h5").read_bytes()


def test_the_commands():
    assert record("solve --T 12 --arms 3 --out three.h5")["arm"] == "1,2,3"
    assert run("lookup three.h5 0 1 0 0 0 0") == "2,3\n"
    states = "F3;s3;f2;s2;f1;s1\n0;1;0;0;0;0\n0;0;1;0;0;0\n"
    rows = csv.DictReader(run("lookup three.h5 --format csv", stdin=states).splitlines())
    assert [(row["s3"], row["action"], row["arm"]) for row in rows] == [
        ("1", "4", "3"),
        ("0", "5", "1,3"),
    ]
    assert record("lookup three.h5 0 0 0 1 0 0")["arm"] == "1,3"
    assert record("info three.h5 --verify")["states"] == 12376
    assert record("solve --T 12 --arms 3 --out three.h5")["action"] == 7
    for arguments, cause in [
        ("lookup three.h5 0 0 0 0", "6 counts"),
        ("lookup three.h5 2 2 2 2 2 2", "trial is over"),
        ("solve --T 12 --out three.h5", "different design"),
        ("evaluate three.h5 --means 0.1,0.2", "3 arms, not 2"),
        ("export three.h5 --as boundary", "three arms"),
        ("export three.h5 --as csv", "three arms"),
        ("info three.h5 --plot p.png", "three arms"),
        ("simulate three.h5 --means 0.1,0.2", "3 arms, not 2"),
    ]:
        assert cause in error(arguments)
    assert leftovers() == ["three.h5"]


@pytest.mark.parametrize(
    "flag",
    [
        "--after 5",
        "--randomize 0.9",
        "--min-per-arm 1",
        "--prior-c 2 2",
        "--from 1 0 0 0",
        "--precision 32",
    ],
)
def test_flags_for_two_arms(flag):
    assert f"{flag.split()[0]} applies to two arms only" in error("solve --T 9 --arms 3", flag)


def test_limits():
    assert "from 2 to 3" in error("solve --T 9 --arms 4")
    assert "400" in error("solve --T 401 --arms 3")
    assert "one for each, not 2" in error("solve --T 9 --arms 3 --prior-arm 1 1 --prior-arm 1 2")


def test_the_sample_of_format_version_1_opens_whole():
    _, masks = three_arm_solve(8, [(1, 1), (2, 3), (0.5, 0.5)])
    with bb.open_design(DATA / "version-1-three-arms.h5") as design:
        assert design.lookup_many(list(masks)).tolist() == list(masks.values())


def test_damage_never_gives_a_wrong_action():
    states, random = list(three_arm_solve(8, [(1, 1)] * 3)[1]), np.random.default_rng(0)
    whole = Path(shutil.copy(DATA / "version-1-three-arms.h5", "hurt.h5")).read_bytes()
    outcomes = []
    for at in [None, *random.integers(len(whole), size=150)]:
        hurt = bytearray(whole)
        hurt[at or 0] ^= 0 if at is None else 16
        Path("hurt.h5").write_bytes(hurt)
        try:
            with bb.open_design("hurt.h5") as design:
                outcomes.append((design.problem, design.lookup_many(states).tobytes()))
        except bb.BanditError:
            pass
    assert len(set(outcomes)) == 1
    assert len(outcomes) < 100
