"""bb report: its figures, its page and its refusals."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import error, leftovers, records, run
from scipy.stats import betabinom, binom

import binarybandit_cli as bb
from binarybandit_cli.report.rehearsal import rehearse
from binarybandit_cli.runtime.progress import unwatched

TRIAL = {"cohort": 4, "delay": 2, "look": 8, "one_sided": True, "futility": -0.5, "randomize": 0.9}


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).replace("−", "-").split())


def row(page, start):
    """The numbers in the one row of a table whose title starts so."""
    rows = [re.findall("<t[hd].*?</t[hd]>", x) for x in re.findall("(?s)<tr>.*?</tr>", page)]
    (cells,) = (cells for title, *cells in rows if text_of(title).startswith(start))
    texts = map(text_of, cells)
    return [float(x[:-1]) / 100 if x.endswith("%") else float(x) for x in texts]


def shown(values, digits):
    return pytest.approx(values, abs=0.5001 * 10**-digits)


def commands_in(page):
    return [
        html.unescape(x).replace("\\\n", "") for x in re.findall("(?s)<pre>bb(.*?)</pre>", page)
    ]


def test_the_page_is_right_and_reproduces_itself():
    name = Path("<img src=x>&{{ 7 }}.h5")
    bb.solve(24, **TRIAL, out=name)
    run("report", name, "--difference 0.4 --control 0.2 0.4 --runs 500 --out first.html")
    page = Path("first.html").read_text()

    assert name.name in text_of(page)
    assert not re.search(r"<(img|script|link)|<[^>]*(src|href)=|https?:|url\(|@import", page)
    assert page.count("<svg") == 8

    solve, report, evaluate = commands_in(page)
    run(solve), run(report)
    assert Path("report.html").read_text() == page.replace(html.escape(name.name), "design.h5")
    rows = records(evaluate)
    rows = [rows[at] for at in (0, 3, 1, 4, 2, 5)]
    assert [(x["theta_c"], x["theta_d"]) for x in rows[::2]] == [(0.3, 0.3), (0.3, 0.7), (0.7, 0.3)]
    for title, field, digits in [
        ("Decides for D", "reject_for_d", 3),
        ("Stops for futility", "prob_futile", 3),
        ("Successes, mean", "successes_mean", 1),
        ("Patients enrolled", "subjects_mean", 1),
        ("Bias", "bias", 3),
    ]:
        assert row(page, title) == shown([x[field] for x in rows], digits)

    both, unbound = ["design.h5", "blocks:size=4"], {"futility": -1000}
    for title, cases in [
        ("Largest type I error (", {"null": 0.005}),
        ("Largest type I error if", {"null": 0.2, "drift": [0.2, -0.2]}),
    ]:
        found = bb.evaluate(both, **cases, **unbound)
        peaks = [max(x.reject_for_d for x in found if x.design == label) for label in both]
        assert row(page, title) == shown(peaks, 4)
    assert peaks[0] > 0.05
    top = text_of(page[: page.index("<h2>")])
    assert "Drift breaks the planned test" in top
    assert "p_rerandomized" in top


def test_a_file_with_no_test():
    bb.solve(12, out="plain.h5")
    bb.write_report("plain.h5", "plain.html", runs=100)
    page = Path("plain.html").read_text()
    assert "holds no test" in page
    own, blocks = bb.evaluate(["plain.h5", "blocks"], theta=(0.4, 0.6), spending="obrien-fleming")
    assert row(page, "Final analysis")[3:] == shown([*own.efficacy, *blocks.efficacy], 4)
    assert row(page, "Decides for D")[2:4] == shown([own.reject_for_d, blocks.reject_for_d], 3)

    # Blocks give each arm six subjects, whose successes are beta-binomial under a prior.
    sC, sD = np.mgrid[:7, :7]
    chances = betabinom.pmf(sC, 6, 5, 7) * betabinom.pmf(sD, 6, 7, 5)
    for_d = chances[z_of(sC, 6, sD, 6) >= blocks.efficacy[0] - 1e-9].sum()
    hopeful = row(page, "Hopeful: C Beta(5, 7), D Beta(7, 5)")
    assert hopeful[1::2] == shown([6, for_d], 3)


def test_a_design_for_a_power_brings_its_target():
    wanted = {"power": 0.7, "difference": 0.5, "control": (0.1, 0.3)}
    solution = bb.solve(24, **wanted, one_sided=True, randomize=0.9, out="power.h5")
    bb.write_report("power.h5", "power.html", runs=100)
    page = Path("power.html").read_text()
    title = "Least power for a difference of 0.5, with C's rate from 0.1 to 0.3 (target 70%)"
    assert row(page, title)[0] == shown(solution.power, 3)
    assert row(page, "Largest type I error (")[0] <= solution.type_one_error + 5e-5
    solve, report, _ = commands_in(page)
    run(solve), run(report)
    assert Path("report.html").read_text() == page.replace("power.h5", "design.h5")
    with pytest.raises(bb.InputError, match="has its own"):
        bb.write_report("power.h5", "other.html", difference=0.3)


def z_of(sC, nC, sD, nD):
    with np.errstate(all="ignore"):
        pooled = (sC + sD) / (nC + nD)
        return (sD / nD - sC / nC) / np.sqrt(pooled * (1 - pooled) * (1 / nC + 1 / nD))


def test_a_design_that_ignores_outcomes_raises_no_warning():
    bb.solve(12, randomize=0.5, one_sided=True, out="even.h5")
    bb.write_report("even.h5", "even.html", drift=0.01, runs=100)
    page = Path("even.html").read_text()
    assert row(page, "Largest type I error if")[0] < 0.05
    assert 'class="warning"' not in page


@pytest.mark.parametrize("delay", [2, 6])
def test_simulated_trials_agree_with_exact_ones(delay):
    bb.solve(24, **TRIAL, out="design.h5")
    (exact,) = bb.evaluate("design.h5", theta=(0.3, 0.5), delay=delay)
    flags = {"delay": delay, "efficacy": exact.efficacy, "futility": -1000}
    (unbound,) = bb.evaluate("design.h5", theta=(0.3, 0.5), **flags)
    with bb.open_design("design.h5") as file:
        design = file.but(schedule=type(file.schedule)(4, delay))
        found = rehearse(design, (0.3, 0.5), 0, 40_000, 1, unwatched)
    assert found[:2] == pytest.approx((exact.reject_for_d, unbound.reject_for_d), abs=0.007)
    assert found[2:4] == pytest.approx((exact.successes_mean, exact.subjects_mean), abs=0.07)


def test_lost_outcomes_are_left_out_of_the_test():
    bb.solve(10, cohort=10, randomize=0.5, efficacy=1.5, one_sided=True, out="coins.h5")
    with bb.open_design("coins.h5") as design:
        found = rehearse(design, (0.2, 0.8), 0.4, 40_000, 1, unwatched)
    n, nC, sC, sD = np.mgrid[:11, :11, :11, :11]
    chances = binom.pmf(n, 10, 0.6) * binom.pmf(nC, n, 0.5)
    chances *= binom.pmf(sC, nC, 0.2) * binom.pmf(sD, abs(n - nC), 0.8)
    assert found.for_d == pytest.approx(chances[z_of(sC, nC, sD, n - nC) >= 1.5].sum(), abs=0.008)
    assert found.successes == pytest.approx(5, abs=0.02)


def test_refusals_leave_every_file_as_it_was():
    bb.solve(8, out="small.h5"), bb.solve(501, out="large.h5"), bb.solve(4, arms=3, out="three.h5")
    Path("mine.html").write_text("mine")
    before = leftovers()
    assert "--force" in error("report small.h5 --out mine.html")
    assert "the design itself" in error("report small.h5 --out small.h5 --force")
    assert "up to 500" in error("report large.h5 --out new.html")
    assert "three arms" in error("report three.h5 --out new.html")
    assert "no room" in error("report small.h5 --control 0.9 1 --out new.html")
    assert (leftovers(), Path("mine.html").read_text()) == (before, "mine")
