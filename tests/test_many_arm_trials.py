"""Trials with more than two arms: allocation, the audit, and the test against enumeration."""

import csv
import hmac
import io
import shutil
import sqlite3
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from cohort_twins import z_of
from helpers import DATA, error, process, record, records, run
from scipy.integrate import quad
from scipy.stats import beta
from test_rerandomized import MISSING, RUNS, allocations, events_of, near, untidy

import binarybandit_cli as bb
from binarybandit_cli.designs.resolve import state_designs
from binarybandit_cli.inference import rerandomize
from binarybandit_cli.inference.rerandomize import Record, rerandomized_p
from binarybandit_cli.inference.shuffles import shuffle_of
from binarybandit_cli.runtime.progress import unwatched
from binarybandit_cli.runtime.workers import Workers

KEY = b"a key for tests with many arms"
THREE, LOG = DATA / "version-1-three-arms.h5", DATA / "logs" / "three-arms.csv"


def write_log(rows, header="subject,arm,outcome"):
    Path("log.csv").write_text("\n".join([header, *(",".join(map(str, x)) for x in rows)]) + "\n")
    return "log.csv"


def conducted(design, subjects, outcome, late=0, **settings):
    """The log's rows, and the allocations. Each outcome is entered so many subjects late."""
    rows, made = [], []
    for at in range(subjects):
        log = write_log((x, y, z if n < at - late else "") for n, (x, y, z) in enumerate(rows))
        made.append(x := bb.allocate(design, log, f"P{at}", KEY, **settings))
        rows.append((x.subject, x.label, outcome(at, x.label)))
    write_log(rows)
    return rows, made


def only_e_works(at, label):
    return int(label == "E")


@cache
def prob_best(*posteriors):
    def density(x, arm):
        below = [beta.cdf(x, *y) for at, y in enumerate(posteriors) if at != arm]
        return beta.pdf(x, *posteriors[arm]) * np.prod(below, axis=0)

    x, weights = np.polynomial.legendre.leggauss(40)  # exact for these polynomials
    return [weights @ density((x + 1) / 2, arm) / 2 for arm in range(len(posteriors))]


@pytest.mark.parametrize(
    "words",
    [
        (THREE, LOG),
        ("--T 4 --design equal --arms 3", LOG),
        ("--T 4 --design equal --arm-labels C D E", LOG),
        ("--T 4 --design equal --arm-labels=C,D,E", LOG),
    ],
    ids=["stored", "arms", "blanks", "commas"],
)
def test_a_third_arm_is_counted(words):
    rows = records("analyze --runs 10", *words)
    counts = [(x["arm"], x["label"], x["successes"], x["subjects"]) for x in rows]
    assert counts == [(1, "C", 1, 1), (2, "D", 1, 2), (3, "E", 1, 1)]


@pytest.mark.parametrize(
    ("words", "label"),
    [
        ("--arm-labels 'a, 1 mg' 'a, 2 mg' log.csv --arms 2", "a, 2 mg"),
        ("log.csv --arm-labels -1 1", "1"),
        ("--arm-labels x, y, z log.csv", "z"),
        ("--config labels.toml log.csv", "low dose"),
    ],
)
def test_ways_to_give_labels(design60, words, label):
    Path("k").write_bytes(KEY)
    Path("labels.toml").write_text('[allocate]\narm-labels = ["none", "high dose", "low dose"]')
    write_log([])
    design = design60 if label in ("a, 2 mg", "1") else THREE
    assert run("allocate --subject P3 --key-file k", design, words) == label + "\n"


@pytest.mark.parametrize(
    ("design", "settings", "message"),
    [
        ("equal", {}, "'E' is neither C nor D.* a named one with --arms"),
        ("equal", {"form": {"arm_labels": "C,D,F"}}, "'E' is none of C, D and F"),
        (THREE, {"arms": 4}, "the design has 3 and --arms gives 4"),
        (THREE, {"form": {"arm_labels": "x,y"}}, "the design has 3 and --arm-labels names 2"),
        ("equal", {"arms": 101}, "from 2 to 100"),
        ("equal", {"form": {"arm_labels": "C,D,c"}}, "different labels"),
        ("equal", {"arms": 3, "form": {"control_arm": "F"}}, "F is none of C, D and E"),
        ("equal", {"form": {"control_arm": "D"}}, "the first arm, C. Leave out"),
        ("myopic:control=0.4", {"arms": 3, "form": {"control_arm": "2"}}, "keep its arms in"),
        ("equal", {"arms": 3, "prior_c": (1, 2)}, "only --prior-arm"),
        ("equal", {"arms": 3, "compute": "exact"}, "exact is for two arms"),
        ("equal", {"arms": 3, "look": 2}, "--stop-if-best"),
        ("etc:m=1,clip=0.1", {"arms": 3}, "Leave out clip"),
        ("equal", {"stop_if_best": 0.9, "form": {"arm_labels": "C,D,continue"}}, "as no win"),
        ("all", {}, "one design"),
    ],
)
def test_refusals(design, settings, message):
    form, horizon = settings.pop("form", {}), None if design == THREE else 4
    with pytest.raises(bb.InputError, match=message):
        bb.analyze(design, LOG, horizon=horizon, form=bb.LogFormat(**form), **settings)


@pytest.mark.parametrize(
    ("labels", "arms"),
    [("P,Low,High dose", None), ("P,High dose", 2), ("P,Low dose,High dose", 3), ("P, L H", None)],
)
def test_labels_that_a_shell_has_split_bind_no_journal(labels, arms):
    settings = {"horizon": 9, "journal": "trial.db"}
    split, whole = bb.LogFormat(arm_labels=labels.split()), bb.LogFormat(arm_labels=labels)
    with pytest.raises(bb.InputError, match=f"quote the whole list: --arm-labels '{labels}'"):
        bb.allocate("equal", write_log([]), "1", KEY, form=split, arms=arms, **settings)
    assert bb.allocate("equal", "log.csv", "1", KEY, form=whole, **settings).label in labels


def test_a_trial_with_a_comma_in_a_label_carries_on():
    settings = {"horizon": 9, "form": bb.LogFormat(arm_labels=["placebo", "drug, 5 mg"])}
    bb.allocate("equal", write_log([]), "1", KEY, arms=2, journal="trial.db", **settings)
    assert bb.allocate("equal", "log.csv", "2", KEY, journal="trial.db", **settings).pending == 1
    assert bb.allocate("equal", write_log([(1, "placebo", 1)]), "2", KEY, **settings).sC == 1


def test_etc_with_a_clip_is_only_for_a_trial_that_has_begun():
    design, rows = "etc:m=2,clip=0.3", [(0, "C", 0)]
    for refused in (
        lambda: bb.allocate(design, write_log([]), "0", KEY, horizon=16),
        lambda: bb.evaluate(design, 16),
        lambda: bb.simulate(design, 16, means=(0.1, 0.9)),
        lambda: bb.next_cohort("1/2,1/2", design=design),
    ):
        with pytest.raises(bb.InputError, match="Leave out clip"):
            refused()
    for n in range(1, 16):
        x = bb.allocate(design, write_log(rows), str(n), KEY, horizon=16)
        rows.append((n, x.arm, int(x.arm == "D")))
    assert ("".join(arm for _, arm, _ in rows), x.fingerprint[:12]) == (
        "CCDDDDDDDDCDDDDD",
        "6be6dbc7253e",
    )
    x = bb.analyze(design, write_log(rows), key=KEY, horizon=16, compute="rerandomized", runs=99)
    assert (x.checked, x.runs) == (16, 99)


def test_the_control_by_its_number():
    assert bb.LogFormat(arm_labels="a,b,c", control_arm=2).control == 1
    assert bb.LogFormat(arm_labels="0,1,2", control_arm=2).control == 2


def test_the_design_and_the_log_swapped():
    assert "Name the design first" in error("analyze", LOG, THREE)


def test_a_rejection_on_few_subjects_is_marked():
    write_log([("C", 0)] * 12 + [("D", 0)] * 12 + [("E", 1)] * 3, "arm,outcome")
    assert "outcomes (3 on E)" in run("analyze --design equal --T 27 --arms 3 --runs 999 log.csv")


def test_the_priors_are_columns():
    Path("k").write_bytes(KEY)
    flags = write_log([]), "--design equal --T 4 --prior-arm 1 2 --prior-arm 3 4 --format csv"
    for words, column in [
        ("allocate --subject 1 --key-file k", "prior_d_b"),
        ("allocate --subject 1 --key-file k --prior-arm 1 1", "prior_3_b"),
        ("analyze", "prior_d_b"),
    ]:
        (row,) = csv.DictReader(run(words, *flags).splitlines())
        assert float(row[column]) == 4


def test_each_arm_has_its_share_of_the_draws():
    priors = [(1, 1), (2, 1), (1, 3), (2, 2)]
    _, made = conducted("thompson", 12, only_e_works, horizon=12, prior_arm=priors)
    for x in made:
        posteriors = np.reshape(list(x.state.values()), (4, 2)) + priors
        assert x.chances == pytest.approx(prob_best(*map(tuple, posteriors)), abs=1e-7)
        digest = hmac.digest(KEY, x.subject.lower().encode(), "sha256")
        assert x.draw == (int.from_bytes(digest[:8]) >> 11) / 2**53
        assert sum(x.chances[: x.arm - 1]) <= x.draw < sum(x.chances[: x.arm])
        assert x.label == "CDEF"[x.arm - 1]


def test_a_hundred_arms():
    rows, made = conducted("alternate", 100, lambda at, _: at % 2, horizon=100, arms=100)
    assert sorted(x.arm for x in made) == list(range(1, 101))
    assert {x.label for x in made if x.arm in (24, 25, 100)} == {"Z", "AA", "CX"}
    with ExitStack() as stack:
        design = design_of(stack, "alternate", 100, arms=100)
    arms, outcomes = np.array([x.arm - 1 for x in made]), np.arange(100) % 2
    assert set(p_values(design, Record(arms, outcomes, np.empty((0, 3))), runs=99)) == {1}


def test_the_posteriors_and_comparisons():
    counts = {"C": (3, 5), "D": (4, 2), "E": (7, 1)}
    rows = [(arm, y) for arm, (s, f) in counts.items() for y in [1] * s + [0] * f]
    log = write_log([*rows, ("C", ""), ("E", "lost")], "arm,outcome")
    form = bb.LogFormat(missing="lost", control_arm="d")
    x = bb.analyze("equal", log, horizon=24, arms=3, prior_arm=(2, 1), form=form, level=0.9)
    posteriors = [(s + 2, f + 1) for s, f in counts.values()]
    assert [arm.prob_best for arm in x.arms] == pytest.approx(prob_best(*posteriors), abs=1e-7)
    assert [(arm.pending, arm.missing) for arm in x.arms] == [(1, 0), (0, 0), (0, 1)]
    assert (x.control.label, x.control.z) == ("D", None)
    assert "still pending" in x.withheld

    def below(arm, difference):
        return quad(lambda y: beta.pdf(y, 6, 3) * beta.cdf(y + difference, *posteriors[arm]), 0, 1)

    for at, (s, f) in (0, counts["C"]), (2, counts["E"]):
        arm = x.arms[at]
        assert (arm.mean, arm.z) == pytest.approx(((s + 2) / (s + f + 3), z_of(4, 2, s, f)))
        assert (arm.difference, arm.p_rerandomized) == (pytest.approx(s / (s + f) - 4 / 6), None)
        tails = [below(at, y)[0] for y in (arm.posterior_low, 0, arm.posterior_high)]
        assert tails == pytest.approx([0.05, 1 - arm.prob_better, 0.95], abs=1e-4)


def test_only_confirmed_conduct_has_p_values():
    settings = {"horizon": 15, "arms": 3}
    rows, _ = conducted("thompson:control=0.3", 15, only_e_works, **settings)

    def analysed(key):
        return bb.analyze("thompson:control=0.3", "log.csv", key=key, runs=99, **settings)

    assert [arm.p_rerandomized is None for arm in analysed(KEY).arms] == [True, False, False]
    assert "--key-file" in analysed(None).withheld
    other = "D" if rows[6][1] == "C" else "C"
    write_log([*rows[:6], ("P6", other, 0), *rows[7:]])
    x = analysed(KEY)
    assert (x.deviation_line, x.arms[2].p_rerandomized) == (8, None)
    assert f"got {other}, but the design, with this key, gives {rows[6][1]}." in x.withheld


def test_a_stored_design_with_a_journal_and_late_outcomes():
    bb.solve(12, arms=3, out="three.h5")
    form = bb.LogFormat(arm_labels=["A", "B", "C"])
    settings = {"journal": "trial.db", "form": form}
    rows, made = conducted("three.h5", 11, lambda _, arm: int(arm == "B"), late=2, **settings)
    with bb.open_design("three.h5") as design:
        assert all(design.lookup(*x.state.values()) >> x.arm - 1 & 1 for x in made)
    Path("k").write_bytes(KEY)
    flags = "three.h5 log.csv --arm-labels A B C --journal trial.db"
    asked = "allocate --subject P11 --key-file k", flags
    assert "numba" not in process(*asked, env={"PYTHONPROFILEIMPORTTIME": "1"})[2]
    last = record(*asked)
    assert (last["recorded"], last["label"], last["f2"], last["prob_2"]) == (True, "B", 0, None)
    write_log([("P11", "B", 1), *rows[::-1]])
    table = list(csv.DictReader(io.StringIO(run("analyze", flags, "--format csv --journal-csv j"))))
    assert [(x["label"], x["checked"], x["doubt"]) for x in table] == [(x, "12", "") for x in "ABC"]
    assert [bool(x["p_rerandomized"]) for x in table] == [False, True, True]
    entries = [x for x in csv.DictReader(Path("j").read_text().splitlines()) if x["draw"]]
    kept = [(int(x["arm"]), float(x["prob"])) for x in entries[:11]]
    assert kept == [(x.arm, x.chances[x.arm - 1]) for x in made]
    with closing(sqlite3.connect("trial.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
    write_log([])
    with pytest.raises(bb.InputError, match="has 3 arms, and this run has 2"):
        bb.allocate("equal", "log.csv", "new", KEY, horizon=12, journal="trial.db")


def test_dates_show_what_was_seen():
    rows, _ = conducted("ucb", 12, only_e_works, late=2, horizon=12, arms=3)
    dated = [(*x, f"2027-01-{n + 1:02}", f"2027-01-{n + 3:02}") for n, x in enumerate(rows)]
    log = write_log(dated[::-1], "subject,arm,outcome,enrolled,known")
    form = bb.LogFormat(enrolled_column="enrolled", known_column="known")
    x = bb.analyze("ucb", log, key=KEY, form=form, horizon=12, arms=3, runs=99)
    assert (x.checked, x.doubt, x.runs) == (12, None, 99)
    assert bb.analyze("ucb", write_log(rows), key=KEY, horizon=12, arms=3).deviation_line


def test_a_look_stops_for_the_best_arm():
    settings = {"horizon": 30, "arms": 3, "cohort": 3, "delay": 3, "look": (3, 12)}
    conducted("blocks:size=3", 15, only_e_works, stop_if_best=0.95, **settings)
    with pytest.raises(bb.InputError, match="stopped for E at the look at 12 subjects"):
        bb.allocate("blocks:size=3", "log.csv", "new", KEY, stop_if_best=0.95, **settings)
    x = bb.analyze("blocks:size=3", "log.csv", stop_if_best=0.95, **settings)
    assert (x.look, x.decision, x.caveat) == (12, "E", None)
    assert [(arm.subjects, arm.later_successes) for arm in x.arms] == [(4, 0), (4, 0), (4, 1)]
    assert [arm.p_rerandomized for arm in x.arms] == [None, 1, near(3 / 3**4, 10**5)]
    flags = "--T 30 --arms 3 --cohort 3 --delay 3 --look 3 --look 12 --stop-if-best 0.95"
    said = " ".join(run("analyze --design blocks:size=3 log.csv", flags).split())
    assert said.startswith("Decision at the look at 12 subjects: stop, E is best.")
    assert "two-sided at 0.05: it rejects for E (better)." in said


def test_counts_without_a_log_are_for_two_arms():
    assert "bb next" in error("analyze", THREE, "--state 1 0 1 1")


def test_the_new_flags_leave_two_arms_as_they_were():
    settings = {"horizon": 10, "key": KEY, "runs": 999}
    conducted("thompson", 10, lambda at, _: at % 2, horizon=10, arms=2, prior_arm=[(1, 2), (3, 1)])
    old = bb.analyze("thompson", "log.csv", prior_c=(1, 2), prior_d=(3, 1), **settings)
    form = bb.LogFormat(arm_labels="C,D", control_arm="C")
    new = bb.analyze("thompson", "log.csv", prior_arm=[(1, 2), (3, 1)], form=form, **settings)
    assert new == old
    assert old.p_rerandomized


def test_a_journal_begun_under_version_0_1_keeps_its_arms_and_p_value():
    settings = {"horizon": 12, "journal": shutil.copy(DATA / "running" / "journal.db", ".")}
    rows = [(f"P{at}", arm, int(at % 3 > 0)) for at, arm in enumerate("DCCCCCCCCCDC")]
    for at, (subject, arm, _) in enumerate(rows):
        x = bb.allocate("thompson", write_log(rows[:at]), subject, KEY, **settings)
        assert (x.arm, x.recorded) == (arm, at < 8)
    x = bb.analyze("thompson", write_log(rows), compute="rerandomized", **settings)
    assert x.p_rerandomized == 0.7193828061719383


def design_of(stack, name, horizon, arms=3, **flags):
    (design,) = state_designs([name], horizon, [None] * arms, stack, flags)
    return stack.enter_context(design.ready(1))


def p_values(design, record, analysed=None, control=0, runs=RUNS, threads=1):
    with Workers(threads) as workers:
        analysed = analysed or len(record.arms)
        return rerandomized_p(design, record, analysed, runs, workers, unwatched, control)


def enumerated(design, outcomes, law, control):
    """For each sequence of arms, the analysis that ends it and each other arm's p-value."""
    stopping, others = design.stopping, [arm for arm in range(3) if arm != control]

    def counts(arms, look):
        pairs = list(zip(arms[:look], outcomes.tolist(), strict=False))
        return [(pairs.count((arm, 0)), pairs.count((arm, 1))) for arm in range(3)]

    def stops(arms, look):
        posteriors = sorted((s + 1, f + 1) for s, f in counts(arms, look))
        return max(prob_best(*posteriors)) >= stopping.stop_if_best - 1e-9

    @cache
    def leads(arms, look):
        zs = (z_of(*counts(arms, look)[control], *counts(arms, look)[arm]) for arm in others)
        return [round(z if stopping.one_sided else abs(z), 9) for z in zs]

    ends = {x: next((n for n in stopping.look if stops(x, n)), len(outcomes)) for x in law}

    @cache
    def p_at(end, z):
        return sum(law[x] for x in law if ends[x] < end or max(leads(x, end)) >= z)

    return {x: (end, tuple(p_at(end, z) for z in leads(x, end))) for x, end in ends.items()}


@pytest.mark.parametrize(
    ("name", "flags", "control"),
    [
        ("thompson", {"delay": 1}, 0),
        ("thompson:power=0.5,control=0.4", {"cohort": 3, "one_sided": True}, 0),
        ("thompson:burn-in=1", {"look": (4, 5), "stop_if_best": 0.6}, 1),
        ("ucb", {"cohort": 2}, 2),
        ("epsilon-greedy:epsilon=0.5,burn-in=1", {"cohort": 4}, 0),
        ("optimal", {"one_sided": True}, 1),
        ("etc:m=1", {}, 0),
        ("etc:m=1", {"cohort": 2, "one_sided": True}, 0),
        ("equal", {"look": 4, "stop_if_best": 0.6}, 0),
        ("alternate", {"one_sided": True}, 2),
        ("blocks:size=6,burn-in=1", {}, 0),
    ],
    ids=str,
)
def test_the_p_values_and_the_chance_of_any_false_claim_by_enumeration(name, flags, control):
    with ExitStack() as stack:
        design = design_of(stack, name, 6 if name == "equal" or ":" not in name else 7, **flags)
        for seed in range(4 if design.exploration else 1):
            outcomes, events = untidy(design, seed)
            law = allocations(design, events, len(outcomes))
            exact = enumerated(design, outcomes, law, control)
            cases = sorted({case: arms for arms, case in exact.items()}.items())
            for (end, ps), arms in cases[:: len(cases) // 3 + 1]:
                found = p_values(
                    design, Record(np.array(arms), outcomes, events), end, control, 5000
                )
                assert found == [near(p, 5000) for p in ps]
            for level in {min(ps) for _, ps in exact.values()}:
                assert sum(law[x] for x in law if min(exact[x][1]) <= level) <= level + 1e-9


@pytest.mark.parametrize("late", [0, 1, 2, 3])
@pytest.mark.parametrize("leaders", ["C", "D", "E", "CD", "DE", "CE"])
def test_explore_then_commit_keeps_to_a_leader(leaders, late):
    outcomes = np.array([arm not in leaders for arm in "CDE"] + [1] * 8)
    with ExitStack() as stack:
        design = design_of(stack, "etc:m=1", 11)
    law = allocations(design, events_of(design, outcomes, late), 11)
    assert {"CDE"[arm] for arms in law for arm in arms[3 + late :]} <= set(leaders)
    assert all(arms[: 3 + late] == (0, 1, 2, 0, 1, 2)[: 3 + late] for arms in law)
    assert all(len(set(arms[3 + late + bool(late) * 2 :])) == 1 for arms in law)
    assert late or set(law.values()) == {1 / len(leaders)}


@pytest.mark.parametrize(("name", "subjects"), [("alternate", 301), ("blocks:size=30", 100)])
def test_dealing_blocks_agrees_with_allocating_each_subject(monkeypatch, name, subjects):
    rng = np.random.default_rng(3)
    outcomes = rng.choice([0, 1, MISSING], subjects, p=[0.4, 0.4, 0.2])
    with ExitStack() as stack:
        design = design_of(stack, name, subjects)
    record = Record(np.arange(subjects) % 3, outcomes, events_of(design, outcomes))
    deal = shuffle_of(design, outcomes)
    if name == "alternate":
        ways = deal._by_block(RUNS // 4, rng), deal._by_kind(RUNS // 4, rng)
        assert np.cov(ways[0].T) == pytest.approx(np.cov(ways[1].T), abs=1.5)
    drawn = p_values(design, record)
    assert 0.02 < min(drawn) < 0.98
    assert p_values(design, record, threads=3) == drawn
    monkeypatch.setattr(rerandomize, "shuffle_of", lambda *_: None)
    assert p_values(design, record, runs=4000) == [near(p, 3000) for p in drawn]
