"""A clock that stands still while Numba compiles, which only a first run does."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event


class Clock(event.Listener):
    def __init__(self, on_first: Callable[[], None] = lambda: None) -> None:
        self.on_first, self.depth, self.stopped, self.lost = on_first, 0, 0.0, 0.0

    def __call__(self) -> float:
        return (self.stopped if self.depth else time.monotonic()) - self.lost

    def running(self) -> AbstractContextManager[Any]:
        return event.install_listener("numba:compile", self)  # type: ignore[no-any-return]

    def on_start(self, details: Any) -> None:
        if not self.stopped:
            self.on_first()
        if not self.depth:
            self.stopped = time.monotonic()
        self.depth += 1

    def on_end(self, details: Any) -> None:
        if self.depth == 1:
            self.lost += time.monotonic() - self.stopped
        self.depth -= 1
