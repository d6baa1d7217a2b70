"""Write a design's actions out in full, a little at a time."""

from collections.abc import Iterator
from functools import partial
from math import comb

import numpy as np
from numpy.typing import NDArray

from ..arrays import Ints
from ..checks import whole
from ..errors import InputError
from ..runtime.jit import kernel
from ..runtime.progress import Progress, unwatched
from ..runtime.workers import Workers
from ..text.statelist import answer_lines, csv_header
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


def layer_range(design: TwoArmDesign, layers: tuple[int, int] | None) -> range:
    last = of_two_arms(design).problem.horizon - 1
    first, last = (whole("A layer", t, 0, last) for t in layers or (0, last))
    if first > last:
        raise InputError(f"The first layer, {first}, comes after the last, {last}. Swap them.")
    return range(first, last + 1)


def csv_bytes(layers: range) -> int:
    """Roughly; a count is a quarter of its layer on average."""
    return sum(comb(t + 3, 3) * (12 + 4 * len(str(t // 4))) for t in layers)


def export_csv(
    design: TwoArmDesign, layers: tuple[int, int] | None = None, progress: Progress = unwatched
) -> Iterator[bytes]:
    """The states of the layers from first to last, with their actions, as CSV in parts."""
    chosen = layer_range(design, layers)
    done, total = 0, sum(comb(t + 3, 3) for t in chosen)
    yield csv_header(design.problem).encode()
    for t in chosen:
        for states in _states_of(t):
            yield answer_lines(design.problem, states, design.lookup_many, "csv").encode()
            progress((done := done + len(states)) / total)


def _states_of(t: int) -> Iterator[Ints]:
    """A layer's states, by sC, then fC, then sD, in batches of a bounded size."""
    sC, nC = np.triu_indices(t + 1)
    parts = 1 + comb(t + 3, 3) // 2**17
    for some_sC, some_nC in zip(np.array_split(sC, parts), np.array_split(nC, parts), strict=True):
        line, sD = (np.arange(t + 1) <= t - some_nC[:, None]).nonzero()
        s, n = some_sC[line], some_nC[line]
        yield np.stack([s, n - s, sD, t - n - sD], axis=1)
