"""The journal and the date columns: what each allocation knew, and what an audit makes of it."""

import csv
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import command, error, process, record, run

import binarybandit_cli as bb
from binarybandit_cli.schedule import Schedule
from binarybandit_cli.trial.history import History, Timing
from binarybandit_cli.trial.log import read_log

KEY = b"not a real secret, but long enough"
LOST = bb.LogFormat(missing="lost")
DATED = bb.LogFormat(missing="lost", enrolled_column="enrolled", known_column="known")
ALLOCATE = "allocate design.h5 log.csv --key-file trial.key --journal trial.db"
ANALYZE = "analyze design.h5 log.csv --journal trial.db"
JOURNAL = Path("trial.db")


@pytest.fixture(scope="module")
def designs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("designs")
    bb.solve(16, randomize=0.8, out=folder / "design.h5")
    bb.solve(16, randomize=0.8, cohort=2, delay=2, out=folder / "cohorts.h5")
    return folder


@pytest.fixture(autouse=True)
def files(in_scratch_folder, designs):
    shutil.copytree(designs, ".", dirs_exist_ok=True)
    Path("trial.key").write_bytes(KEY)
    write_log([])


def write_log(rows, header="subject,arm,outcome"):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    Path("log.csv").write_text("\n".join(lines) + "\n")
    return "log.csv"


def sql(query):
    with closing(sqlite3.connect(JOURNAL)) as db, db:
        return db.execute(query).fetchall()


def allocate(rows, subject, design="design.h5", **settings):
    settings = {"journal": JOURNAL, "form": LOST} | settings
    return bb.allocate(design, write_log(rows), subject, KEY, **settings)


def analyze(rows, design="design.h5", **settings):
    return bb.analyze(design, write_log(rows), **{"journal": JOURNAL, "form": LOST} | settings)


def drive(subjects, told=lambda at, now, y: y, **settings):
    """`told` gives a subject's cell in the log once so many are allocated. D usually works."""
    made = []
    for now in range(subjects + 1):
        rows = [
            (x.subject, x.arm, told(at, now, int((x.arm == "D") != (at % 5 == 3))))
            for at, x in enumerate(made)
        ]
        if now < subjects:
            made.append(allocate(rows, f"P{now}", **settings))
    write_log(rows)
    return rows


def seen(x):
    return x.sC + x.sD, x.fC + x.fD, x.pending, x.missing


def test_eight_sites_at_once_make_one_history():
    names = [f"P{at}" for at in (0, 1, 2, 3, 4, 5, 0, 1)]
    runs = [
        subprocess.Popen(command(ALLOCATE, "--format json --subject", x), stdout=subprocess.PIPE)
        for x in names
    ]
    made = [json.loads(x.communicate()[0]) for x in runs]
    rows = sql("SELECT subject, arm, number FROM allocations")
    assert {(x["subject"], x["arm"]) for x in made} == {row[:2] for row in rows}
    assert sorted((x["subject"], x["arm"], x["pending"] + 1) for x in made if x["draw"]) == sorted(
        rows
    )
    fields = record(ANALYZE)
    assert (fields["checked"], fields["pending"], fields["deviation_line"]) == (6, 6, None)


KILLED = """
import os, sqlite3, sys
from binarybandit_cli.cli.main import main

class Doomed(sqlite3.Connection):
    def execute(self, statement, *values):
        super().execute("PRAGMA cache_size = 1")
        rows = super().execute(statement, *values)
        if statement.startswith(moment):
            os.kill(os.getpid(), 9)
        return rows

moment, connect = sys.argv.pop(1), sqlite3.connect
sqlite3.connect = lambda *args, **more: connect(*args, **more, factory=Doomed)
main()
"""


@pytest.mark.parametrize("before", [0, 3])
@pytest.mark.parametrize("moment", ["BEGIN", "INSERT INTO allocations", "UPDATE", "COMMIT"])
def test_a_killed_run_prints_nothing_and_a_retry_gives_one_row(moment, before):
    rows = drive(before)
    expected = allocate(rows, "new", journal=None)
    words = sys.executable, "-c", KILLED, moment, *command(ALLOCATE, "--subject new")[1:]
    killed = subprocess.run(words, capture_output=True)
    assert (killed.returncode, killed.stdout) == (-9, b"")
    retry = allocate(rows, "new")
    assert (retry.arm, retry.recorded) == (expected.arm, moment == "COMMIT")
    assert sql("SELECT subject, draw FROM allocations")[before:] == [("new", expected.draw)]


def test_a_journal_needs_no_numba_holds_no_key_and_grows_by_changes_only():
    drive(10)
    code, out, err = process(ALLOCATE, "--subject new", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (code, "numba" in err, KEY in JOURNAL.read_bytes()) == (0, False, False)
    assert sql("SELECT allocated, number FROM outcomes") == [(n, n) for n in range(1, 11)]
    before = JOURNAL.read_bytes()
    assert (run(ALLOCATE, "--subject new"), JOURNAL.read_bytes()) == (out, before)


def foreign():
    JOURNAL.unlink()
    sql("CREATE TABLE patients (name)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: JOURNAL.write_bytes(JOURNAL.read_bytes()[:-5000]), "is damaged"),
        (lambda: JOURNAL.write_bytes(JOURNAL.read_bytes().replace(b"P1", b"P7")), "is damaged"),
        (lambda: JOURNAL.write_bytes(JOURNAL.read_bytes().replace(b"TABLE", b"\xff" * 5)), "damag"),
        (lambda: sql("DELETE FROM allocations WHERE number = 3"), "checksum"),
        (lambda: sql("DROP TABLE outcomes"), "is damaged"),
        (lambda: sql("PRAGMA user_version = 3"), "newer bb"),
        (lambda: JOURNAL.write_text("\n"), "not a journal"),
        (lambda: shutil.copy("log.csv", JOURNAL), "not a journal"),
        (foreign, "not a journal"),
    ],
)
def test_a_spoilt_journal_is_refused_and_left(spoil, cause):
    rows = drive(3)
    spoil()
    before = JOURNAL.read_bytes()
    code, out, err = process(ALLOCATE, "--subject new")
    assert (bool(code), out, cause in err, "Traceback" in err) == (True, "", True, False)
    with pytest.raises(bb.BanditError, match=cause):
        analyze(rows)
    assert JOURNAL.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"design": "cohorts.h5"}, "design fingerprint"),
        ({"delay": 1}, "--delay 0, and this run has --cohort 1 --delay 1"),
        ({"one_sided": True}, "this run has --one-sided"),
        ({"key": KEY * 2}, "another key"),
        ({"form": bb.LogFormat(success="0", failure="1")}, "coding"),
    ],
)
def test_another_trials_journal_is_refused_and_left(change, cause):
    drive(3)
    before = JOURNAL.read_bytes()
    settings = {"design": "design.h5", "log": "log.csv", "key": KEY, "journal": JOURNAL} | change
    with pytest.raises(bb.InputError, match=cause):
        bb.allocate(subject="new", **settings)
    with pytest.raises(bb.InputError, match=cause):
        bb.analyze(**settings)
    assert JOURNAL.read_bytes() == before


def test_a_log_that_contradicts_the_journal():
    first, *rest = rows = drive(3)
    for log, cause in [
        ([("P0", "CD".replace(first[1], ""), 1), *rest], "line 2 has the other arm"),
        ([*rows, ("P9", "C", 1)], "'P9', on line 5, was not allocated"),
    ]:
        write_log(log)
        assert cause in error(ALLOCATE, "--subject new")
        with pytest.raises(bb.InputError, match=cause):
            analyze(log)
    with pytest.raises(bb.InputError, match="'P1', in the journal"):
        allocate([], "p01")
    with pytest.raises(bb.InputError, match="no such file"):
        analyze(rows, journal="other.db")
    assert len(sql("SELECT * FROM allocations")) == 3


def late(at, now, y):
    return y if now > at + (at < 5) * 6 or now == 16 else ""


WAYS = {
    "on time": (lambda at, now, y: y, None),
    "late": (late, "came late or changed later"),
    "withdrawn": (lambda at, now, y: y if at != 1 else "lost" * (now > 6), "1 of 16 are missing"),
    "corrected": (lambda at, now, y: y ^ (at == 1 and now < 9), "1 came late or changed"),
    "corrected last": (lambda at, now, y: y ^ (at == 1 and now < 16), "1 came late or changed"),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"design": "cohorts.h5"},
        {"design": "play-the-winner", "horizon": 16, "delay": 1},
        {"design": "etc:m=2", "horizon": 16, "cohort": 3},
    ],
    ids=str,
)
def test_a_correct_trial_is_confirmed(way, settings):
    told, reason = WAYS[way]
    rows = drive(16, told, **settings)
    assert rows == drive(16, told, journal=None, **settings)
    for log, key in (rows, KEY), (rows[::-1], None):
        x = analyze(log, key=key, **settings)
        assert (x.checked, x.deviation_line, x.p_exact is None) == (16, None, bool(reason))
        assert not reason or reason in x.withheld
    if not reason:
        assert x.p_exact == analyze(rows, key=KEY, journal=None, **settings).p_exact


def test_a_plain_log_with_a_withdrawal_is_checked_to_its_end():
    x = analyze(drive(16, WAYS["withdrawn"][0], journal=None), key=KEY, journal=None)
    assert (x.checked, x.deviation_line) == (16, None)


def test_a_stale_log_does_not_set_the_trial_back():
    a, b = [(x, allocate([], x).arm) for x in "ab"]
    c = allocate([(*b, 1), (*a, 1)], "c")
    assert seen(c) == (2, 0, 0, 0)
    assert seen(allocate([(*a, "")], "d")) == (2, 0, 1, 0)
    e = allocate([(*a, 0)], "e")
    assert seen(e) == (1, 1, 2, 0)
    assert seen(allocate([(*a, 1), ("c", c.arm, "lost")], "f")) == (1, 1, 2, 1)
    assert seen(allocate([(*a, 1), ("e", e.arm, "")], "g")) == (2, 0, 3, 1)
    history = sql("SELECT allocated, outcome FROM outcomes WHERE number = 1")
    assert history == [(2, "success"), (4, "failure"), (6, "success")]


def test_a_stop_holds_for_a_site_with_a_stale_log():
    settings = {"design": "alternate", "horizon": 12, "look": 4, "efficacy": [1.9, 1.9]}
    rows = drive(4, lambda at, now, y: at % 2, **settings)
    for log in rows, []:
        with pytest.raises(bb.InputError, match="stopped for D"):
            allocate(log, "new", **settings)
    assert analyze(rows, **settings).decision == "D"


def test_a_slip_that_stops_the_trial_can_be_undone():
    settings = {"design": "alternate", "horizon": 12, "look": 4, "efficacy": [1.9, 1.9]}
    rows = drive(4, lambda at, now, y: int(at % 2 or at == 0), **settings)
    with pytest.raises(bb.InputError, match="stopped for D"):
        allocate([(*rows[0][:2], 0), *rows[1:]], "new", **settings)
    for call in partial(allocate, rows, "new"), partial(analyze, rows):
        with pytest.raises(bb.InputError, match="add --correct P0"):
            call(**settings)
    assert analyze(rows, correct="P0", **settings).decision == "continue"
    assert allocate(rows, "new", correct="P0", **settings).arm == "C"
    assert analyze(rows, **settings).decision == "continue"


def test_a_stop_that_was_held_up_by_a_late_outcome_has_its_p_value():
    settings = {"design": "alternate", "horizon": 12, "look": 4, "efficacy": [1.9, 1.9]}
    settings |= {"one_sided": True, "futility": 0}
    rows = drive(5, lambda at, now, y: "" if at == 3 and now < 5 else 1 - at % 2, **settings)
    x = analyze(rows, **settings)
    assert (x.decision, x.p_unconditional, x.caveat) == ("futile", pytest.approx(1), None)
    x = analyze([(name, arm, 1 - y) for name, arm, y in rows], **settings)
    assert (x.decision, x.caveat[:18]) == ("D", "It enrolled 1 more")


def test_a_journal_begun_midway_needs_the_key_for_the_subjects_before_it():
    whole = drive(16, journal=None)
    with pytest.raises(bb.InputError, match="is new, but the log already has 6 subjects"):
        allocate(whole[:6], "P6")
    arms = [allocate(whole[:at], f"P{at}", begin_journal=at == 6).arm for at in range(6, 16)]
    assert arms == [x[1] for x in whole[6:]]
    assert "The first 6 subjects" in analyze(whole).withheld
    assert analyze(whole[::-1], key=KEY).p_exact == analyze(whole, key=KEY, journal=None).p_exact


def test_the_journal_as_csv():
    first = allocate([], "=1+1")
    second = allocate([("=1+1", first.arm, 1)], "007")
    run(ANALYZE, "--journal-csv out.csv")
    run("analyze --journal trial.db --journal-csv alone.csv")
    text = Path("out.csv").read_text()
    assert text == Path("alone.csv").read_text()
    assert [row[:2] + row[3:] for row in csv.reader(text.splitlines())] == [
        ["event", "number", "subject", "arm", "prob_c", "draw", "outcome"],
        ["allocation", "1", "'=1+1", first.arm, str(first.prob_c), str(first.draw), ""],
        ["outcome", "1", "'=1+1", first.arm, "", "", "success"],
        ["allocation", "2", "007", second.arm, str(second.prob_c), str(second.draw), ""],
    ]
    assert "already exists" in error(ANALYZE, "--journal-csv log.csv")


@pytest.mark.parametrize("schedule", [Schedule(), Schedule(3, 0), Schedule(2, 3)], ids=str)
def test_the_history_against_a_replay(schedule):
    random = np.random.default_rng(1)
    for _ in range(30):
        arms, final = random.integers(2, size=12), random.integers(2, size=12)
        log = read_log(write_log((at, "CD"[arms[at]], 1 - final[at]) for at in range(12)), LOST)
        news = [(at + 1, at, final[at]) for at in range(12) if random.random() < 0.95]
        for at in random.integers(12, size=random.integers(4)):
            news.append((random.integers(at + 1, 13), at, random.choice([0, 1, 3])))
        news.sort(key=lambda x: x[0])
        history, faults = History(log, schedule, Timing(np.array(news))), set()
        for now, tally in enumerate(history.tallies(12, range(13)).tolist()):
            due = range(schedule.seen_by(now))
            known = {at: y for before, at, y in news if before <= now and at in due}
            cells = [4 if y == 3 else 2 * arms[at] + y for at, y in known.items()]
            assert tally == [cells.count(cell) for cell in range(5)]
            assert history.off_schedule(now) == len(faults)
            faults |= {at for at in due if known.get(at) != final[at]}


def dated(rows):
    return write_log(rows, "subject,arm,outcome,enrolled,known")


@pytest.mark.parametrize("clock", ["", "T09:30", " 09:30:00+01:00"])
def test_dates_show_that_a_late_outcome_was_no_breach(clock):
    def day(number):
        return f"{date(2027, 1, 25) + timedelta(number)}{clock}"

    rows = drive(16, late, journal=None)
    assert analyze(rows, key=KEY, journal=None).deviation_line
    rows = [(*row, day(at), day(at + (at < 5) * 6)) for at, row in enumerate(rows)]
    dated(rows[::-1])
    flags = "--enrolled-column enrolled --known-column known --key-file trial.key"
    fields = record("analyze design.h5 log.csv", flags)
    assert (fields["checked"], fields["deviation_line"], fields["p_exact"]) == (16, None, None)
    assert "5 came late" in fields["withheld"]
    rows[7] = "P7", "CD".replace(rows[7][1], ""), *rows[7][2:]
    assert bb.analyze("design.h5", dated(rows), key=KEY, form=DATED).deviation_line == 9


@pytest.mark.parametrize(
    ("known", "enrolled", "sees"),
    [
        ("2027-01-02", "2027-01-02", False),
        ("2027-01-02", "2027-01-02T23:00", False),
        ("2027-01-01", "2027-01-02T00:00", True),
        ("2027-01-02T10:00Z", "2027-01-02T11:00+01:00", False),
        ("2027-01-02T10:00Z", "2027-01-02T09:01-01:00", True),
    ],
)
def test_an_outcome_is_seen_by_those_enrolled_strictly_later(known, enrolled, sees):
    start = enrolled.replace("01-02", "01-01")
    rows = [("a", "C", "", start, ""), ("b", "D", "", enrolled, ""), ("a", "", 1, "", known)]
    x = bb.analyze("myopic", dated(rows), horizon=2, form=DATED)
    assert x.deviation_line == (3 if sees else None)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,D,1,,2027-01-05", "no date in enrolled"),
        ("b,D,1,2027-01-05,NA", "no date in known"),
        ("b,D,1,2027-01-05,2027-01-04", "before the subject was enrolled"),
        ("b,D,1,2027-01-05,2027-01-06T10:00Z", "time zone"),
        ("b,D,1,2027-01-05T10:00,2027-01-06", "only one has a time"),
        ("b,D,1,05/01/2027,2027-01-06", "'05/01/2027' is not in ISO 8601"),
        ("b,D,1,2027-02-30,2027-03-06", "not in ISO 8601"),
        ("b,D,1,2027-01-05+01:00,2027-03-06", "not in ISO 8601"),
        ("a,C,1,2027-01-01,2027-01-03", "another date for its outcome"),
    ],
)
def test_bad_dates(row, cause):
    log = dated([["a,C,1,2027-01-01,2027-01-02"], [row]])
    with pytest.raises(bb.InputError, match=f"Line 3: .*{cause}"):
        bb.analyze("design.h5", log, form=DATED)
