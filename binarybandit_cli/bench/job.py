"""One timed solve, as a process: python -m binarybandit_cli.bench.job PROGRAM T THREADS [OUT]"""

import gc
import json
import os
import sys
import time


def run(program: str, horizon: int, threads: int, out: str | None) -> tuple[float, int | None]:
    """The value, and the size of the design."""
    if program == "bb":
        from ..planning.api import solve

        value = solve(horizon, out=out, force=True, threads=threads).value
        return value, os.path.getsize(out) if out else None
    from .baseline import algorithm_1

    value, policy = algorithm_1(horizon, offline=bool(out))
    return value, len(policy) or None


def main(program: str, horizon: str, threads: str, out: str | None = None) -> None:
    gc.disable()
    run(program, 20, int(threads), out)  # loads the kernels
    began = time.perf_counter()
    value, size = run(program, int(horizon), int(threads), out)
    print(json.dumps([time.perf_counter() - began, size, value]))
    gc.freeze()


if __name__ == "__main__":
    main(*sys.argv[1:])
