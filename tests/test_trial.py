"""Allocating from a subject log, and analysing it."""

import hmac
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, assert_matches, error, process, record, references, run
from scipy import stats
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
    assert run("allocate", *files, "--subject p-001 --key-file trial.key") == "D\n"
    analysis = record("analyze", *files)
    assert (analysis["checked"], analysis["deviation_line"], analysis["p_exact"]) == (
        25,
        None,
        None,
    )
    assert "No exact p-value. The trial is unfinished" in run("analyze", *files)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0003,C,1", "'0003' is listed twice, first on line 4"),
        ("0099,E,1", "'E' is neither C nor D"),
        *((f"0099,C,{code}", f"the outcome '{code}'") for code in ("U", "-1", "2")),
        (",C,1", "id is missing"),
        ("0099,,1", "no arm"),
        ("0099,C,1,0", "expected 3 values"),
        ("0099;C;1;0", "expected 3 values"),
    ],
)
def test_bad_rows(design60, row, cause):
    message = error("allocate", design60, "- --subject x --key-file trial.key", stdin=LOG + row)
    assert "Line 26" in message
    assert cause in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("subject;arm;outcome\n1;C;0\n2,D,1\n3 D 1\n4\n", [0, 1, 2, 0, 0]),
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
        "allocate --T 24 --design ucb", log, "--subject 24 --key-file trial.key"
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


@pytest.mark.parametrize("name", ["myopic", "play-the-winner"])
def test_p_values_in_every_final_state(name):
    expected = dense_p_values(named_rule(name, 7, [(1, 1)] * 2, balls=1), 7)
    for state in map(tuple, layer_states(7).tolist()):
        x = bb.analyze(name, state=state, horizon=7)
        if state in expected:
            assert (x.p_z, x.p_fisher, x.p_exact) == pytest.approx(expected[state], abs=1e-11)
        else:
            assert (x.p_exact, x.withheld) == (None, "The design cannot reach this state.")


def test_an_improbable_state_is_not_an_impossible_one():
    for design in "equal", "thompson", "myopic:clip=0.01":
        assert 0 < bb.analyze(design, state=(0, 100, 50, 0), horizon=150).p_exact < 1e-9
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
    x = bb.analyze("equal", state=(400, 600, 430, 570), horizon=2000, prior_d=(0.5, 2))
    assert x.prob_d_better == pytest.approx(prob_greater(430.5, 572, 401, 601), abs=1e-9)
    assert (x.low_c, x.high_c) == pytest.approx(stats.beta(401, 601).interval(0.95))
    assert (x.p_exact, x.difference) == (None, pytest.approx(0.03))
    assert "T = 1500" in x.withheld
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
    assert bb.analyze(design, swapped, horizon=12).p_exact is not None
    caught = bb.analyze(design, swapped, key=KEY, horizon=12)
    assert (caught.deviation_line, caught.p_exact) == (7, None)
    assert bb.analyze("myopic", write_log([("C", 1), ("D", 1)]), horizon=2).deviation_line == 3
    assert bb.analyze("equal", write_log(rows), horizon=10).deviation_line == 12
    assert "pending" in bb.analyze(design, write_log([*rows[:11], ("C", "")]), horizon=12).withheld
