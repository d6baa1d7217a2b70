import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import error, run
from twins import layer_states

import binarybandit_cli as bb
from binarybandit_cli.store import export as exporting


@pytest.mark.parametrize(
    ("flags", "digest"),
    [
        ("--T 3", hashlib.sha256(bytes.fromhex("15fbe96b")).hexdigest()),
        ("--T 60", "660467af82e7834f2d1195dbc5dd62f87ddd1eccf4cda6531d4e387aef378653"),
        (
            "--T 37 --prior-c 2 3 --prior-d 1 4",
            "491e52c4d7c29dab2bc5edd12ecc20200d27752ba93e34c164f23ca7ce629578",
        ),
    ],
)
def test_binarybandits_policy_vector(flags, digest):
    run("solve --out design.h5", flags)
    assert run("export design.h5 --as binarybandit --out policy.bin") == ""
    assert hashlib.sha256(Path("policy.bin").read_bytes()).hexdigest() == digest


def test_the_vector_in_small_parts_agrees_with_lookups(monkeypatch):
    monkeypatch.setattr(exporting, "STATES_AT_ONCE", 100)
    bb.solve(42, prior_c=(2, 1), min_per_arm=9, out="design.h5")
    states = np.concatenate([layer_states(t) for t in range(42)])
    states = states[np.lexsort([*states.T[:3], -states.sum(axis=1)])]
    with bb.open_design("design.h5") as design:
        vector = np.frombuffer(b"".join(bb.export_policy(design)), np.uint8)
        actions = (vector[:, None] >> [6, 4, 2, 0] & 3).ravel()
        assert actions.tolist() == [0] * (-len(states) % 4) + design.lookup_many(states).tolist()


def test_csv_lists_the_chosen_layers():
    run("solve --T 120 --out design.h5")
    states = "".join(
        f"{a} {b} {c} {d}\n" for t in (100, 101) for a, b, c, d in layer_states(t).tolist()
    )
    assert run("export design.h5 --as csv --layers 100 101") == run(
        "lookup design.h5 --format csv", stdin=states
    )


def switches_by_lookup(design, layers):
    lines = ["t,nC,nD,sD,sC,arm"]
    for t in layers:
        for nD in range(t + 1):
            sD, sC = np.indices((nD + 1, t - nD + 1))
            actions = design.lookup_many(np.stack([sC, t - nD - sC, sD, nD - sD], axis=-1))
            for row, cell in np.argwhere(np.diff(actions, prepend=bb.Action.D)):
                lines.append(f"{t},{t - nD},{nD},{row},{cell},{bb.Action(actions[row, cell]).arm}")
    return lines


@pytest.mark.parametrize(
    "problem",
    [
        {},
        {"prior_c": (2, 1), "min_per_arm": 9},
        {"randomize": 0.5, "prior_c": (1e12, 1e12), "prior_d": (1e12, 1e12)},
        {"finale": lambda sC, fC, sD, fD: 3 * np.sin(1.3 * sC + 0.7 * fC**2 + 2.1 * sD)},
    ],
    ids="-".join,
)
def test_the_boundary_is_where_lookups_switch(problem, monkeypatch):
    monkeypatch.setattr("binarybandit_cli.store.export_boundary.ROWS_AT_ONCE", 100)
    bb.solve(37, **problem, out="design.h5")
    with bb.open_design("design.h5") as design:
        lines = b"".join(bb.export_boundary(design)).decode().splitlines()
        assert lines == switches_by_lookup(design, range(37))


def test_the_boundary_of_the_chosen_layers():
    bb.solve(150, prior_d=(2, 3), out="design.h5")
    lines = run("export design.h5 --as boundary --layers 133 134").splitlines()
    with bb.open_design("design.h5") as design:
        assert lines == switches_by_lookup(design, [133, 134])
    bb.solve(8, cohort=2, out="plans.h5")
    assert "--as csv lists the plans" in error("export plans.h5 --as boundary")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--as csv --layers 0 60", "from 0 to 59"),
        ("--as csv --layers 5 2", "Swap"),
        ("--as boundary --layers 0 60", "from 0 to 59"),
        ("--as binarybandit --layers 0 2 --out x", "every layer"),
        ("--as csv --out design.h5 --force", "the design itself"),
    ],
)
def test_bad_input(design60, arguments, cause):
    shutil.copy(design60, "design.h5")
    assert cause in error("export design.h5", arguments)
    assert Path("design.h5").read_bytes() == design60.read_bytes()
