#!/usr/bin/env python
"""How far the band's cut, and --precision 32, move the advantage beside the decision boundary.

Usage: scripts/accuracy.py cut|wide|float32 T [T ...]

`cut` compares the narrow cut with a solve that drops nothing, which needs 4 T^3 / 3 bytes. `wide`
compares the wide cut with the narrow. Every row of each pass's last layer is compared, in the two
cells between which the action changes.
"""

import sys
from collections import deque

import numba

from binarybandit_cli.model import Problem
from binarybandit_cli.runtime.progress import unwatched
from binarybandit_cli.runtime.workers import Workers
from binarybandit_cli.solver.band.cells import mean_of_d, window_of
from binarybandit_cli.solver.band.recursion import BandSolver
from binarybandit_cli.solver.band.remainder import CUT


@numba.njit
def advantage(model, band, nD, sD, sC):
    origin, lo, hi = window_of(band, nD, sD)
    excess = band.cells[8 * origin + sC] if lo <= sC // 8 < hi else 0.0
    return model.alpha[sC] * model.inverse[band.t - nD] - mean_of_d(model, nD, sD) + excess


@numba.njit
def largest_error(model, exact, rough):
    worst = 0.0
    for nD in range(exact.t // 2 + 1):
        for sD in range(nD + 1):
            low, high = 0, exact.t - nD
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (
                    (middle, high) if advantage(model, exact, nD, sD, middle) < 0 else (low, middle)
                )
            for sC in low, high:
                error = advantage(model, exact, nD, sD, sC) - advantage(model, rough, nD, sD, sC)
                worst = max(worst, abs(error))
    return worst


def compare(kind, horizon, workers):
    precisions = 64, 32 if kind == "float32" else 64
    exact, rough = (BandSolver(Problem(horizon), None, bits) for bits in precisions)
    exact.set_up(workers, unwatched)
    rough.set_up(workers, unwatched)
    cuts = {"cut": (0.0, CUT), "wide": (CUT, rough.rest.cut)}.get(kind, (CUT, CUT))
    for solver, cut in zip((exact, rough), cuts, strict=True):
        solver.models = [model._replace(cut=cut) for model in solver.models]
    worst = 0.0
    exact.begin()
    rough.begin()
    while exact.top >= 0:
        worst = max(worst, largest_error(exact.models[0], exact.bands[0], rough.bands[0]))
        for solver in exact, rough:
            deque(solver.advance(stored=False), maxlen=0)
    moved = abs(rough.solution().value / exact.solution().value - 1)
    print(f"{kind}, T = {horizon}: advantage {worst:.1e}, value {moved:.1e} relative", flush=True)


with Workers() as pool:
    for argument in sys.argv[2:]:
        compare(sys.argv[1], int(argument), pool)
