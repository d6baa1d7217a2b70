"""Logs as people export them, and the ways in which one could be misread."""

import shutil
from pathlib import Path

import pytest
from helpers import DATA, error, record, run

import binarybandit_cli as bb

KEY = b"not a real secret, but long enough"
HEADER = "subject,arm,outcome\n"
FIELDS = "sC", "fC", "sD", "fD", "pending", "missing"
LONG = "--subject-column record_id --arm-column rand --arm-labels 0 1 --outcome-column cured"


@pytest.fixture(autouse=True)
def files(in_scratch_folder, design60):
    shutil.copytree(DATA / "logs", ".", dirs_exist_ok=True)
    shutil.copy(design60, "design.h5")
    Path("trial.key").write_bytes(KEY)


def allocate(text, subject="new", **form):
    Path("log.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return bb.allocate("design.h5", "log.csv", subject, KEY, form=bb.LogFormat(**form))


@pytest.mark.parametrize(
    ("arguments", "counts"),
    [
        ("saved-by-r.csv", [1, 0, 1, 1, 1, 0]),
        ("missing-code.csv --missing UNK", [1, 1, 2, 1, 0, 1]),
        ("missing-code.csv --failure 0 --failure unk", [1, 2, 2, 1, 0, 0]),
        ("no-id.csv", [1, 2, 2, 1, 0, 0]),
        ("ordinal.csv --success 3 --success 4 --failure 1 --failure 2", [0, 2, 2, 0, 0, 0]),
        (
            "event-day.csv --outcome-column first_event_day --success '' --failure '*'",
            [1, 1, 2, 0, 0, 0],
        ),
        (f"long-format.csv {LONG} --success 1 --failure 0", [1, 0, 0, 1, 0, 0]),
        (f"long-format.csv {LONG} --success '' --failure 1 --missing '*'", [0, 1, 0, 0, 0, 1]),
        ("waiting.csv", [1, 0, 0, 0, 0, 0]),
    ],
)
def test_exports(arguments, counts):
    fields = record("analyze --design equal --T 6", arguments)
    assert [fields[name] for name in FIELDS] == counts


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("header-last.csv --subject 02", "Line 1: a subject stands above the header"),
        ("deaths.csv --outcome-column death --subject 9", "--success"),
        ("deaths.csv --outcome-column death --failure 1 --subject 9", "--success"),
        ("windows-1252.csv --subject Sté-01", "not UTF-8"),
        ("ids.csv --subject 0042", "ambiguous"),
        ("ids.csv --subject k7qA", "ambiguous"),
        ("no-id.csv --subject 9", "no column called subject"),
    ],
)
def test_what_could_give_the_wrong_arm_is_refused(arguments, cause):
    assert cause in error("allocate design.h5 --key-file trial.key", arguments)


def test_labels_and_codes_are_shown():
    log = "design.h5 drug-first.csv --arm-labels Drug Control"
    assert run("allocate", log, "--subject 9 --key-file trial.key") == "Drug\n"
    assert "P(Control is better)" in run("analyze", log)
    table = run("analyze design.h5 deaths.csv --outcome-column death --success 0 --failure 1")
    assert "Column death: success is 0; failure is 1" in table


@pytest.mark.parametrize(
    ("recorded", "asked"),
    [
        ("P-7", "P-007"),
        ("'-5", "-5"),
        ("42.0", "42"),
        ("a\u200bb", "ab"),
        ("４２", "42"),
        ("1e+05", "100000"),
        ('"1,001"', "1001"),
        ("A–01", "A-01"),
        ('="0042"', "0042"),
        ("\x1a02", "02"),
    ],
)
@pytest.mark.parametrize("rest", [",C,1", ""])
def test_ids_that_may_be_one_subjects(recorded, asked, rest):
    with pytest.raises(bb.InputError, match="ambiguous"):
        allocate(f"{HEADER}{recorded}{rest}\n", asked)
    with pytest.raises(bb.InputError, match="Line 3: .* ambiguous"):
        allocate(f"{HEADER}{recorded}{rest}\n{asked},D,0\n")


def test_ids_that_are_not_alike():
    log = HEADER + "".join(f"{x},C,1\n" for x in ("1", "10", "100", "101", "11", "0", "e\u0301"))
    assert (allocate(log).sC, allocate(log, "é").recorded) == (7, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"Trial 7\n1,C,\n{HEADER}", "Line 2: a subject stands above"),
        (f"1;C;0\n{HEADER}", "above the header"),
        (f"1,E,0\n{HEADER}", "above the header"),
        (f"{HEADER}1,C,\n1,D,\n", "with another arm"),
        (f"{HEADER}1,C,1\n1,,0\n", "with another outcome"),
        (f"{HEADER}NA,C,1\nNA,C,1\n", "id is missing"),
        (f"{HEADER}1.23457E+11,C,1\n", "rewritten by a spreadsheet"),
        (f"{HEADER}1,C,guéri\n".encode("cp1252"), "not UTF-8"),
        (f"{HEADER}1-Jan,C,1\n", "rewritten by a spreadsheet"),
        (f"{HEADER}1,C,TRUE\n", "'TRUE' is not a known code"),
        (f"{HEADER}1,C,#N/A\n", "'#N/A' is not a known code"),
        ("subject,arm,outcome,note01,C,1\n", "run into the header"),
        ('subject,arm,outcome,note\n1,C,1,"a\n2,D,0,b"\n', "runs on"),
        (f"{HEADER}St\ufffd,C,1\n", "not UTF-8"),
    ],
)
def test_logs_that_cannot_be_trusted(text, cause):
    with pytest.raises(bb.InputError, match=cause):
        allocate(text, success=1, failure="*")


def test_harmless_oddities():
    text = "Vitamin D trial\nsubject,arm,outcome,site\n1,C,1,Orléans\n"
    text += '1,C,1,"a\nb,x,y,e,f"\n2,NA,NA\n3,D,N/A\n'
    x = allocate(text.encode("cp1252"))
    assert [getattr(x, name) for name in FIELDS] == [1, 0, 0, 0, 1, 0]


def test_rows_count_from_the_one_that_gives_the_arm():
    Path("log.csv").write_text(f"{HEADER}b,,\na,C,\nb,C,0\na,,1\n")
    assert bb.analyze("myopic", "log.csv", horizon=2).withheld is None


def test_a_column_of_ids_is_not_overlooked():
    log = "analyze --design equal --T 2 -"
    text = "Patient ID,arm,outcome\n1,C,1\n1,C,1\n"
    assert "--subject-column 'patient id'" in error(log, stdin=text)
    assert record(log, "--subject-column ''", stdin=text)["sC"] == 2
    assert "no column called subject" in error("analyze design.h5 no-id.csv --key-file trial.key")


@pytest.mark.parametrize("cell", ["1.000", '"1,000"'])
def test_the_wildcard_takes_no_number_that_may_be_a_declared_code(cell):
    with pytest.raises(bb.InputError, match="not a known code"):
        allocate(f"{HEADER}a,C,{cell}\n", success="1", failure="*")
    assert allocate(f"{HEADER}a,C,{cell}\n", success="", failure="*").fC == 1


def test_a_key_is_a_path_or_any_kind_of_bytes():
    expected = allocate(HEADER)
    for key in bytearray(KEY), memoryview(KEY), Path("trial.key"):
        assert bb.allocate("design.h5", "log.csv", "new", key) == expected
    with pytest.raises(bb.InputError, match="not int"):
        bb.allocate("design.h5", "log.csv", "new", 12345)
