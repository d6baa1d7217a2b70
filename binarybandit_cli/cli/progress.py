"""Tell a person at a terminal how long work will take."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from ..runtime.progress import Progress, unwatched

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left"


@contextmanager
def working(label: str, show: bool | None, compiles: bool = True) -> Iterator[Progress]:
    """A callback for the share that is done. What users' functions print goes to stderr."""
    with redirect_stdout(sys.stderr):
        if not (sys.stderr.isatty() if show is None else show):
            yield unwatched
            return
        from tqdm import tqdm

        delay = 0 if show else 1
        with tqdm(total=1.0, desc=label, bar_format=_FORMAT, delay=delay, leave=False) as bar:

            def report(done: float) -> None:
                bar.update(done - bar.n)

            if compiles:
                _announce_compiling()
            yield report


def _announce_compiling() -> None:
    from numba.core import event
    from tqdm import tqdm

    class Announcer(event.Listener):
        said = False

        def on_start(self, details: Any) -> None:
            if not self.said:
                self.said = True
                tqdm.write("Compiling for this machine, which is needed only once.", sys.stderr)

        def on_end(self, details: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
