"""bb bench"""

import click

from .. import options
from ..usage import Command

SUITES = "solve", "lookup", "evaluate", "simulate", "trial", "next", "cohorts", "three", "large"


@click.command(cls=Command)
@click.argument(
    "suite",
    type=click.Choice(SUITES),
    metavar="[SUITE]",
    default="solve",
)
@options.horizon("A horizon to time. Repeats.", multiple=True)
@options.plot
@options.computing
@options.common
def bench(
    suite: str,
    horizon: tuple[int, ...],
    plot: str | None,
    force: bool,
    threads: int | None,
    progress: bool | None,
    style: str,
) -> None:
    """Time bb on this machine.

    SUITE is solve, lookup, evaluate, simulate, trial, next, cohorts, three or large. The default,
    solve, repeats Table 2 of Jacko (2019) and adds a larger horizon, beside that paper's
    Algorithm 1. Each case is a process of its own.

    \b
    Example:
      bb bench --plot bench.png
      bb bench lookup --T 2000
    """
    from ...bench.suites import run_suite
    from ..progress import working
    from ..render.output import emit, print_table, readable
    from ..render.plots import draw_bench, picture

    with picture(plot, force) as draw:
        with working("Timing", progress, compiles=False) as report:
            results = run_suite(suite, horizon, threads, report)
        draw(draw_bench, results)
    records = [result._asdict() for result in results]
    if style == "table":
        rows = [[readable(name, x) for name, x in record.items()] for record in records]
        header = "case", "program", "T", "process s", "work s", "memory", "design"
        print_table([row[: len(header)] for row in rows], header, left=2)
    else:
        emit(records, style)
