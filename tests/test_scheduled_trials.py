"""Running and analysing trials with cohorts, delays and looks."""

from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from helpers import error, process, record, run
from scipy import stats

import binarybandit_cli as bb

KEY = b"not a real secret, but long enough"
LOST = bb.LogFormat(missing="lost")
LOOKS = {"horizon": 12, "cohort": 2, "delay": 2, "look": [4, 8], "efficacy": [1.9, 1.9, 1.9]}
FUTILITY = LOOKS | {"one_sided": True, "futility": -1}
FLAGS = "--design alternate --T 12 --cohort 2 --delay 2 --look 4 --look 8" + " --efficacy 1.9" * 3


@pytest.fixture(autouse=True)
def key_file(in_scratch_folder):
    Path("trial.key").write_bytes(KEY)


def write_log(rows):
    Path("log.csv").write_text(
        "subject,arm,outcome\n" + "".join(f"{at},{arm},{y}\n" for at, (arm, y) in enumerate(rows))
    )
    return Path("log.csv")


def log_of(outcomes, arms="CD" * 10):
    """A dot is pending, and x is missing."""
    codes = [{".": "", "x": "lost"}.get(y, y) for y in outcomes]
    return write_log(zip(arms, codes, strict=False))


def counts(x):
    return x.sC, x.fC, x.sD, x.fD


def drive(design, seed, theta=(0.3, 0.7), **settings):
    """A trial to its stop or its end. Outcomes enter the log at once, and so too early."""
    random, key, rows, made = np.random.default_rng(seed), KEY + b"%d" % seed, [], []
    while True:
        try:
            x = bb.allocate(design, write_log(rows), str(len(rows)), key, **settings)
        except bb.InputError as refusal:
            if not str(refusal).startswith(("The trial stopped", "The trial is over")):
                raise
            return rows, key, made
        rows.append((x.arm, int(random.random() < theta[x.arm == "D"])))
        made.append(x)


def stored(horizon, **settings):
    bb.solve(horizon, out="design.h5", force=True, **settings)
    return bb.open_design("design.h5")


def assert_follows_its_law(design, runs, **settings):
    (law,) = bb.final_laws(design, theta=(0.3, 0.7), **settings)
    (expected,) = bb.evaluate(design, theta=(0.3, 0.7), **settings)
    ends, enrolled = Counter(), []
    for seed in range(runs):
        rows, key, _ = drive(design, seed, **settings)
        x = bb.analyze(design, "log.csv", key=key, **settings)
        assert (x.checked, x.deviation_line, x.caveat) == (len(rows), None, None)
        ends[counts(x)] += 1
        enrolled.append(len(rows))
    states, masses = law.table()
    observed = np.array([ends[tuple(state)] for state in states.tolist()])
    assert observed.sum() == runs
    rare = masses * runs < 4
    pooled = [np.append(x[~rare], x[rare].sum()) for x in (observed, masses * runs)]
    assert stats.chisquare(*pooled).pvalue > 0.001
    assert abs(np.mean(enrolled) - expected.subjects_mean) < 4 * stats.sem(enrolled)


@pytest.mark.slow
def test_a_stored_design_follows_its_law():
    stops = {"look": [2, 4], "one_sided": True, "efficacy": [1.4, 1.5, 1.5], "futility": -0.5}
    with stored(7, cohort=2, delay=2, randomize=0.8, prior_c=(2, 1), **stops) as design:
        assert_follows_its_law(design, 250)


@pytest.mark.parametrize("name", ["play-the-winner", "etc:m=1"])
@pytest.mark.slow
def test_a_named_rule_follows_its_law(name):
    assert_follows_its_law(name, 150, horizon=7, cohort=2, delay=1, look=4, efficacy=[1.1, 1.5])


@pytest.mark.parametrize("delay", [0, 5])
def test_each_cohort_gets_exactly_its_plan(delay):
    with stored(14, cohort=3, delay=delay) as design:
        for seed in range(10):
            rows, _, made = drive(design, seed)
            on_c = [sum(arm == "C" for arm, _ in rows[at : at + 3]) for at in range(0, 14, 3)]
            for at, x in enumerate(made):
                seen = max(at // 3 - (delay + 2) // 3, 0)
                tally = Counter(rows[: 3 * seen])
                assert counts(x) == tuple(tally[cell] for cell in product("CD", (1, 0)))
                plan = design.lookup(counts(x), pending=on_c[seen : at // 3])
                assert (x.cohort, x.plan, x.other_plan, x.late) == (at // 3 + 1, *plan[1:3], 0)
                assert on_c[at // 3] in (x.plan, x.other_plan)


def test_the_audit_and_the_exact_test_follow_the_schedule():
    with stored(12, cohort=3, delay=3, randomize=0.8) as design:
        rows, key, _ = drive(design, 1)
        x = bb.analyze(design, "log.csv", key=key)
        assert (x.checked, x.withheld) == (12, None)
        (law,) = bb.final_laws(design, theta=(0.4, 0.4))
        assert x.p_exact == pytest.approx(enumerated_p(*law.table(), counts(x), abs))
        assert "--key-file" in bb.analyze(design, "log.csv").withheld
        rows[7] = "CD".replace(rows[7][0], ""), 1
        assert bb.analyze(design, write_log(rows), key=key).deviation_line == 9
        assert bb.analyze(design, write_log([(rows[0][0], ""), *rows[1:]]), key=key).checked == 6
    x = bb.analyze("thompson", state=(200,) * 4, horizon=800, cohort=10, delay=200)
    assert x.p_exact is None
    assert x.withheld


def test_late_outcomes_are_filled_in_for_plans_and_left_out_for_rules():
    with stored(12, cohort=6) as design:
        for outcomes in "11x0..", "0.x1..", "10x10.", "1.x110":
            x = bb.allocate(design, log_of(outcomes, "CCCDDD"), "new", KEY, form=LOST)
            filled = [0] * 4
            for at, own in (0, outcomes[:3]), (2, outcomes[3:]):
                s, n = own.count("1"), own.count("1") + own.count("0")
                filled[at] = s + round((3 - n) * (1 + s) / (2 + n))
                filled[at + 1] = 3 - filled[at]
            plan = design.lookup(filled)
            assert (x.plan, x.prob_c) == (plan.plan, pytest.approx(plan.prob_c))
            assert (x.late, x.missing) == (outcomes.count(".") + 1, 1)
    x = bb.allocate("myopic", log_of("1.0101"), "new", KEY, horizon=9, cohort=2, delay=3)
    assert (counts(x), x.pending, x.late, x.prob_c, x.plan) == ((1, 0, 0, 0), 5, 1, 1, None)


@pytest.mark.parametrize(("late", "turns"), [(0, 6), (7, 7), (8, 8)])
@pytest.mark.parametrize(("outcomes", "better"), [("100101", "D"), ("011010", "C")])
def test_etc_commits_by_whole_cohorts_and_waits_for_them(late, turns, outcomes, better):
    arms = ""
    for at in range(14):
        known = outcomes[:5] + (outcomes[5] if at >= late else ".")
        log = log_of(known + "01" * 4 if better == "C" else known + "10" * 4, arms)
        arms += bb.allocate("etc:m=2", log, "new", KEY, horizon=14, cohort=3).arm
    assert arms == ("CD" * 7)[:turns] + better * (14 - turns)


@pytest.mark.parametrize("outcomes", ["100.1", "10011"])
def test_etc_looks_at_outcomes_after_an_exploration_out_of_turn(outcomes):
    assert bb.allocate("etc:m=2", log_of(outcomes, "DCCDC"), "new", KEY, horizon=9).prob_c == 0


@pytest.mark.parametrize(
    ("outcomes", "settings", "look", "decision", "refusal"),
    [
        ("010", LOOKS, None, None, None),
        ("0101", LOOKS, 4, "D", None),
        ("01011", LOOKS, 4, "D", None),
        ("0101..", LOOKS, 4, "D", "for D at the look at 4 subjects.* get D"),
        ("1010..", LOOKS, 4, "C", "for C at the look at 4 subjects.* get C"),
        ("010.01", LOOKS, None, None, None),
        ("010x01", LOOKS, 4, "continue", None),
        ("0101101010", LOOKS, 4, "D", "look at 4"),
        ("0111010111", LOOKS, 8, "D", "look at 8"),
        ("111111111111", LOOKS, 12, "continue", "is over"),
        ("101011", FUTILITY, 4, "futile", "for futility.* get C.*--past-futility"),
        ("1010010", FUTILITY, 4, "futile", "for futility"),
        ("1010010111", FUTILITY, 8, "continue", None),
        ("10100101", FUTILITY | {"delay": 4, "horizon": 14}, 4, "futile", "for futility"),
        ("010111", LOOKS | {"efficacy": None, "stop_if_best": 0.95}, 4, "D", "for D"),
        ("010111", LOOKS | {"efficacy": None, "stop_if_best": 0.96}, 4, "continue", None),
    ],
)
def test_decisions(outcomes, settings, look, decision, refusal):
    log, settings = log_of(outcomes), settings | {"form": LOST}
    x = bb.analyze("alternate", log, **settings)
    assert (x.look, x.decision, x.p_exact) == (look, decision, None)
    overran = decision in ("C", "D") and look < min(len(outcomes) - settings.get("delay", 0), 12)
    assert bool(x.caveat) == ("x" in outcomes[:look] or overran)
    assert (
        (x.p_z is None) == (x.p_fisher is None) == (look != 12 and decision in (None, "continue"))
    )
    assert x.sC + x.sD == outcomes[:look].count("1")
    if look and look < 12:
        later = outcomes[look:]
        assert (x.later_sC + x.later_sD, x.later_pending) == (later.count("1"), later.count("."))
    assert bb.allocate("alternate", log, "0", KEY, **settings).recorded
    if refusal:
        with pytest.raises(bb.InputError, match=refusal):
            bb.allocate(
                "alternate", log, "new", KEY, past_futility=decision != "futile", **settings
            )
    if not refusal or decision == "futile":
        x = bb.allocate("alternate", log, "new", KEY, past_futility=bool(refusal), **settings)
        assert x.arm == "CD"[len(outcomes) % 2]


def test_boundaries_from_spending_are_those_of_evaluate():
    settings = {"horizon": 20, "cohort": 2, "look": [2, 12]}
    (expected,) = bb.evaluate("equal", **settings)
    x = bb.analyze("equal", state=(0, 4, 8, 0), **settings)
    assert x.efficacy == tuple(expected.efficacy)
    assert (x.boundary, x.z, x.decision) == (x.efficacy[1], pytest.approx(12**0.5), "D")
    assert bb.analyze("equal", state=(0, 1, 1, 0), **settings).boundary is None
    with pytest.raises(bb.InputError, match="stopped for D"):
        bb.allocate("equal", log_of("01" * 6), "new", KEY, **settings)


def test_a_decision_says_when_its_level_is_in_doubt():
    rows, key, _ = drive("thompson", 0, **LOOKS)
    assert "--key-file" in bb.analyze("thompson", "log.csv", **LOOKS).caveat
    assert "Line" in bb.analyze("thompson", "log.csv", key=KEY, **LOOKS).caveat
    log = write_log([(rows[0][0], "lost"), *rows[1:4]])
    x = bb.analyze("thompson", log, key=key, form=LOST, **LOOKS)
    assert (x.checked, x.caveat) == (
        4,
        "The design's law needs every outcome, and 1 of 4 are missing.",
    )


def test_a_look_that_waits_says_for_whom():
    log = log_of("0.0101")
    assert "outcome of subject 1." in record("analyze", log, FLAGS)["overdue"]
    Path("trial.key").write_bytes(KEY)
    code, out, err = process("allocate", log, FLAGS, "--subject new --key-file trial.key")
    assert (code, out) == (0, "C\n")
    assert "The look at 4 subjects is overdue" in err


def test_the_commands():
    log = log_of("01011.")
    table = run("analyze", log, FLAGS)
    assert table.startswith("Decision at the look at 4 subjects: stop, D is better.\nz is 2.000")
    assert "Later subjects, not analysed, with 1 pending" in table
    lead = run("analyze", log_of("0101", "CCDD"), FLAGS).split("\n\n")[0]
    assert lead.startswith("The audit does not confirm")
    assert "may not hold" in lead
    assert "no arm was shown" in run("analyze --state 3 3 3 3", FLAGS)
    assert "Fisher" not in run("analyze --state 1 1 1 1", FLAGS)
    fields = record("analyze --state 1 1 1 1", FLAGS)
    assert (fields["decision"], fields["efficacy"]) == ("continue", [1.9] * 3)
    plain = record("analyze --design equal --T 4 --state 1 1 1 1")
    assert set(fields) - set(plain) == {
        "look",
        "z",
        "boundary",
        "efficacy",
        "futility",
        "decision",
        "caveat",
        "overdue",
    }


@pytest.mark.parametrize(
    ("solved", "flags"),
    [
        ({"cohort": 2, "delay": 2, "look": 4}, ""),
        ({"cohort": 2, "delay": 2, "look": 4, "stop_if_best": 0.9}, "--look 4 --delay 2"),
        ({}, "--cohort 2 --delay 2 --look 4 --efficacy 2 --efficacy 2"),
    ],
)
def test_a_stored_design_needs_no_numba(solved, flags):
    stored(12, **solved).close()
    arguments = "allocate design.h5", log_of("111101"), "--subject x --key-file trial.key", flags
    code, out, err = process(*arguments, "--format json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (code, '"cohort": 4' in out, '"plan"' in out) == (0, True, bool(solved))
    assert "numba" not in err


def test_bad_input():
    with stored(12, cohort=2, delay=2, look=4) as design:
        changes = {"cohort": 4, "delay": 4, "look": 6, "one_sided": True, "alpha": 0.1}
        for name, value in (changes | {"efficacy": [2, 2], "stop_if_best": 0.9}).items():
            with pytest.raises(bb.InputError, match=f"Leave out --{name.replace('_', '-')}"):
                bb.allocate(design, log_of(""), "new", KEY, **{name: value})
        with pytest.raises(TypeError, match="cohorts"):
            bb.analyze(design, "log.csv", cohorts=2)
    assert "analysed at 4 or 12" in error("analyze design.h5 --state 1 1 1 2")
    with pytest.raises(bb.InputError, match="does not end a cohort"):
        bb.allocate("equal", "log.csv", "new", KEY, horizon=12, cohort=2, look=3)
    with stored(4, cohort=2) as design:
        assert bb.analyze(design, state=(1, 1, 1, 1), one_sided=True).p_z == 0.5


def z_of(sC, fC, sD, fD):
    nC, nD, rate = sC + fC, sD + fD, (sC + sD) / (sC + fC + sD + fD)
    if not (nC and nD and 0 < rate < 1):
        return 0
    return (sD / nD - sC / nC) / (rate * (1 - rate) * (1 / nC + 1 / nD)) ** 0.5


def enumerated_p(states, masses, own, size):
    same = states[:, 0] + states[:, 2] == own[0] + own[2]
    extreme = np.array([size(z_of(*x)) >= size(z_of(*own)) - 1e-9 for x in states.tolist()])
    return masses[same & extreme].sum() / masses[same].sum()


@pytest.mark.parametrize("name", ["equal", "alternate", "play-the-winner"])
def test_one_sided_p_values_in_every_final_state(name):
    (law,) = bb.final_laws(name, 8, theta=(0.4, 0.4), delay=1)
    states, masses = law.table()
    for state in states.tolist():
        x = bb.analyze(name, state=state, horizon=8, delay=1, one_sided=True)
        fisher = stats.hypergeom.cdf(state[0], 8, state[0] + state[2], state[0] + state[1])
        expected = enumerated_p(states, masses, state, float), stats.norm.sf(z_of(*state)), fisher
        assert (x.p_exact, x.p_z, x.p_fisher) == pytest.approx(expected, abs=1e-10)
