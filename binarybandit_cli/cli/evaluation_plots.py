"""Pictures of evaluations. Which one is drawn depends on what varies among them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..evaluation.hypothesis import TESTS
from ..evaluation.law import Law
from .evaluation_tables import MEASURES, Results, case_of, grouped
from .output import printable
from .plots import legend, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CASES = 6  # panels of regret against T


def draw_evaluations(figure: "Figure", results: Results, grid: bool, laws: Iterable[Law]) -> None:
    """`laws` is read only if there is a single case, to draw each design's distributions."""
    cases = len(grouped(results, case_of))
    horizons = len({result.horizon for result in results})
    if grid:
        _heat_maps(figure, results)
    elif horizons > 1 and cases <= MOST_CASES:
        _regret_by_horizon(figure, results)
    elif cases > 1:
        _curves(figure, results)
    else:
        _distributions(figure, results, laws)


def _series(results: Results) -> dict[str, Results]:
    several = len({result.horizon for result in results}) > 1
    return dict(grouped(results, lambda x: printable(x.design) + f", T = {x.horizon}" * several))


def _values(results: Results, field: str) -> Any:
    return np.array([getattr(result, field) for result in results], float)


def _regret_by_horizon(figure: "Figure", results: Results) -> None:
    cases = grouped(sorted(results, key=lambda x: x.horizon), case_of)
    for axes, (case, rows) in zip(panels(figure, len(cases)), cases.items(), strict=True):
        for design, line in grouped(rows, lambda x: x.design).items():
            axes.plot(
                _values(line, "horizon"), _values(line, "regret"), "o-", label=printable(design)
            )
        axes.set(title=case.capitalize(), xlabel="Horizon T", ylabel="Regret", ylim=0)
    legend(figure)


def _curves(figure: "Figure", results: Results) -> None:
    """Along the diagonal if most points lie on it, and otherwise point by point."""
    alpha, null = results[0].alpha, [x for x in results if x.theta_c == x.theta_d]
    diagonal = 2 * len(null) > len(results)
    fields = {"regret": "Regret", "share_c": MEASURES["share_c"], "bias": MEASURES["bias"]}
    if diagonal:
        fields = {
            "successes_sd": "SD of successes",
            **{x: MEASURES[x] for x in ("prob_empty_arm", "rmse")},
        }
    if alpha:
        tests = {
            f"reject_{x}": f"{'Type I error' if diagonal else 'Rejection rate'}: {x} test"
            for x in TESTS
        }
        fields = tests if diagonal else fields | tests
    for axes, (field, title) in zip(panels(figure, len(fields)), fields.items(), strict=True):
        for label, line in _series(
            sorted(null, key=lambda x: x.theta_c or 0) if diagonal else results
        ).items():
            x = (
                _values(line, "theta_c")
                if diagonal
                else [f"{x.theta_c:g}\n{x.theta_d:g}" for x in line]
            )
            axes.plot(
                x, _values(line, field), "-" if len(line) > 25 else "o-", label=label, markersize=4
            )
        if alpha and field.startswith("reject"):
            axes.axhline(
                alpha, color="black", linestyle="--", linewidth=1, label=f"alpha = {alpha:g}"
            )
            top = max(np.max(_values(null if diagonal else results, f"reject_{x}")) for x in TESTS)
            axes.set_ylim(0, 1.08 * max(top, alpha))
        axes.set(title=title, xlabel="θ on both arms" if diagonal else "θC over θD")
    legend(figure)


def _heat_maps(figure: "Figure", results: Results) -> None:
    fields = {"regret": "viridis", "bias": "RdBu_r"}
    fields |= dict.fromkeys(
        ["reject_z", "reject_exact"] if results[0].alpha else ["share_c"], "magma"
    )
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
            axes.set(xlabel="θC", ylabel="θD", aspect=1)
            axes.set_title(f"{label}\n{MEASURES[field]}", fontsize="medium")


def _side(rows: Results) -> int:
    """The points along a side of the grid, which comes last, with theta_d rising fastest."""
    rising = np.diff(_values(rows, "theta_d"), prepend=np.inf) > 0
    return int(rising[::-1].argmin()) + 1


def _distributions(figure: "Figure", results: Results, laws: Iterable[Law]) -> None:
    first = results[0]
    counts = {
        "Successes": lambda sC, fC, sD, fD: sC + sD,
        "Subjects on arm C": lambda sC, fC, sD, fD: sC + fC,
    }
    both = panels(figure, 2)
    for result, law in zip(results, laws, strict=True):
        for axes, (name, count) in zip(both, counts.items(), strict=True):
            chances = law.distribution(count)
            seen = np.flatnonzero(chances > 1e-4 * chances.max())
            edges = np.arange(seen[0], seen[-1] + 2) - 0.5
            axes.stairs(
                chances[seen[0] : seen[-1] + 1],
                edges,
                label=printable(result.design),
                linewidth=1.5,
            )
            axes.set(xlabel=name, ylabel="Probability")
    figure.suptitle(f"T = {first.horizon}, {case_of(first)}")
    legend(figure)
