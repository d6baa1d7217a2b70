"""What tables and pictures show. Pictures are read from Matplotlib's own objects."""

import itertools
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import error, run
from matplotlib.figure import Figure

import binarybandit_cli as bb
from binarybandit_cli.cli.render.evaluation_plots import draw_evaluations
from binarybandit_cli.cli.render.evaluation_tables import print_evaluations
from binarybandit_cli.cli.render.simulation_plots import draw_simulations
from binarybandit_cli.forward.outcomes import at_theta
from binarybandit_cli.forward.visits import visits
from binarybandit_cli.runtime.progress import unwatched
from binarybandit_cli.runtime.workers import Workers


def drawn(painter, *arguments):
    painter(figure := Figure(), *arguments)
    return figure.axes


def titled(panels, text):
    return [x for x in panels if text in x.get_title() + x.get_xlabel()]


def joined(axes):
    return [x for x in axes.lines if len(x.get_xdata()) > 2]


def marks(axes):
    return [x.get_text().split() for x in axes.texts]


def twenty(results):
    return [replace(x, design=f"design-{at}") for at in range(20) for x in results]


def test_unrelated_rates_are_dots_and_type_one_error_has_its_own_scale():
    results = bb.evaluate("equal", 20, theta=[(0.3, 0.5), (0.1, 0.9), (0.6, 0.6)], tests=True)
    panels = drawn(draw_evaluations, results, False, None, 0.9)
    assert not any(map(joined, panels))
    (power,), (size,) = titled(panels, "Power: exact"), titled(panels, "Type I error: exact")
    assert marks(power) == [["level", "0.05"], ["target", "0.9"]]
    assert 0.05 < size.get_xlim()[1] < 0.06 < 1 < power.get_xlim()[1]


def test_rates_along_a_line_are_a_curve():
    results = bb.evaluate("equal", 20, theta=[(0.3, 0.9), (0.3, 0.4), (0.3, 0.5)])
    (regret,) = titled(drawn(draw_evaluations, results, False, None, 0.8), "Regret")
    assert joined(regret)[0].get_xydata() == pytest.approx(np.array([[0.4, 1], [0.5, 2], [0.9, 6]]))


def test_twenty_designs_each_have_a_line_that_can_be_told_apart():
    results = twenty(bb.evaluate("equal", [4, 6, 8]))
    panels = drawn(draw_evaluations, results, False, None, 0.8)
    colours = [{x.get_color() for x in joined(axes)} for axes in titled(panels, "Regret")]
    assert list(map(len, colours)) == [7, 7, 6]
    keys = [x.get_text() for axes in panels if axes.get_legend() for x in axes.get_legend().texts]
    assert sorted(keys) == sorted({x.design for x in results})


def test_simulations_by_horizon_from_the_priors_and_on_unrelated_arms():
    runs = [bb.simulate("equal", T, means=(0.2, 0.4), runs=9, seed=1)[0] for T in (4, 6, 8)]
    (axes,) = drawn(draw_simulations, [replace(x, means=None) for x in runs], False)
    assert "from the priors" in axes.get_title()
    assert list(joined(axes)[0].get_xdata()) == [4, 6, 8]
    results = bb.simulate("equal", 4, means=[(0.2, 0.4), (0.8, 0.9), (0.1, 0.7)], runs=9, seed=1)
    assert not any(map(joined, drawn(draw_simulations, results, False)))


def test_horizons_and_twenty_designs_make_one_table(capsys):
    print_evaluations(twenty(bb.evaluate("equal", [10, 20], theta=(0.3, 0.5))), [(0.3, 0.5)])
    title, header, _, *rows = capsys.readouterr().out.strip().splitlines()
    assert (title, header.split()[:4]) == ("Theta 0.3 0.5", ["design", "T", "successes", "regret"])
    assert (len(rows), rows[-1].split()[:3]) == (40, ["20", "8.00", "2.00"])


def test_a_long_grid_has_its_summary_first(capsys):
    print_evaluations(bb.evaluate("equal", [10, 20], grid=0.25, tests=True), [])
    text = capsys.readouterr().out
    assert text.startswith("Worst of 25 points")
    assert text.index("worst type I error") < text.index("successes")
    assert max(map(len, text.splitlines())) <= 80


def test_visits_are_those_of_every_path(design60):
    with bb.open_design(design60) as design, Workers(1) as workers:
        (visit,) = visits(design, at_theta(60, (0.3, 0.6), 0), [7], workers, unwatched)
        law = {(0, 0, 0, 0): 1.0}
        for _ in range(7):
            before, law = law, {}
            for (state, mass), step in itertools.product(before.items(), range(4)):
                to_c = {1: 1, 2: 0, 3: 0.5}[int(design.lookup_many(np.array([state]))[0])]
                chance = (to_c, 1 - to_c)[step // 2] * (0.3, 0.7, 0.6, 0.4)[step]
                after = tuple(n + (at == step) for at, n in enumerate(state))
                law[after] = law.get(after, 0) + mass * chance
    assert visit.on_d == pytest.approx(np.bincount([sum(x[2:]) for x in law], list(law.values())))
    assert visit.blocks
    for _, (nC, nD, sC, sD, mass) in visit.blocks:
        expected = [[law[c, nC - c, d, nD - d] for c in sC] for d in sD]
        assert mass == pytest.approx(np.array(expected))


def test_visits_leave_out_the_trials_that_stopped():
    bb.solve(20, cohort=4, delay=4, look=8, efficacy=[1.5, 2], out="d.h5")
    (result,) = bb.evaluate("d.h5", theta=(0.2, 0.7))
    with bb.open_design("d.h5") as design, Workers(1) as workers:
        found = visits(design, at_theta(20, (0.2, 0.7), 0), [3, 4], workers, unwatched)
        assert [x.on_d.sum() for x in found] == pytest.approx([1, 1 - result.prob_stop[0]])


def test_a_boundary_at_given_rates(design60):
    run("info", design60, "--theta 0 1 --plot p.svg")
    assert "t = 42: 1 on C, 41 on D" in Path("p.svg").read_text()
    assert "Add --plot" in error("info", design60, "--theta 0 1")


def test_awkward_names_are_drawn_without_a_warning(design60):
    names = [Path("_試験 $x^$.h5"), Path("long-" * 40 + "end.h5")]
    for name in names:
        shutil.copy(design60, name)
    run("evaluate", *names, "--theta 0.3 0.5 --alpha 0.1 --power 0.7 --plot p.svg")
    assert all(x in Path("p.svg").read_text() for x in ("$x^$", "end.h5", "target 0.7"))
    assert "Add --plot" in error("evaluate", design60, "--power 0.7")


def test_a_size_is_for_one_design():
    assert "one design" in error("size --design all --power 0.8 --difference 0.5")


@pytest.mark.slow
def test_a_study_of_all_designs_is_drawn():
    Path("s.toml").write_text('[sweep]\ndesign = "all"\nT = "4:8:2"\nprior-c = [[1, 1], [2, 3]]')
    run("sweep s.toml --out out --plot out/p.svg")
    assert "whittle, prior-c 2 3" in Path("out/p.svg").read_text()
