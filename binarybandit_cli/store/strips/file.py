"""Write and read a two-arm design, a strip at a time."""

from functools import cache
from typing import Any, BinaryIO

import h5py
import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...design import STORED, Scoring
from ...errors import InputError
from ...model import Action, CohortProblem, Problem
from ..header import Layout, require
from ..reader import MISFIT, ActionFile, DesignFile
from ..writer import Writer
from .coding import CHANGE, ENTRY, PATCH, PATCHES_ACROSS, Piece, entry_of, index_shape
from .decode import Decoder
from .minimum import with_minimum
from .shape import Strip, strips_of, tops_of

LAYOUT = Layout("two-arm-strips", 1, lambda problem: type(problem) is Problem)


class StripWriter(Writer):
    layout, streams, index_name = LAYOUT, {"patches": PATCH, "changes": CHANGE}, "index"

    def __init__(self, draft: BinaryIO, horizon: int, halves: int) -> None:
        chunk_bytes = min(max(32 * horizon**2, 4096), max(2**17, 100 * horizon))
        super().__init__(draft, np.zeros(index_shape(horizon, halves), ENTRY), chunk_bytes)
        self._horizon = horizon

    def add(self, piece: Piece) -> None:
        entry = *map(len, self._streams), len(piece.changes), piece.crc
        self._index[entry_of(self._horizon, *piece.strip)] = entry
        self._extend(piece.patches, piece.changes)


class TwoArmDesign(ActionFile):
    """A stored two-arm design."""

    layout = LAYOUT
    problem: Problem

    def lookup(self, *counts: Any) -> Action:
        """The action in the state sC, fC, sD, fD."""
        return Action(super().lookup(*counts))

    def chances(self, seen: Ints, allocated: Ints, recent: Ints | None = None) -> Floats:
        actions = with_minimum(self.problem, self.lookup_many(seen), seen, allocated)
        prob_c = np.array([0, *map(self.problem.prob_c, Action)])[actions]
        return np.array([prob_c, 1 - prob_c]).T

    @property
    def scoring(self) -> Scoring:
        return Scoring(STORED)

    def _read_all(self) -> None:
        for top in tops_of(self.problem.horizon):
            for strip in strips_of(top, self.halves):
                self.read(strip)

    def read(self, strip: Strip) -> Piece:
        with self._reading():
            step, half, across = entry_of(self.problem.horizon, *strip)
            patch, change, count, crc = self._entries(step)[half, across].item()
            patches = self._patches[patch : patch + strip.shape[0] * PATCHES_ACROSS]
            piece = Piece(strip, patches, self._changes[change : change + count])
            if piece.crc != crc:
                raise ValueError("a checksum does not match")
        return piece

    def _attach(self, root: h5py.File) -> None:
        index, self._patches, self._changes = root["index"], root["patches"], root["changes"]
        self.halves: int = index.shape[1]
        self._entries = cache(index.__getitem__)
        self._check_shapes(index)
        sizes = len(self._changes), len(self._patches)
        self._decoder = Decoder(self.problem.horizon, self.halves, *sizes)

    def _forget(self) -> None:
        self._decoder.clear()

    def _check_shapes(self, index: h5py.Dataset) -> None:
        problem, datasets = self.problem, (index, self._patches, self._changes)
        halves = (2,) if problem.prior_c != problem.prior_d else (1, 2) if problem.finale else (1,)
        require(index.shape in [index_shape(problem.horizon, x) for x in halves], MISFIT)
        require([x.dtype for x in datasets] == [ENTRY, PATCH, CHANGE], MISFIT)
        last = strips_of(tops_of(problem.horizon)[-1], self.halves)[-1]
        patch, change, count, _ = self._entries(len(index) - 1)[last.half, 0].item()
        ends = (patch + last.shape[0] * PATCHES_ACROSS,), (change + count,)
        require((self._patches.shape, self._changes.shape) == ends, MISFIT)

    def _actions(self, states: Ints) -> NDArray[np.uint8]:
        return self._decoder.actions(states, self.read)


def of_two_arms(design: object) -> TwoArmDesign:
    if not isinstance(design, DesignFile):
        raise InputError(f"This needs a design from open_design, not {design!r}.")
    if isinstance(design.problem, CohortProblem):
        raise InputError(
            f"{design.path} holds a plan for each cohort, and this needs an action for each state. "
            "bb export --as csv lists the plans."
        )
    if not isinstance(design, TwoArmDesign):
        raise InputError(f"{design.path} has three arms, and this is for two only.")
    return design
