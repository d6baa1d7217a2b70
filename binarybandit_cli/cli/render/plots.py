"""Pictures. Matplotlib is imported only when one is asked for."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from ...checks import real
from ...errors import BanditError, InputError
from ...runtime.files import new_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ...bench.suites import Timing

TARGET = 0.8  # the power that is marked where none is known


def target_of(power: float | None, plot: str | None, required: Iterable[float] = ()) -> float:
    """The power to mark: that of --power, or the most that any stored design was solved for."""
    if power is None:
        return max(required, default=TARGET)
    if plot is None:
        raise InputError("--power only marks a target in a picture. Add --plot, or see bb size.")
    return real("--power", power, 0.01, 0.9999)


@contextmanager
def picture(path: str | None, force: bool) -> Iterator[Callable[..., None]]:
    """Check a path, if any, before work starts. Yields what calls `painter(figure, ...)` for it."""
    if path is None:
        yield lambda *arguments: None
        return
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"Cannot draw {path}. Its name must end in .png, .svg or .pdf.")
    if not find_spec("matplotlib"):
        raise BanditError("--plot needs Matplotlib. Install it: pip install matplotlib")
    with new_file(path, force) as file:
        _import_with_defaults()
        yield partial(_draw, file, kind)


def _import_with_defaults() -> None:
    """Settings for other programs can ask for LaTeX, a screen or a notebook, so none is read."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it reports on its font cache
    os.environ.update(MPLBACKEND="agg", MATPLOTLIBRC=os.devnull)
    with chdir(Path(__file__).parent):  # a matplotlibrc in the working folder would come first
        import_module("matplotlib")


def _draw(file: BinaryIO, kind: str, painter: Callable[..., None], *arguments: Any) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    style: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    with rc_context(style):
        figure = Figure(layout="constrained", dpi=130)
        painter(figure, *arguments)
        figure.savefig(file, format=kind)


def panels(figure: "Figure", count: int, across: int = 3) -> list["Axes"]:
    across = 2 if count == 4 else min(count, across)
    down = -(-count // across)
    figure.set_size_inches(max(3.7 * across, 9 if count > 1 else 6), 3.3 * down + 0.5)
    return [figure.add_subplot(down, across, at + 1) for at in range(count)]


def legend(figure: "Figure") -> None:
    """One legend below the panels. Labels are passed on, so that one may start with '_'."""
    drawn = [x for axes in figure.axes for x in (*axes.lines, *axes.patches)]
    handles = {str(x.get_label()): x for x in drawn if x.get_label() != "_nolegend_"}
    across = max(int(10 * figure.get_figwidth()) // (max(map(len, handles)) + 6), 1)
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=across, frameon=False
    )


def draw_bench(figure: "Figure", results: Sequence["Timing"]) -> None:
    measures = {
        "Whole process (s)": lambda result: result.seconds,
        "Work, without start-up (s)": lambda result: result.work_seconds,
        "Peak memory (MB)": lambda result: result.peak_bytes / 1e6,
    }
    measures = {title: x for title, x in measures.items() if x(results[0]) is not None}
    for axes, (title, measure) in zip(panels(figure, len(measures)), measures.items(), strict=True):
        for case, program in dict.fromkeys(result[:2] for result in results):
            line = [x for x in results if x[:2] == (case, program) and measure(x) is not None]
            marks = "o-" if program == "bb" else "s--"
            horizons, values = [x.horizon for x in line], list(map(measure, line))
            axes.plot(horizons, values, marks, label=f"{program}, {case}")
        axes.set(title=title, xlabel="Horizon T", xscale="log", yscale="log")
        axes.set_xticks(sorted({result.horizon for result in results}))
        axes.set_xticks([], minor=True)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.locator_params("y", subs=(1, 2, 5))
    legend(figure)
