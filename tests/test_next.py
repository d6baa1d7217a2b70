"""P(best) for many arms against slow twins, and bb next as a real process."""

import csv
import subprocess
import sys
from fractions import Fraction
from math import comb
from pathlib import Path

import numpy as np
import pytest
from helpers import error, records, references, run
from numpy.polynomial import polynomial
from scipy import integrate, stats

import binarybandit_cli as bb
from binarybandit_cli.designs.floors import raise_to_floors
from binarybandit_cli.evidence.best import best_among
from binarybandit_cli.evidence.greater import prob_greater
from binarybandit_cli.evidence.lead import standings
from binarybandit_cli.model import Prior

COUNTS = [(15, 500), (20, 500), (12, 500)]


def by_polynomials(posteriors):
    """P(best) and E[max] in exact fractions, for whole parameters."""

    def density(a, b):
        scale = a * comb(a + b - 1, a)
        terms = [Fraction((-1) ** k * scale * comb(b - 1, k)) for k in range(b)]
        return np.array([Fraction(0)] * (a - 1) + terms)

    def integral(p):
        return np.array([Fraction(0), *(x / (k + 1) for k, x in enumerate(p))])

    densities, best, largest = [density(*x) for x in posteriors], [], 0
    for arm, product in enumerate(densities):
        for other in densities[:arm] + densities[arm + 1 :]:
            product = polynomial.polymul(product, integral(other))
        best.append(float(sum(integral(product))))
        largest += sum(x / (k + 2) for k, x in enumerate(product))
    return np.array(best), float(largest)


@pytest.mark.parametrize("seed", range(8))
def test_standings_match_exact_fractions(seed):
    random = np.random.default_rng(seed)
    posteriors = random.integers(1, [3, 25][seed % 2], (2 + seed % 4, 2))
    best, largest = by_polynomials(posteriors.tolist())
    found, loss = standings(posteriors)
    assert found == pytest.approx(best, abs=2e-9)
    assert loss == pytest.approx(largest - posteriors[:, 0] / posteriors.sum(axis=1), abs=2e-9)


@pytest.mark.parametrize("power", [1, 0.5, 0.05])
def test_a_tiny_probability_is_precise_enough_for_its_power(power):
    posteriors = [(2, 60), (30, 30), (55, 3)]
    exact = by_polynomials(posteriors)[0] ** power
    found = best_among([Prior()] * 3, np.ravel(posteriors)[None] - 1, power)[0] ** power
    assert found / found.sum() == pytest.approx(exact / exact.sum(), abs=1e-8)


def test_two_arms_agree_with_the_series_for_any_priors():
    random = np.random.default_rng(0)
    for _ in range(200):
        n = (10 ** random.uniform(-0.5, 5, 2)).astype(int)
        s = random.binomial(n, random.beta(0.3, 0.3))
        c, d = 10 ** random.uniform(-12 * random.random(), 1, (2, 2)) + np.c_[s, n - s]
        exact = prob_greater(Prior(*c), Prior(*d))
        assert standings([c, d])[0][0] == pytest.approx(exact, abs=5e-9)


@pytest.mark.parametrize(
    "successes", [(0, 3, 1), (500_000_000, 500_020_000, 499_990_000), (10**9, 10**9 - 2, 10**9 - 1)]
)
def test_a_billion_subjects(successes):
    arms = [stats.beta(s + 1, 10**9 - s + 1) for s in successes]

    def chance(u, own):
        return np.prod([x.cdf(own.ppf(u)) for x in arms if x is not own], axis=0)

    u = np.linspace(-6, 6, 241)
    best = [integrate.trapezoid(chance(stats.norm.cdf(u), x) * stats.norm.pdf(u), u) for x in arms]
    rows = bb.next_cohort([(s, 10**9) for s in successes])
    assert [x.prob_best for x in rows] == pytest.approx(best, abs=1e-7)


def test_a_hundred_like_arms():
    rows = bb.next_cohort([(0, 0)] * 100, 1000)
    assert [x.prob_best for x in rows] == pytest.approx([0.01] * 100, abs=1e-9)
    assert rows[0].expected_loss == pytest.approx(100 / 101 - 0.5, abs=1e-9)
    assert {x.allocate for x in rows} == {10}


def test_floors_scale_the_other_arms_alike():
    random = np.random.default_rng(0)
    for arms in [2, 3, 5, 9] * 25:
        chances, clip = random.dirichlet([0.4] * arms), random.random() / arms
        control = random.random() * (1 - (arms - 1) * clip)
        floors, low, high = [max(clip, control)] + [clip] * (arms - 1), 0, 1
        for _ in range(60):
            scale = (low + high) / 2
            low, high = (
                (scale, high) if np.maximum(floors, scale * chances).sum() < 1 else (low, scale)
            )
        expected = np.maximum(floors, scale * chances)
        raise_to_floors(chances, clip, control)
        assert chances == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("cohort", [1, 7])
def test_rounding_keeps_the_shares_on_average(cohort):
    splits = [[x.allocate for x in bb.next_cohort(COUNTS, cohort, seed=k)] for k in range(400)]
    shares = np.array([x.share for x in bb.next_cohort(COUNTS)])
    assert (abs(splits - cohort * shares) < 1).all()
    assert set(map(sum, splits)) == {cohort}
    assert np.mean(splits, axis=0) == pytest.approx(cohort * shares, abs=0.07)


def test_floors_and_the_control():
    named = dict(zip("ABC", COUNTS, strict=True))
    rows = bb.next_cohort(named, 1000, floor=0.2, control_share=0.3, control_arm="c")
    assert [(x.name, x.allocate) for x in rows] == [("A", 200), ("B", 500), ("C", 300)]
    ruled = bb.next_cohort(named, 1000, design="thompson:clip=0.2,control=0.3", control_arm="C")
    assert [x.allocate for x in ruled] == [200, 500, 300]
    numbered = bb.next_cohort(named, 1000, floor=0.2, control_share=0.3, control_arm=3)
    assert [x.allocate for x in numbered] == [200, 500, 300]


def test_names_that_are_numbers_hide_the_arms_places():
    doses = dict(zip(["0", "1", "5"], COUNTS, strict=True))
    assert bb.next_cohort(doses, 100, control_share=0.9, control_arm="1")[1].allocate == 90
    with pytest.raises(bb.InputError, match="no arm '2'"):
        bb.next_cohort(doses, control_arm="2")


def test_the_control_does_not_move_a_stored_designs_priors_unasked():
    design, counts = Path(__file__).parent / "data/version-1-three-arms.h5", [(1, 2)] * 3
    with pytest.raises(bb.InputError, match="which prior is whose"):
        bb.next_cohort(counts, design=design, control_arm=3)
    priors = [(2, 3), (0.5, 0.5), (1, 1)]
    rows = bb.next_cohort(counts, design=design, control_arm=3, prior_arm=priors)
    assert [(x.prior_a, x.prior_b) for x in rows] == priors


def test_a_winner_is_never_taken_for_no_decision():
    buttons = {"Continue": (150, 500), "Buy": (20, 500)}
    assert [x.allocate for x in bb.next_cohort(buttons, 10)] == [10, 0]
    with pytest.raises(bb.InputError, match="'Continue' would read as no win"):
        bb.next_cohort(buttons, 10, stop_if_best=0.99)


@pytest.mark.parametrize(
    ("design", "counts", "expected"),
    [
        ("alternate", [(0, 0), (5, 400), (9, 5000)], [700, 300, 0]),
        ("myopic:burn-in=100", [(0, 0), (5, 40), (90, 100)], [100, 60, 840]),
        ("epsilon-greedy:epsilon=0.3", COUNTS, [100, 800, 100]),
        ("blocks", [(1, 3), (1, 3)], [500, 500]),
        ("thompson:power=100", COUNTS, [0, 1000, 0]),
    ],
)
def test_a_rule_acts_subject_by_subject(design, counts, expected):
    assert [x.allocate for x in bb.next_cohort(counts, 1000, design=design)] == expected


def test_a_stored_cohort_design_gives_its_plan_and_its_stops():
    bb.solve(40, cohort=10, look=20, efficacy=(2, 2), out="design.h5")
    with bb.open_design("design.h5") as design:
        plan = design.lookup(4, 1, 2, 3)
    rows = records("next design.h5 --counts 4/5,2/5")
    assert [x["allocate"] for x in rows] == [plan.plan, 10 - plan.plan]
    assert rows[0]["decision"] == "continue"
    rows = bb.next_cohort("old=1/10,new=9/10", design="design.h5")
    assert [(x.allocate, x.decision) for x in rows] == [(0, "new"), (10, "new")]
    for cause, settings in {"cohorts of 10": {"cohort": 4}, "floor": {"floor": 0.1}}.items():
        with pytest.raises(bb.InputError, match=cause):
            bb.next_cohort("4/5,2/5", design="design.h5", **settings)


@pytest.mark.parametrize(("args", "expect"), references("next.jsonl"))
def test_reference_answers(args, expect):
    rows = records(args)
    assert sum(row["allocate"] for row in rows) == 1000
    for row, expected in zip(rows, expect, strict=True):
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_a_decision_at_exactly_its_threshold():
    """With 2/2 against 0/2, P(best) is 19/20."""
    assert bb.next_cohort("0/2,2/2", stop_if_best=0.95)[0].decision == "2"
    assert bb.next_cohort("0/2,2/2", stop_if_best=0.950001)[0].decision == "continue"


@pytest.mark.parametrize(
    "text",
    [
        "arm,successes,subjects\nold,15,1500\n=new,20,1500\n",
        "\ufeffSpring mail\r\n\r\nSubjects;Variant;Successes;Note\r\n"
        '1500; old;15,0;x\r\n;;;\r\n"1,500";=new;20\r\n',
        "Line\tsuccesses\tsubjects\nold\t15\t1 500\n=new\t20\t1500\nTotal\t35\t3000\n",
    ],
)
def test_tables_as_people_save_them(text):
    Path("totals.csv").write_bytes(text.encode())
    clean = bb.next_cohort({"old": (15, 1500), "=new": (20, 1500)}, 50, seed=1)
    assert bb.next_cohort(Path("totals.csv"), 50, seed=1) == clean


def test_a_pipe_in_and_csv_out():
    text = "line,clicks,sent\nold,15,500\n=new,40,500\n"
    flags = "--successes-column clicks --subjects-column sent --stop-if-best 0.99 --cohort 9"
    old, new = csv.DictReader(run("next", flags, "--format csv", stdin=text).splitlines())
    assert (old["allocate"], new["allocate"], new["name"]) == ("0", "9", "'=new")
    assert old["decision"] == new["name"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,501,500\nb,1,2", "Line 2: there are 501 successes"),
        ("a,1,2\nA,1,2", "Line 3: the arm 'A' is listed twice .see line 2"),
        ("a,1,2\nb,,2", "Line 3: the count successes is missing"),
        ("a,1,2\nb,0.5,2", "fractional"),
        ("a,1,2\n,1,2", "Line 3: the name is missing"),
        ("a,1,2\nb,1,2\nTotal,9,9", "not the sum"),
        ("a,1,2\nb,1,3\nYhteensä,2,5", "Line 4: .* is the sum of the others.* --arms 2"),
        ("a,1,2\nb,1,3\nTotal (unique),2,4", "Line 4: .* named like a total"),
        ("a,1,2\nb,3,4\nAverage,2,3\nTotal,4,6", "Line 4: .* named like a total"),
        ("a,0,0\nb,0,0\nAll variants,0,0", "Line 4: .* named like a total"),
        ('a,12,"250,000"\nb,1,2', "could mean 250 or 250000. Write"),
        ('a,"1,0","2,000"\nb,1,"2,500"', "could mean 2 or 2000"),
        ("a,1,2", "2 to 100 arms"),
        ("a,1,2\nb,1,1000000001", "1,000,000,000"),
    ],
)
def test_bad_tables(text, cause):
    Path("totals.csv").write_text("arm,successes,subjects\n" + text)
    with pytest.raises(bb.InputError, match=cause):
        bb.next_cohort(Path("totals.csv"))


def table_of(text, **settings):
    Path("totals.csv").write_text("arm;successes;subjects\n" + text.replace(" ", "\n"))
    return [x.subjects for x in bb.next_cohort(Path("totals.csv"), **settings)]


@pytest.mark.parametrize(
    ("text", "subjects"),
    [
        ("a;0;0 b;0;0 c;0;0", [0, 0, 0]),
        ("a;0;0 b;0;0 Total;0;0", [0, 0]),
        ("a;0;0 b;3;9 c;3;9", [0, 9, 9]),
        ("a;1;5 b;1;5 Control;2;10", [5, 5, 10]),
        ("a;612;250,000 b;1;2,000", [250_000, 2000]),
        ("a;1;250,000 b;1;7,512", [250_000, 7512]),
        ("a;7,000;1,000,000 b;1;2,000", [10**6, 2000]),
        ("a;612;20.000 b;688;20.500", [20_000, 20_500]),
    ],
)
def test_tables_that_settle_their_own_doubts(text, subjects):
    assert table_of(text) == subjects


def test_the_number_of_arms_settles_a_row():
    text = "a;1;5 b;1;5 x;2;10"
    assert (table_of(text, arms=2), table_of(text, arms=3)) == ([5, 5], [5, 5, 10])
    with pytest.raises(bb.InputError, match="counts for 2 arms, and --arms is 3"):
        table_of("a;1;5 b;1;5 Total;2;10", arms=3)


def test_no_arm_wins_by_a_flat_prior_alone():
    out = run("next --counts 0/0,30/1000 --stop-if-best 0.95")
    assert "decision: continue\nArm 1 has no subjects" in out
    settings = {"prior_arm": [(3e4, 97e4), (1, 1)], "stop_if_best": 0.95, "control_arm": 2}
    for new, decision in {"0/0": "continue", "5/1000": "1", "90/1000": "2"}.items():
        assert bb.next_cohort(f"0/0,{new}", **settings)[0].decision == decision


def test_the_last_cohort_is_cut_short():
    assert sum(x.allocate for x in bb.next_cohort(COUNTS, 1000, horizon=1600)) == 100


def test_a_table_under_any_name_and_locale():
    Path("totals").write_text("arm,successes,subjects\nété,1,2\nb,1,2\n", encoding="utf-8")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "été" in run("next totals", env=plain)
    Path("t.xlsx").write_bytes(b"PK\3\4\0")
    assert "t.xlsx: The input is not UTF-8 text. Save" in error("next t.xlsx")
    assert "no column called successes or subjects" in error("next", stdin="arm,sent,clicks\n")
    assert "one design" in error("next c.h5 --counts 3/5,2/5 --design thompson")


def test_bad_flags():
    assert "Arm 2: There are 500 successes" in error("next --counts 15/500,500/20")
    assert "successes/subjects" in error("next --counts 15,20")
    for cause, settings in {
        "add up to 1.2": {"floor": 0.4},
        "needs a horizon": {"design": "whittle"},
        "is over": {"design": "ucb", "horizon": 1500},
        "order of the subjects": {"design": "etc:m=5"},
        "no arm 'x'": {"control_arm": "x"},
    }.items():
        with pytest.raises(bb.InputError, match=cause):
            bb.next_cohort(COUNTS, **settings)


def test_the_default_loads_nothing_slow():
    code = "import sys, binarybandit_cli as bb; bb.next_cohort('1/2,1/3'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "h5py"} & set(loaded)
