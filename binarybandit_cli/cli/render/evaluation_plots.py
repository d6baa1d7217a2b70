"""Pictures of evaluations. Which one is drawn depends on what varies among them."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...evaluation.measures import Evaluation
from ...forward.law import Law
from .evaluation_tables import (
    MEASURES,
    REJECTIONS,
    Results,
    case_of,
    conduct_of,
    drift_of,
    grouped,
    present,
    rates_of,
    value_of,
)
from .output import printable
from .plots import legend, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CASES = 6  # to draw against T
TITLES = MEASURES | {"reject": "Decides for either arm"}


def draw_evaluations(figure: "Figure", results: Results, grid: bool, laws: Iterable[Law]) -> None:
    """`laws` is read only if there is a single theta, to draw each design's distributions."""
    cases = len(grouped(results, case_of))
    horizons, first = {result.horizon for result in results}, results[0]
    setting = f"T = {', '.join(map(str, sorted(horizons)))}"
    drift = drift_of(first) * (len({result.drift for result in results}) == 1)
    figure.suptitle(setting + drift + conduct_of(results))
    if grid:
        _heat_maps(figure, results)
    elif len(horizons) > 1 and cases <= MOST_CASES:
        _by_horizon(figure, results)
    elif len(grouped(results, rates_of)) > 1:
        _curves(figure, results)
    else:
        figure.suptitle(f"{setting}, {rates_of(first)}{drift}{conduct_of(results)}")
        if any(result.looks for result in results):
            _looks(figure, results)
        else:
            _distributions(figure, results, laws)


def _series(results: Results) -> dict[str, Results]:
    """The rows of each design, horizon and drift, under a label that names what varies."""
    horizons, drifts = len({x.horizon for x in results}) > 1, len({x.drift for x in results}) > 1

    def label(x: Evaluation) -> str:
        return (
            printable(x.design) + f", T = {x.horizon}" * horizons + f", drift {x.drift:g}" * drifts
        )

    return dict(grouped(results, label))


def _values(results: Results, field: str) -> Any:
    return np.array([value_of(result, field) for result in results], float)


def _valid_test(results: Results) -> list[str]:
    return [x for x in present(results, REJECTIONS) if x in ("reject", "reject_exact")][:1]


def _by_horizon(figure: "Figure", results: Results) -> None:
    """Regret where the arms differ, and the valid test's rejection rate if it was found."""
    cases = grouped(sorted(results, key=lambda x: x.horizon), case_of)
    maps = [(case, "regret") for case, rows in cases.items() if any(x.regret for x in rows)]
    maps += [(case, field) for case in cases for field in _valid_test(results)]
    maps = maps or [(case, "rmse") for case in cases]
    for axes, (case, field) in zip(panels(figure, len(maps)), maps, strict=True):
        for design, line in grouped(cases[case], lambda x: x.design).items():
            axes.plot(_values(line, "horizon"), _values(line, field), "o-", label=printable(design))
        axes.set(title=case.capitalize(), xlabel="Horizon T", ylabel=TITLES[field], ylim=0)
    legend(figure)


def _theta_axis(results: Results) -> tuple[str, Callable[[Evaluation], Any]]:
    """A rate, if the other is equal to it or fixed, and otherwise each pair in turn."""
    if all(x.theta_c == x.theta_d for x in results):
        return "θ on both arms", lambda x: x.theta_c
    if len({x.theta_c for x in results}) == 1:
        return f"θD, with θC = {results[0].theta_c:g}", lambda x: x.theta_d
    if len({x.theta_d for x in results}) == 1:
        return f"θC, with θD = {results[0].theta_d:g}", lambda x: x.theta_c
    return "θC (top) and θD (bottom)", lambda x: f"{x.theta_c:g}\n{x.theta_d:g}"


def _curves(figure: "Figure", results: Results) -> None:
    """Only the diagonal, if most points lie on it."""
    alpha, null = results[0].alpha, [x for x in results if x.theta_c == x.theta_d]
    diagonal = 2 * len(null) > len(results)
    kind = "Type I error" if diagonal else "Rejection rate"
    tests = {field: f"{kind}: {text}" for field, text in present(results, REJECTIONS).items()}
    if diagonal:
        results, fields = null, tests or {x: MEASURES[x] for x in ("prob_empty_arm", "rmse")}
    else:
        fields = {x: MEASURES[x] for x in ("regret", "share_c", "bias")} | tests
    fields = fields | present(results, {"subjects_mean": MEASURES["subjects_mean"]})
    name, place = _theta_axis(results)
    for axes, (field, title) in zip(panels(figure, len(fields)), fields.items(), strict=True):
        for label, line in _series(results).items():
            line, marks = sorted(line, key=place), "-" if len(line) > 25 else "o-"
            axes.plot([*map(place, line)], _values(line, field), marks, label=label, markersize=4)
        if alpha and field in tests:
            axes.axhline(alpha, color="k", linestyle="--", linewidth=1, label=f"alpha = {alpha:g}")
            axes.set_ylim(0, 1.08 * max(alpha, *(np.nanmax(_values(results, x)) for x in tests)))
        axes.set(title=title, xlabel=name)
    legend(figure)


def _heat_maps(figure: "Figure", results: Results) -> None:
    fields = {"regret": "viridis", "bias": "RdBu_r"}
    tests = ["reject_z"] * (results[0].reject_z is not None) + _valid_test(results)
    fields |= dict.fromkeys(tests or ["share_c"], "magma")
    series = _series(results)
    maps = iter(panels(figure, len(series) * len(fields), across=len(fields)))
    for label, rows in series.items():
        side = _side(rows)
        rates = _values(rows[-side:], "theta_d")
        for (field, colours), axes in zip(fields.items(), maps, strict=False):
            top = np.nanmax(abs(np.append(_values(results, field), 1e-9)))
            values = _values(rows[-(side**2) :], field).reshape(side, side).T
            mesh = axes.pcolormesh(
                rates,
                rates,
                values,
                cmap=colours,
                vmin=-top * (field == "bias"),
                vmax=top,
                rasterized=True,
            )
            figure.colorbar(mesh, ax=axes, shrink=0.8)
            axes.set(xlabel="θC", ylabel="θD", aspect=1, facecolor="silver")  # where undefined
            axes.set_title(f"{label}\n{TITLES[field]}", fontsize="medium")


def _side(rows: Results) -> int:
    """The points along a side of the grid, which comes last, with theta_d rising fastest."""
    rising = np.diff(_values(rows, "theta_d"), prepend=np.inf) > 0
    return int(rising[::-1].argmin()) + 1


def _looks(figure: "Figure", results: Results) -> None:
    """The boundaries for z, and when trials stop."""
    series, bounded = _series(results), any(x.efficacy or x.futility is not None for x in results)
    *boundaries, stops = panels(figure, 1 + bounded)
    times = sorted({t for x in results for t in (*(x.looks or ()), x.horizon)})
    width = 0.8 * np.diff(times, prepend=0).min() / len(series)
    for number, (label, (x, *_)) in enumerate(series.items()):
        at, colour, early = np.array([*(x.looks or ()), x.horizon]), f"C{number}", x.prob_stop or ()
        shift = width * (number - (len(series) - 1) / 2)
        stops.bar(at + shift, [*early, 1 - sum(early)], width, color=colour).patches[0].set_label(
            label
        )
        for axes in boundaries:
            for side in (1,) if x.one_sided else (1, -1):
                z = side * np.array(x.efficacy or [None] * len(at), float)
                axes.plot(at, z, "o-", color=colour, label=label)
            if x.futility is not None:
                axes.plot(at[:-1], [x.futility] * len(early), "kv--", label="futility")
    for axes in *boundaries, stops:
        axes.set(xlabel="Subjects analysed", xticks=times[:: 1 + len(times) // 12], xlim=0)
    for axes in boundaries:
        axes.set(title="Boundaries", ylabel="z, positive where D looks better")
    stops.set(title="When trials end", ylabel="Probability")
    legend(figure)


def _distributions(figure: "Figure", results: Results, laws: Iterable[Law]) -> None:
    counts = {
        "Successes": lambda sC, fC, sD, fD: sC + sD,
        "Subjects on arm C": lambda sC, fC, sD, fD: sC + fC,
    }
    both = panels(figure, 2)
    for label, law in zip(_series(results), laws, strict=True):
        for axes, (name, count) in zip(both, counts.items(), strict=True):
            chances = law.distribution(count)
            seen = np.flatnonzero(chances > 1e-4 * chances.max())
            edges = np.arange(seen[0], seen[-1] + 2) - 0.5
            axes.stairs(chances[seen[0] : seen[-1] + 1], edges, label=label, linewidth=1.5)
            axes.set(xlabel=name, ylabel="Probability")
    legend(figure)
