"""The surroundings of the process: its environment, its streams and its signals."""

import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import Any, NoReturn

# Numba's other settings are for debugging it. They print to stdout, slow kernels or break them.
_HEEDED = (
    r"NUMBA_(CACHE_DIR|CPU_NAME|THREADING_LAYER)=.+|NUMBA_CPU_FEATURES=.*"
    r"|NUMBA_(BOUNDSCHECK|ENABLE_AVX)=[01]|NUMBA_NUM_THREADS=[1-9]\d*"
)


def settle_environment() -> None:
    for name, value in list(os.environ.items()):
        if name.startswith("NUMBA_") and not re.fullmatch(_HEEDED, f"{name}={value}"):
            del os.environ[name]
    os.environ["NUMBA_DISABLE_JIT"] = "0"  # which overrides a .numba_config.yaml
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its threads take long to start, and bb has its own
    if isinstance(sys.stdout, TextIOWrapper):  # names go out as they came in, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


def settle_stderr() -> None:
    """Discard messages if there is nowhere to put them, or they could land in the next file."""
    try:
        os.write(2, b"")
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.stderr = os.fdopen(2, "w", errors="backslashreplace", closefd=False)


class Interrupted(BaseException):
    """Unlike KeyboardInterrupt, Click lets it through."""


@contextmanager
def dying_by_signals() -> Iterator[None]:
    """On a signal, unwind the block and then die by it: only that stops a shell's loop."""
    stops = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    heeded = [kind for kind in stops if signal.getsignal(kind) != signal.SIG_IGN]
    received: list[int] = []

    def handle_with(handler: Any) -> None:
        for kind in heeded:
            signal.signal(kind, handler)

    def interrupt(number: int, frame: object) -> NoReturn:
        handle_with(signal.SIG_IGN)  # clearing up takes a moment, and must finish
        received.append(number)
        raise Interrupted

    def repeat_if_lost(lost: Any) -> None:
        """Python drops what is raised in a finaliser, or in a callback from C."""
        if lost.exc_type is Interrupted:
            signal.signal(signal.SIGALRM, interrupt)
            signal.setitimer(signal.ITIMER_REAL, 0.01)
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = repeat_if_lost
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        handle_with(interrupt)
        yield
    finally:
        try:
            handle_with(signal.SIG_DFL)
        finally:
            if received:  # whatever a library has made of the exception
                signal.signal(received[0], signal.SIG_DFL)
                signal.raise_signal(received[0])
                os._exit(128 + received[0])  # a container's first process outlives the signal
