"""Compile the forward kernel while a design is solved, since Numba compiles one thing at a time."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from ..design import Design
from ..designs.named import OptimalDesign
from ..runtime.jit import is_missing
from .chooser import examples
from .endings import needs_cohorts
from .layer import first_layer
from .outcomes import for_reaching
from .push import Portion, new_flows, push


@contextmanager
def ready_for_passes(design: Design, threads: int) -> Iterator[Design]:
    """As `design.ready`. Another process puts the kernel in the cache, if that lacks it."""
    solves = isinstance(design, OptimalDesign) and not design.solved
    with ExitStack() as stack:
        helper = None
        if solves and threads > 1 and not needs_cohorts(design) and is_missing(push):
            helper = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(helper)
            stack.callback(helper.kill)
        ready = stack.enter_context(design.ready(threads))
        if helper:
            helper.wait()
        yield ready


if __name__ == "__main__":
    (chooser, rows), layer, nothing = examples(), first_layer(), Portion(0, 0, 0, 0, 0)
    push(for_reaching(), chooser, (layer, layer), np.empty(0), nothing, (new_flows(0, 0), rows))
    os._exit(0)  # the kernel is in place, and tidying up would keep the caller waiting
