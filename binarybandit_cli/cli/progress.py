"""Tell a person at a terminal how long work will take."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache

from ..runtime.progress import Pace, Progress, listening, unwatched

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left"
LONG, ENOUGH = 60.0, 3.0  # the seconds of a job that is announced, and of the work that shows it


@contextmanager
def working(label: str, show: bool | None, compiles: bool = True) -> Iterator[Progress]:
    """A callback for the share that is done. What users' functions print goes to stderr."""
    with redirect_stdout(sys.stderr), ExitStack() as stack:
        if not (sys.stderr.isatty() if show is None else show):
            yield unwatched
            return
        from tqdm import tqdm

        delay = 0 if show else 1
        bar = tqdm(total=1.0, desc=label, bar_format=_FORMAT, delay=delay, leave=False)
        stack.enter_context(bar)
        say_once = cache(lambda line: tqdm.write(line, sys.stderr))
        pace = _pace_without_compiling(say_once, stack) if compiles else Pace()

        def expect(seconds: float) -> None:
            if seconds > LONG:
                say_once("This will take over a minute. Ctrl-C stops it.")

        def report(done: float) -> None:
            bar.update(done - bar.n)
            pace.note(done)
            if pace.watched > ENOUGH and done < 1:
                expect(pace.projected)

        with listening(expect):
            yield report


def _pace_without_compiling(say: Callable[[str], None], stack: ExitStack) -> Pace:
    from ..runtime.clock import Clock

    clock = Clock(lambda: say("Compiling for this machine, which is needed only once."))
    stack.enter_context(clock.running())
    return Pace(clock)
