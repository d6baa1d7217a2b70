from pathlib import Path

import pytest
from helpers import ROOT, error, process, record, records, run


def test_fields_and_table():
    arguments = "simulate --T 30 --means 0.9,0.4,0.4 --design alternate --design etc:m=2 --seed 5"
    first, second = records(arguments, "--bounds")
    assert (first["regret_mean"], first["pulls"], first["regret_bound"]) == (10, [10] * 3, None)
    assert first["prob_best_arm"] == pytest.approx(1 / 3)
    assert (second["runs"], second["seed"], second["horizon"]) == (1000, 5, 30)
    assert "regret_bound" not in records(arguments)[0]
    table = run(arguments, "--bounds --plot p.svg")
    assert "seed 5" in table
    assert max(map(len, table.splitlines())) <= 80
    assert "Round" in Path("p.svg").read_text()


def test_a_stored_design(design60):
    row = record("simulate", design60, "--means 0.3,0.5 --runs 8000 --seed 1")
    assert row["regret_mean"] == pytest.approx(30 - 27.667781619675154, abs=4 * row["regret_se"])
    assert record("simulate", design60, "--means 0.3,0.5 --delay 20 --seed 1")["regret_mean"] > 3


def test_stored_designs_lend_their_priors_only_if_they_agree(design60):
    run("solve --T 60 --prior-c 2 3 --out other.h5")
    both = "simulate --means 0.3,0.5 --runs 9 other.h5", design60
    assert len(records(*both)) == 2
    assert "different priors" in error(*both, "--design thompson")
    assert "other priors" in error("simulate other.h5 --means 0.3,0.5 --prior-arm 1 1")


def test_what_a_rule_prints_stays_out_of_a_trace():
    Path("rule.py").write_text("def f(sC, *rest):\n    print('here')\n    return 0 * sC")
    code, out, err = process("simulate --T 3 --means 0,1 --design rule.py:f --trace --format csv")
    assert (code, len(out.splitlines()), "here" in err) == (0, 4, True)


def test_trace():
    rounds = records("simulate --T 5 --means 0,1 --design etc:m=1 --trace")
    assert [(x["round"], x["arm"], x["outcome"], x["regret"]) for x in rounds] == [
        (1, 1, 0, 1),
        *((t, 2, 1, 1) for t in range(2, 6)),
    ]
    assert len(run("simulate --T 5 --means 0,1 --design ucb --trace").splitlines()) == 6


@pytest.mark.parametrize("name", ["etc-and-its-bound", "ucb-against-etc"])
def test_the_classic_figures(name):
    rows = records("simulate --runs 20 --plot p.svg --config", ROOT / "configs" / f"{name}.toml")
    assert len({tuple(row["means"]) for row in rows}) > 20
    assert "Gap between" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--design ucb --means 0.5,1.2", "from 0 to 1"),
        ("--design ucb --means 0.5,nan", "from 0 to 1"),
        ("--design ucb --means 0.5", "from 2 to 1,000"),
        ("--design ucb --means 0.5;0.2", "commas"),
        ("--design play-the-winner --means 0,0,1", "2 arms, not 3"),
        ("--design ucb:clip=0.4 --means 0,0,1", "add up to 1.2"),
        ("--design etc:m=2,clip=0.1 --means 0,0,1", "Leave out clip"),
        ("--design etc:m=2,control=0.3 --means 0,1", "Leave out clip and control"),
        ("--design thompson --means 0,0,1 --look 5", "two arms"),
        ("--design thompson --means 0,0,1 --one-sided", "2 arms, not 3"),
        ("--design optimal --means 0,0,0,1", "2 or 3 arms"),
        ("--design optimal:after=5 --means 0,0,1", "two arms only"),
        ("--design ucb --design optimal --means 0,1 --T 30000 --runs 10000000", "20,000"),
        ("--design whittle --means 0,1 --T 301", "T = 300"),
        ("--design ucb --means 0,1 --T 100000001", "100,000,000"),
        ("--design ucb --means 0,1 --delay -1", "delay"),
        ("--design ucb --means 0,1 --runs 0", "runs"),
        ("--design ucb --design equal --means 0,1 --trace", "one design"),
        ("--means 0,1", "--design"),
    ],
)
def test_bad_input(arguments, cause):
    assert cause in error("simulate", "--T 9" * ("--T" not in arguments), arguments)


def test_index():
    assert record("index 2 1 --discount 0.9")["index"] == pytest.approx(0.8001, abs=5e-5)
    table = records("index --remaining 80 --table 1")
    assert [(x["s"], x["f"], round(x["index"], 4)) for x in table] == [
        (0, 0, 0.8558),
        (0, 1, 0.6803),
        (1, 0, 0.9002),
    ]
    assert "either --discount" in error("index 1 1")
    assert "0.999" in error("index 1 1 --discount 1")
    assert "Beta" in error("index 0 1 --remaining 5")
