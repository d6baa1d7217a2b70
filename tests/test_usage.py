"""The slips that people make on a command line."""

import shutil

import pytest
from helpers import DATA, error, leftovers, record, run

from binarybandit_cli.cli import COMMANDS


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("analyse", "Did you mean 'analyze'?"),
        ("solve --T 9 --out --force", "--out needs a value"),
        ("solve --T 9 --out summary.csv", "HDF5"),
        ("solve --T 9 --randomize 90", "For 90%, write 0.9."),
        ("allocate d.h5 log.csv --key-file k --subject --format=json", "--subject needs a value"),
        ("allocate log.csv d.h5 --key-file k --subject 1", "Name the design first"),
        ("analyze equal log.csv --T 9", "--design equal"),
        ("analyze d.h5 1 2 3 4", "--state"),
        ("analyze d.h5", "The log on stdin"),
        ("analyze d.h5 log.csv --arm-column group", "log.csv: Line 1"),
        ("lookup 1 2 3 4 d.h5", "design file first"),
        ("evaluate d.h5 --theta 0.3,0.5 --tests", "--theta C D, with blanks"),
        ("evaluate --design ucb --T 20 40", "repeat the flag"),
        ("evaluate d.h5 --trace", "It is for simulate"),
        ("evaluate --T 9 --design thomson", "Did you mean thompson?"),
        ("evaluate --T 9 --design optimal:min-per-arm=5", "optimal:min-per-arm=5: 9 subjects"),
        ("solve -T 3 --horizon 4", "--horizon is given 2 times"),
        ("solve --T=3 -T4", "--horizon is given 2 times"),
        ("solve --T 3 --out d.h5 --no-force --force", "--force/--no-force is given 2 times"),
        ("solve --config a.toml --config b.toml", "--config is given 2 times"),
        ("evaluate d.h5 --prior-c 1 1 --prior-c 2 3", "--prior-c is given 2 times"),
        ("lookup d.h5 0 0 0 0 --format csv --format json", "--format is given 2 times"),
        ("allocate d.h5 log.csv --key-file k --subject 1 --subject 2", "--subject is given 2"),
        ("simulate d.h5 --means 0.3 0.5", "--means 0.3,0.5"),
    ],
)
def test_a_slip_is_explained(design60, arguments, cause):
    shutil.copy(design60, "d.h5")
    shutil.copy(DATA / "trial.csv", "log.csv")
    assert cause in error(arguments)
    assert leftovers() == ["d.h5", "log.csv"]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_refuses_a_repeat(name):
    flag = {"export": "--as csv ", "report": "--seed 1 "}.get(name, "--format csv ")
    assert "only once" in error(name, flag * 2)


def test_other_spellings(design60):
    assert record("solve -T 3")["horizon"] == 3
    assert run("lookup", design60, "0,1,0,0") == run("lookup", design60, "'0 1 0 0'") == "D\n"


def test_a_table_breaks_no_word():
    names = "knowledge-gradient", "greatest-difference", "follow-the-leader", "ucb:alpha=0.18"
    designs = [f"--design {name}" for name in names]
    for arguments in "evaluate --theta 0.3 0.5", "simulate --bounds --means " + ",".join("1" * 12):
        table = run(arguments, "--T 90", *designs)
        assert all(name in table for name in names[:3])
        assert max(map(len, table.splitlines())) <= 80


def test_help_lists_every_command_under_its_job():
    sections = [part.split() for part in run("--help").split("\n\n")[4:]]
    assert sections[0][:4] == ["Design", "a", "trial:", "size"]
    assert all(any(name in words for words in sections) for name in COMMANDS)
