"""Write a design out as BinaryBandit.jl's policy vector, a little at a time."""

from collections.abc import Iterator
from functools import partial
from math import comb

import numpy as np
from numpy.typing import NDArray

from ..runtime.jit import kernel
from ..runtime.progress import Progress, unwatched
from ..runtime.workers import Workers
from .strips.expand import PassActions, action_in, block_in, expanded
from .strips.file import TwoArmDesign, of_two_arms
from .strips.shape import DEPTH, tops_of

STATES_AT_ONCE = 2**20


@kernel
def list_actions(
    layers: PassActions, t: int, first: int, stop: int, out: NDArray[np.uint8]
) -> None:
    """The actions of a layer's states with first <= sD < stop, by sD, then fC, then sC."""
    start = 0
    for sD in range(first, stop):
        size = t - sD + 1
        for nC in range(size):
            switch, at = layers.switch[block_in(layers, nC, t - nC)], start + nC
            for fC in range(nC + 1):
                out[np.uint64(at)] = action_in(layers, switch, 2 * nC >= t, nC - fC, sD)
                at += size - fC - 1
        start += size * (size + 1) // 2


def policy_bytes(horizon: int) -> int:
    return (comb(horizon + 3, 4) + 3) // 4


def _pack(layers: PassActions, job: tuple[int, int, int]) -> NDArray[np.uint8]:
    """The bytes of some states. The first and the last are shared with their neighbours."""
    t, first, stop = job
    start, end = (-comb(t + 3, 4) - comb(t - sD + 3, 3) for sD in (first, stop))  # from the end
    fours = np.zeros((start % 4 + end - start) // 4 + 1, "<u4")
    list_actions(layers, t, first, stop, fours.view(np.uint8)[start % 4 :])
    fours *= 0x40100401  # gathers each word's four codes in its top byte, the first highest
    return (fours >> 24).astype(np.uint8)


def export_policy(
    design: TwoArmDesign, threads: int | None = None, progress: Progress = unwatched
) -> Iterator[bytes]:
    """The design as BinaryBandit.jl's policy vector, in parts."""
    horizon, carry, done = of_two_arms(design).problem.horizon, np.uint8(0), 0
    with Workers(threads) as workers:
        for layers in expanded(design, tops_of(horizon), workers):
            jobs = [
                (t, first, min(first + step, t + 1))
                for t in range(layers.top, max(layers.top - DEPTH, -1), -1)
                for step in [1 + STATES_AT_ONCE // comb(t + 2, 2)]
                for first in range(0, t + 1, step)
            ]
            for part in workers.map(partial(_pack, layers), jobs):
                part[0] |= carry
                carry = part[-1]
                yield part[:-1].tobytes()
                progress((done := done + len(part) - 1) / policy_bytes(horizon))
