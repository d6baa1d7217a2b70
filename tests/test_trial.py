"""Allocating from a subject log, and analysing it."""

import hmac
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, assert_matches, error, process, record, references, run
from scipy import special, stats
from test_designs import CASES
from test_lookup_command import SAVED
from twins import dense_p_values, layer_states, named_rule, prob_greater

import binarybandit_cli as bb

KEY = b"not a real secret, but long enough"
LOG = (DATA / "trial.csv").read_text()
LABELS = (
    "--subject-column Patient --arm-column Treatment --arm-labels placebo drug "
    "--outcome-column Relapse --success 0_no --failure 1_yes"
)


@pytest.fixture(autouse=True)
def key_file(in_scratch_folder):
    Path("trial.key").write_bytes(KEY + b"\n")


def write_log(rows):
    Path("log.csv").write_text(
        "subject,arm,outcome\n" + "".join(f"{at},{arm},{y}\n" for at, (arm, y) in enumerate(rows))
    )
    return Path("log.csv")


def counts(fields):
    return [fields[name] for name in ("sC", "fC", "sD", "fD", "pending")]


@pytest.mark.parametrize(("arguments", "expected"), references("analyze.jsonl"))
def test_reference_answers(arguments, expected):
    assert_matches(record(arguments), expected)


@pytest.mark.parametrize("way", [*sorted(set(SAVED) - {"blanks, then tabs"}), "title"], ids=str)
def test_logs_as_people_save_them(design60, way):
    text = SAVED.get(way, lambda text: "Trial 7, 2026\n" + text)(LOG)
    fields = record("allocate", design60, "--subject 0025 --key-file trial.key", stdin=text)
    assert (counts(fields), fields["arm"], fields["subject"]) == ([11, 10, 0, 3, 0], "C", "0025")


def test_a_labelled_log_with_a_pending_outcome(design60):
    files = design60, DATA / "trial-labelled.csv", LABELS
    fields = record("allocate", *files, "--subject P-026 --key-file trial.key")
    assert (counts(fields), fields["label"], fields["prob_c"]) == ([11, 10, 0, 3, 1], "placebo", 1)
    assert fields["fingerprint"] == record("info", design60)["fingerprint"]
    assert run("allocate", *files, "--subject P-001 --key-file trial.key") == "drug\n"
    analysis = record("analyze", *files)
    assert (analysis["checked"], analysis["deviation_line"], analysis["p_exact"]) == (
        25,
        None,
        None,
    )
    assert "rests on the design. The trial is unfinished" in run("analyze", *files)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0003,C,1", "'0003' is listed twice, first on line 4"),
        ("0099,E,1", "'E' is neither C nor D"),
        *((f"0099,C,{code}", f"the outcome '{code}'") for code in ("U", "-1", "2")),
        (",C,1", "id is missing"),
        ("0099,,1", "no arm"),
        ("0099,C,1,0", "expected 3 values"),
        *((row, "not the header's") for row in ("0099;C;1;0", "0099;C", "0099 C 1", '"9,C,1",,')),
    ],
)
def test_bad_rows(design60, row, cause):
    message = error("allocate", design60, "- --subject x --key-file trial.key", stdin=LOG + row)
    assert "Line 26" in message
    assert cause in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("subject;arm;outcome\n1;C;0\n4\n", [0, 1, 0, 0, 0]),
        ("subject,arm,outcome,notes\n1,C,1\n2,D\n", [1, 0, 0, 0, 1]),
        ("subject arm outcome\n1 C 1\n2 D\n", [1, 0, 0, 0, 1]),
        ("subject,arm,site,outcome\n1,C,1\n", None),
        ("subject arm outcome male\n1 C   1\n", None),
    ],
)
def test_a_short_row_is_read_only_if_no_cell_can_have_shifted(design60, text, expected):
    arguments = "allocate", design60, "--subject x --key-file trial.key"
    if expected:
        assert counts(record(*arguments, stdin=text)) == expected
    else:
        assert "Line 2: expected 4 values" in error(*arguments, stdin=text)


def test_a_key_in_the_logs_place_is_not_printed(design60):
    assert "secret" not in error("analyze", design60, "trial.key")


def test_a_key_as_bytes_is_the_key_in_its_file(design60):
    keys = "trial.key", Path("trial.key").read_bytes()
    assert len({bb.allocate(design60, write_log([]), "x", key).draw for key in keys}) == 1


def test_a_rules_fingerprint_follows_its_code():
    def fingerprint(chance):
        Path("helper.py").write_text(f"CHANCE = {chance}")
        x = bb.allocate("rule.py:f", write_log([]), "x", KEY, horizon=5)
        assert x.prob_c == chance
        return x.fingerprint

    Path("rule.py").write_text(
        "import helper, numpy\nf = numpy.vectorize(lambda *state: helper.CHANCE)"
    )
    assert fingerprint(0.5) != fingerprint(0.25)


def test_bad_requests(design60):
    Path("short.key").write_text("hunter2")
    log = DATA / "trial.csv"
    for flags, cause in [
        ("--subject x", "--key-file"),
        ("--subject x --key-file short.key", "16 to 4096 bytes"),
        ("--subject x --key-file hunter2", "Cannot read the key file"),
        ("--subject ' ' --key-file trial.key", "not empty"),
        ("--subject x --key-file trial.key --arm-column Group", "no column called Group"),
        ("--subject x --key-file trial.key --success 0", "different codes"),
        ("--subject x --key-file trial.key --T 61", "own horizon"),
        ("--subject x --key-file trial.key --arm-labels T C", "--arm-labels C T"),
        ("--subject x --key-file trial.key --arm-labels d p", "--arm-labels p d"),
        (f"--subject x --key-file {log}", "its own key"),
    ]:
        assert cause in (message := error("allocate", design60, log, flags))
        assert "hunter2" not in message
    assert "is empty" in error("allocate", design60, "--subject x --key-file trial.key")
    assert "trial is over" in error(
        "allocate --T 24 --design ucb", log, "--subject 25 --key-file trial.key"
    )
    assert run("allocate --T 24 --design ucb", log, "--subject 0024 --key-file trial.key") == "C\n"
    assert "either a log" in error("analyze", design60, log, "--state 1 1 1 1")


def test_a_header_alone_starts_the_trial_without_numba(design60):
    Path("log.csv").write_text("пациент,Subject,arm,outcome,備考\n,waiting,,,\n")
    arguments = "allocate", design60, "log.csv --subject 0042 --key-file trial.key"
    fields = record(*arguments)
    assert fields["draw"] == (int.from_bytes(hmac.digest(KEY, b"0042", "sha256")[:8]) >> 11) / 2**53
    assert (fields["prob_c"], fields["arm"]) == (0.5, "CD"[fields["draw"] >= 0.5])
    assert "numba" not in process(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})[2]


def test_draws_match_the_stated_probability():
    bb.solve(9, randomize=0.8, out="design.h5")
    with bb.open_design("design.h5") as design:
        log = write_log([("C", 1)])
        results = [bb.allocate(design, log, f"P{at}", KEY) for at in range(2000)]
    assert np.mean([x.arm == "C" for x in results]) == pytest.approx(0.8, abs=0.03)
    assert stats.kstest([x.draw for x in results], "uniform").pvalue > 0.001


@pytest.mark.parametrize(("name", "settings"), CASES, ids=str)
def test_named_designs_allocate_by_their_definitions(name, settings):
    priors, random = [(0.6, 1.7), (2.2, 0.7)], np.random.default_rng(0)
    rule = named_rule(name, 14, priors, **settings)
    spec = f"{name}:" + ",".join(f"{key}={x}" for key, x in settings.items())
    for size in 0, 1, 6, 11:
        log = write_log(
            zip(random.choice(["C", "D"], size), random.integers(2, size=size), strict=True)
        )
        x = bb.allocate(spec, log, "new", KEY, horizon=14, prior_c=priors[0], prior_d=priors[1])
        assert x.prob_c == pytest.approx(rule(x.sC, x.fC, x.sD, x.fD), abs=1e-10)


@pytest.mark.parametrize(
    ("design", "rows", "prob_c"),
    [
        ("alternate", [("C", ""), ("C", ""), ("D", 1)], 0),
        ("myopic", [("C", ""), ("C", "")], 0.5),
        ("myopic:burn-in=2", [("C", 0), ("D", ""), ("D", "")], 1),
        ("ucb", [("C", "")], 0),
        ("etc:m=3", [("C", "")], 0),
        ("optimal:min-per-arm=2", [("C", 1), *[("C", "")] * 3], 0),
        ("optimal:clip=0.25", [("C", 1)], 0.75),
        ("optimal:min-per-arm=3,clip=0.25", [("C", 1)] * 4, 0.75),
    ],
)
def test_pending_subjects(design, rows, prob_c):
    assert bb.allocate(design, write_log(rows), "new", KEY, horizon=6).prob_c == prob_c


@pytest.mark.parametrize("name", ["myopic", "play-the-winner", "equal", "alternate"])
def test_p_values_in_every_final_state(name):
    expected = dense_p_values(named_rule(name, 7, [(1, 1)] * 2, balls=1), 7)
    for state in map(tuple, layer_states(7).tolist()):
        x = bb.analyze(name, state=state, horizon=7)
        if state in expected:
            assert (x.p_z, x.p_fisher, x.p_exact) == pytest.approx(expected[state], abs=1e-11)
        else:
            assert (x.p_exact, x.withheld) == (None, "The design cannot reach this state.")


def test_an_improbable_state_is_not_an_impossible_one():
    for design in "thompson", "myopic:clip=0.01":
        x = bb.analyze(design, state=(0, 100, 50, 0), horizon=150)
        assert (x.p_exact, x.p_exact_is_bound) == (1e-10, True)
    assert "p under\n1e-10" in run("analyze --design thompson --T 150 --state 0 100 50 0")
    assert "cannot reach" in bb.analyze("myopic", state=(0, 100, 50, 0), horizon=150).withheld


@pytest.mark.parametrize(
    ("design", "state", "possible"),
    [
        ("biased-coin:gamma=16", (30, 30, 1, 0), True),
        ("biased-coin:gamma=16", (1, 0, 30, 30), True),
        ("biased-coin", (30, 30, 0, 0), False),
        ("biased-coin:clip=1e-30", (0, 0, 30, 30), True),
        ("myopic:clip=1e-30", (0, 39, 1, 0), True),
        ("myopic:clip=1e-30,burn-in=2", (0, 39, 1, 0), False),
        ("epsilon-greedy:epsilon=1e-30", (0, 39, 1, 0), True),
        ("play-the-winner:balls=1e-30", (1, 0, 1, 0), True),
        ("play-the-winner:balls=0", (1, 0, 1, 0), False),
        ("play-the-winner:balls=0", (0, 1, 1, 0), True),
    ],
)
def test_rounding_does_not_decide_what_is_possible(design, state, possible):
    assert (bb.analyze(design, state=state, horizon=sum(state)).p_exact is not None) == possible


def test_the_posterior_past_the_exact_tests_limit():
    x = bb.analyze("ucb", state=(400, 600, 8600, 11400), horizon=21_000, prior_d=(0.5, 2))
    assert x.prob_d_better == pytest.approx(prob_greater(8600.5, 11402, 401, 601), abs=1e-9)
    assert (x.low_c, x.high_c) == pytest.approx(stats.beta(401, 601).interval(0.95))
    assert (x.p_exact, x.difference) == (None, pytest.approx(0.03))
    assert "T = 20,000" in x.withheld
    assert bb.analyze(
        "equal", state=(100, 49_900, 100, 49_900), horizon=9
    ).prob_d_better == pytest.approx(0.5)


def test_the_audit():
    design, rows = "optimal:randomize=0.7", []
    for at in range(12):
        rows.append((bb.allocate(design, write_log(rows), str(at), KEY, horizon=12).arm, at % 2))
    sound = bb.analyze(design, write_log(rows), key=KEY, horizon=12)
    assert (sound.checked, sound.withheld) == (12, None)
    assert sound.p_exact == bb.analyze(design, state=counts(vars(sound))[:4], horizon=12).p_exact

    swapped = write_log([*rows[:5], ("CD".replace(rows[5][0], ""), 1), *rows[6:]])
    unconfirmed = bb.analyze(design, swapped, horizon=12)
    assert (unconfirmed.p_exact, unconfirmed.deviation_line) == (None, None)
    assert "--key-file" in unconfirmed.withheld
    caught = bb.analyze(design, swapped, key=KEY, horizon=12)
    assert (caught.deviation_line, caught.p_exact) == (7, None)
    assert bb.analyze("myopic", write_log([("C", 1), ("D", 1)]), horizon=2).deviation_line == 3
    assert bb.analyze("equal", write_log(rows), horizon=10).deviation_line == 12
    assert "pending" in bb.analyze(design, write_log([*rows[:11], ("C", "")]), horizon=12).withheld


@pytest.mark.parametrize(
    ("design", "confirmed"),
    [
        *((x, True) for x in ("optimal", "myopic", "etc:m=2", "equal", "ucb:clip=0.5")),
        *((x, False) for x in ("thompson", "myopic:clip=0.1", "play-the-winner", "epsilon-greedy")),
        (lambda sC, fC, sD, fD, horizon: 1.0 * (fC <= fD), True),
        (lambda sC, fC, sD, fD, horizon: 0.5 + 0.5 * (fC < fD), False),
    ],
)
def test_without_a_key_only_a_design_with_no_chance_or_no_adapting_is_confirmed(design, confirmed):
    rows = []
    for at in range(8):
        rows.append((bb.allocate(design, write_log(rows), str(at), KEY, horizon=8).arm, at % 2))
    assert (bb.analyze(design, write_log(rows), horizon=8).withheld is None) == confirmed
    assert bb.analyze(design, write_log(rows), horizon=8, key=KEY).withheld is None


def test_a_missing_outcome_rules_out_the_exact_test_only_if_the_design_adapts():
    log = write_log([("C", 0), ("D", 1)] * 3 + [("C", "lost")])
    settings = {"horizon": 7, "form": bb.LogFormat(missing="lost")}
    for design in "equal", "alternate":
        x = bb.analyze(design, log, **settings)
        assert (x.p_exact, x.missing, x.checked) == (pytest.approx(2 / 20), 1, 7)
    assert "--key-file" in bb.analyze("myopic:burn-in=3,clip=0.1", log, **settings).withheld
    x = bb.analyze(
        "myopic:burn-in=3", write_log([("C", 0), ("D", 1)] * 3 + [("D", "lost")]), **settings
    )
    assert ("1 of 7 are missing" in x.withheld, x.planned) == (True, "rerandomized")


def test_tiny_p_values_are_exact_where_no_pass_is_needed():
    x = bb.analyze("equal", state=(40, 0, 0, 40), horizon=80)
    assert (x.p_exact, x.p_exact_is_bound) == (pytest.approx(2**-79, rel=1e-12, abs=0), False)
    x = bb.analyze("alternate", state=(40, 0, 0, 40), horizon=80)
    assert x.p_exact == pytest.approx(2 / special.comb(80, 40), rel=1e-11, abs=0)


@pytest.mark.parametrize("seed", range(6))
def test_the_closed_form_under_equal_is_the_forward_passes(seed):
    state = np.random.default_rng(seed).integers(0, 30, 4)
    closed, passed = (
        bb.analyze(x, state=state, horizon=state.sum()).p_exact for x in ("equal", "ucb:clip=0.5")
    )
    assert closed == pytest.approx(passed, abs=2e-10)


def test_the_solvers_limit_binds_only_the_solver():
    x = record("analyze --design equal --T 290584 --state 17489 127785 17264 128046")
    assert [x["prob_d_better"], x["p_z"], x["p_fisher"]] == pytest.approx(
        [0.094944, 0.189883, 0.190477], abs=1e-6
    )
    assert x["p_exact"] == pytest.approx(x["p_z"], abs=1e-3)
    log = write_log([("C", 1), ("D", 0), ("D", 0)] * 40_000)
    assert bb.allocate("thompson", log, "new", KEY, horizon=10**6).prob_c == 1
    assert "20,000" in error("analyze --design optimal --T 20001 --state 1 1 1 1")


@pytest.mark.parametrize("a", [1e-3, 1, 999, 1000, 1001, 1e6])
@pytest.mark.parametrize("b", [0.5, 1000, 9090, 1e7])
def test_posterior_intervals_have_their_tails(a, b):
    x = bb.analyze("equal", state=(0, 0, 0, 0), horizon=1, prior_c=(a, b))
    assert special.betainc(a, b, x.high_c) == pytest.approx(0.975, abs=1e-6)
    assert special.betainc(a, b, x.low_c) == pytest.approx(0.025) or x.low_c < 1e-300


def test_the_interval_that_scipys_inverse_gets_wrong():
    x = record("analyze --design equal --T 11088 --state 999 9089 100 900")
    assert (x["low_c"], x["high_c"]) == pytest.approx((0.093354, 0.105013), abs=1e-6)


@pytest.mark.parametrize("delay", [0, 1, 2, 5])
@pytest.mark.parametrize("better", "CD")
def test_etc_waits_for_its_exploration_and_then_stays(delay, better):
    arms = ""
    for at in range(16):
        outcomes = [int((arm == better) == (t < 4)) for t, arm in enumerate(arms)]
        log = write_log(zip(arms, outcomes[: max(at - delay, 0)] + [""] * delay, strict=False))
        arms += bb.allocate("etc:m=2", log, "new", KEY, horizon=16).arm
    assert arms == ("CD" * 8)[: 4 + delay] + better * (12 - delay)


def test_pending_subjects_count_toward_a_randomised_minimum():
    design = "optimal:randomize=0.9,min-per-arm=5"
    for pending, prob_c in (0, 0.9), (25, 0.1):
        log = write_log([("C", 1)] * 8 + [("D", 0)] * 2 + [("C", "")] * pending)
        assert bb.allocate(design, log, "new", KEY, horizon=40).prob_c == prob_c


@pytest.mark.parametrize(
    "trial",
    list(map(json.loads, (DATA / "running/trials.jsonl").read_text().splitlines())),
    ids=lambda trial: trial["design"],
)
def test_a_trial_begun_under_version_0_1_carries_on(trial):
    shutil.copytree(DATA / "running", ".", dirs_exist_ok=True)
    design, log = trial["design"], Path("log.csv")
    log.write_text("subject,arm,outcome\n")
    for subject, arm, outcome, prob_c, draw in trial["rows"]:
        x = bb.allocate(design, log, subject, KEY, horizon=24)
        assert (x.arm, x.draw, x.fingerprint) == (arm, draw, trial["fingerprint"])
        assert x.prob_c == pytest.approx(prob_c, abs=1e-14)
        log.write_text(f"{log.read_text()}{subject},{arm},{outcome}\n")
    x = bb.analyze(design, log, key=KEY, horizon=24)
    assert (x.checked, x.p_exact) == (24, pytest.approx(trial["p_exact"], abs=1e-11))
