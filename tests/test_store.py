"""The store gives back any policy, and only the policy."""

import re
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import ROOT, error, record
from twins import layer_states

import binarybandit_cli as bb
from binarybandit_cli.runtime.files import new_file
from binarybandit_cli.store.header import Header
from binarybandit_cli.store.strips import decode
from binarybandit_cli.store.strips.encode import encode
from binarybandit_cli.store.strips.file import StripWriter
from binarybandit_cli.store.strips.shape import LISTED, MINOR, Actions, strips_of, tops_of


def noise(sC, fC, sD, fD):
    x = (((sC * 1009 + fC) * 1013 + sD) * 1019 + fD).astype(np.uint64)
    for _ in range(2):
        x = (x ^ x >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return (x >> np.uint64(40)).astype(int) % 3 + 1


POLICIES = {
    "noise": noise,
    "always C": lambda sC, fC, sD, fD: 1 + 0 * sC,
    "always either": lambda sC, fC, sD, fD: 3 + 0 * sC,
    "ragged": lambda sC, fC, sD, fD: 1 + (sC < (sD * 37 + fD * 11) % 50),
    "rare tie": lambda sC, fC, sD, fD: np.where(
        (sC == 80) & (sD + fD == 0), 3, 1 + (sC + fC < sD + fD)
    ),
}


def actions_of(policy, strip):
    switch, changes = np.zeros(strip.shape, np.int16), []
    for place, (block, i, k) in enumerate(np.ndindex(strip.shape)):
        n, s, t = strip.top // 2 - block, strip.first + i, strip.top - k
        if s <= n <= t - n:
            cells = np.arange(t - n + 1)
            major, minor = (cells, t - n - cells), (s + 0 * cells, n - s + 0 * cells)
            row = (
                np.array([0, 2, 1, 3])[policy(*minor, *major)]
                if strip.half
                else policy(*major, *minor)
            )
            at = np.flatnonzero(np.diff(row, prepend=MINOR))
            switch[block, i, k] = at[0] if len(at) else len(row)
            if row[at].tolist() not in ([], [1]):
                changes += [(place, cell, row[cell]) for cell in at]
    return Actions(strip, switch, np.array(changes, LISTED))


def write(policy, horizon):
    with new_file("design.h5") as draft, StripWriter(draft, horizon, 2) as writer:
        for top in tops_of(horizon):
            for strip in strips_of(top, 2):
                writer.add(encode(actions_of(policy, strip)))
        first = bb.Action(policy(*np.zeros((4, 1), int))[0])
        solution = bb.Solution(horizon, first, 0.0, 0.0, 0.0, 0.0)
        writer.finish(Header(bb.Problem(horizon, prior_c=(2, 1)), 64, solution))
    return np.concatenate([layer_states(t) for t in range(horizon)])


@pytest.mark.parametrize(
    ("name", "horizon"), [*((name, 53) for name in POLICIES), ("noise", 1), ("rare tie", 135)]
)
@pytest.mark.slow
def test_any_policy_comes_back(name, horizon):
    states = write(POLICIES[name], horizon)
    with bb.open_design("design.h5") as design:
        assert np.array_equal(design.lookup_many(states), POLICIES[name](*states.T))
    assert Path("design.h5").stat().st_size < 10_000 + len(states) * 3.3 / 8


def test_answers_survive_a_small_cache(monkeypatch):
    states = np.random.default_rng(0).permutation(write(noise, 40))
    monkeypatch.setattr(decode, "CAPACITY", 20_000)
    with bb.open_design("design.h5") as design:
        for part in np.array_split(states, 5):
            assert np.array_equal(design.lookup_many(part), noise(*part.T))


@pytest.mark.parametrize("settings", [{}, {"prior_c": (2, 3), "after": 100_000, "min_per_arm": 9}])
def test_the_documented_reader(settings):
    code, *_ = re.findall(r"```python\n(.*?)```", (ROOT / "docs/format.md").read_text(), re.DOTALL)
    exec(code, reader := {})
    bb.solve(150, **settings, out="design.h5")
    random = np.random.default_rng(0)
    states = np.concatenate([random.choice(layer_states(t), 12) for t in range(149, 0, -9)])
    with h5py.File("design.h5") as file, bb.open_design("design.h5") as design:
        assert [reader["action"](file, *state) for state in states.tolist()] == design.lookup_many(
            states
        ).tolist()


@pytest.mark.skipif(not shutil.which("h5dump"), reason="needs h5dump")
def test_stock_h5dump_reads_it(design60):
    dump = subprocess.run(["h5dump", design60], capture_output=True, text=True, check=True)
    assert dump.stderr == ""
    assert '"binarybandit-design"' in dump.stdout


def test_lookups_in_python(design60):
    with bb.open_design(design60) as design:
        assert design.lookup(1, 0, 0, 0) is bb.Action.C
        assert design.lookup_many(np.zeros((2, 3, 4), np.uint8)).tolist() == [[3] * 3] * 2
        assert design.lookup_many(np.zeros((0, 4), int)).tolist() == []
        for states in (
            [[0, 0, 0, 60]],
            [[-1, 0, 0, 0]],
            [[0.5, 0, 0, 0]],
            [[1, 2, 3]],
            [[2**62] * 4],
        ):
            with pytest.raises(bb.InputError):
                design.lookup_many(states)


def test_info(design60):
    fields = record("info", design60, "--verify")
    assert fields["value"] == pytest.approx(38.562343246635564, rel=1e-12)
    assert (fields["horizon"], fields["prior_c"], fields["states"]) == (60, [1, 1], 595665)
    assert (fields["bytes"], fields["format_version"]) == (design60.stat().st_size, 1)


def test_files_that_are_not_designs(design60):
    Path("text.h5").write_text("sC,fC,sD,fD\n")
    Path("empty.h5").touch()
    h5py.File("other.h5", "w").close()
    for name in "text.h5", "empty.h5", "other.h5", ".":
        assert "not a design file" in error("lookup", name, "0 0 0 0")
    assert "No such file" in error("info missing.h5")
    Path("cut.h5").write_bytes(design60.read_bytes()[:-100])
    assert "truncated" in error("lookup cut.h5 0 0 0 0", code=1)


def edited(path, **attributes):
    with h5py.File(shutil.copy(path, "edited.h5"), "r+") as file:
        file.attrs.update(attributes)
    return "edited.h5"


@pytest.mark.parametrize(
    "edit",
    [
        *({"horizon": x} for x in (59, 61, 44, 60.5, np.nan, "60", [60, 60])),
        *({"prior_c": x} for x in ([2.0, 1.0], [np.nan, 1], [1.0], 1.0, "11")),
        *({"value": x} for x in (38.0, np.nan, np.inf, "x", [1.0, 2.0], h5py.Empty("f"))),
        *({"action": x} for x in (1, 0, 7, np.nan)),
        *({"regret": x} for x in (np.nan, np.inf, -0.5, "x")),
        *({"format_version": x} for x in (0, np.nan, "1", [1, 1])),
        {"proportion": np.nan},
        {"precision": 48},
        {"after": 5},
        {"min_per_arm": 5},
        {"finale": "f.py:f"},
        {"layout": "three-arm-blocks"},
        {"priors": np.ones((3, 2))},
    ],
    ids=str,
)
def test_a_header_that_disagrees_is_refused_at_once(design60, edit):
    with pytest.raises(bb.DamagedFileError):
        bb.open_design(edited(design60, **edit))


@pytest.mark.parametrize(
    ("problem", "edits"),
    [
        ({}, [{"prior_c": [2, 2], "prior_d": [2, 2]}, {"randomize": 0.9}, {"regret": 1.0}]),
        ({"prior_c": (2, 3)}, [{"prior_c": [2, 3.001]}, {"prior_d": [1, 2]}]),
        (
            {"prior_c": (2, 3), "after": 50, "min_per_arm": 30, "randomize": 0.9},
            [
                {"prior_c": [2, 4]},
                {"after": 0},
                {"after": 100},
                {"min_per_arm": 29},
                {"min_per_arm": 31},
                {"randomize": 0.8},
            ],
        ),
        (
            {"horizon": 20, "arms": 3},
            [{"priors": np.full((3, 2), 2)}, {"priors": [[1, 1], [1, 1], [1, 2]]}, {"horizon": 19}],
        ),
    ],
)
def test_verify_holds_the_actions_against_the_problem(problem, edits):
    bb.solve(**{"horizon": 150} | problem, out="design.h5")
    with bb.open_design("design.h5") as design:
        design.verify()
    for edit in edits:
        with pytest.raises(bb.DamagedFileError), bb.open_design(edited("design.h5", **edit)) as x:
            x.verify()


def test_an_edited_header_is_explained_and_ordinary_strings_are_read(design60):
    assert "do not solve" in error("info --verify", edited(design60, randomize=0.8), code=1)
    strings = {"format": "binarybandit-design", "layout": "two-arm-strips"}
    assert record("info --verify", edited(design60, **strings))["verified"] is True


@pytest.mark.parametrize("seed", range(12))
def test_verify_accepts_sound_files(seed):
    random = np.random.default_rng(seed)
    horizon, priors = int(random.integers(1, 90)), 10 ** random.uniform(-1, 1, (2, 2)) ** 3
    variant = [{"precision": 32}, {"min_per_arm": horizon // 3}, {}][seed % 3]
    variant |= {"after": [0, 10**8, 7, 0][seed % 4], "randomize": random.choice([1, 0.8, 0.5])}
    bb.solve(horizon, prior_arm=priors ** (12 if seed % 2 else 1), **variant, out="design.h5")
    with bb.open_design("design.h5") as design:
        design.verify()
        assert design.problem.horizon == horizon


def test_a_newer_format_is_refused(design60):
    with h5py.File(shutil.copy(design60, "new.h5"), "r+") as file:
        file.attrs["format_version"] = 99
    assert "Upgrade bb" in error("info new.h5")


def test_data_that_was_never_written_is_noticed(design60):
    with h5py.File(shutil.copy(design60, "hollow.h5"), "r+") as file:
        shape = file["patches"].shape
        file["patches"].resize((0,))
        file["patches"].resize(shape)
    assert "damaged" in error("lookup hollow.h5 0 0 0 0", code=1)
