"""Write and read a design for a schedule. Each cohort's codes fill whole chunks of their own."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...arrays import Ints, groups
from ...errors import InputError
from ...evidence.decisions import decisions_in
from ...model import Action, CohortProblem
from ...schedule import Cohort
from ..header import Header, Layout, digest_of, require, text, text_of
from ..reader import MISFIT, DesignFile
from ..writer import Writer, deflate
from .plans import PlannedDesign
from .shape import MAX_SIZE, cells_in, code_of, code_type, plan_in
from .situations import ABSENT, Plan, checked_pending, located, plan_from, plans_of

if TYPE_CHECKING:
    from ...runtime.workers import Workers

LAYOUT = Layout("cohort-plans", 2, lambda problem: isinstance(problem, CohortProblem))
ENTRY = np.dtype([("cohort", "<u4"), ("crc", "<u4")])
CHUNK = 2**17  # codes
LEVEL = 3  # on plans, deflate's next level takes over twice as long and is seldom smaller


class Piece(NamedTuple):
    cohort: int
    crc: int
    chunk: bytes


def _crc(cohort: Cohort, part: int, codes: NDArray[Any]) -> int:
    """It covers where the codes belong too."""
    return zlib.crc32(codes.data, zlib.crc32(np.array([cohort.number, part], "<u4").data))


def _kind(problem: CohortProblem) -> np.dtype[Any]:
    return code_type(min(problem.schedule.cohort, problem.horizon))


def _cohorts(problem: CohortProblem) -> list[Cohort]:
    return problem.schedule.cohorts(problem.horizon)[: problem.schedule.count(problem.horizon)]


@lru_cache(8)
def _chunk_length(problem: CohortProblem) -> int:
    return min(cells_in(_cohorts(problem)[-1], False), CHUNK)


def _chunks_in(problem: CohortProblem, symmetric: bool) -> list[int]:
    """By cohort."""
    return [-(-cells_in(x, symmetric) // _chunk_length(problem)) for x in _cohorts(problem)]


def _sealed(header: Header, symmetric: bool) -> dict[str, Any]:
    """The layout's own attributes. No stored plan could vouch for a boundary, so a digest does."""
    own = {"symmetric": int(symmetric)}
    return own | {"digest": text(digest_of(header.attributes() | own))}


def pieces_of(
    problem: CohortProblem, cohort: Cohort, codes: NDArray[Any], workers: "Workers"
) -> Iterator[Piece]:
    """All of a cohort's codes, for the writer."""
    length = _chunk_length(problem)
    assert codes.dtype == _kind(problem)

    def pack(part: int) -> Piece:
        some = codes[part * length : (part + 1) * length]
        return Piece(cohort.number, _crc(cohort, part, some), deflate(some, length, LEVEL))

    return workers.map(pack, range(-(-len(codes) // length)))


class PlanWriter(Writer):
    """Takes the cohorts' pieces, from the last cohort to the first."""

    layout, index_name = LAYOUT, "index"

    def __init__(self, draft: BinaryIO, problem: CohortProblem, symmetric: bool) -> None:
        index = np.zeros(sum(_chunks_in(problem, symmetric)), ENTRY)
        super().__init__(draft, index, _chunk_length(problem) * _kind(problem).itemsize)
        self.streams, self._symmetric = {"codes": _kind(problem)}, symmetric

    def add(self, piece: Piece) -> None:
        self._index[len(self._log)] = piece.cohort, piece.crc
        self._add_chunk(0, piece.chunk)

    def _attributes(self, header: Header) -> dict[str, Any]:
        return super()._attributes(header) | _sealed(header, self._symmetric)


class CohortDesign(DesignFile, PlannedDesign):
    """A stored design for a schedule, which has a plan for each situation."""

    layout = LAYOUT
    problem: CohortProblem

    @property
    def only_tosses_for_ties(self) -> bool:
        return self.problem.randomize == 1 and self.problem.schedule.cohort == 1

    def lookup(self, *counts: Any, pending: int | Sequence[int] = ()) -> Plan:
        """The plan of the cohort that sees the state sC, fC, sD, fD.

        `pending` is the number on C in each earlier cohort that it does not see, oldest first.
        """
        state = self.problem.state(counts[0] if len(counts) == 1 else counts)
        return plan_from(self.lookup_many([state], checked_pending(self.problem, pending))[0])

    def lookup_many(self, states: ArrayLike, pending: ArrayLike = ()) -> NDArray[np.void]:
        """The same for each row of an integer array, as an array with the fields of a `Plan`.

        `pending` is one row for all the states, or a row for each, where -1 fills up those of early
        cohorts. With no coin, `other_plan` equals `plan`. Away from a look, `decision` is empty.
        """
        try:
            counts, unseen = np.asarray(states), np.atleast_1d(pending)
        except ValueError as error:
            raise InputError(
                "Rows must be of one length. Fill up pending counts with -1."
            ) from error
        rows, shape = self._rows_of(counts), counts.shape[:-1]
        if unseen.shape[:-1] not in ((), shape) or unseen.size and unseen.dtype.kind not in "iu":
            raise InputError(
                "Pending counts must be integers, in one row or in a row for each state, "
                f"not {unseen.dtype.name} values of shape {unseen.shape}."
            )
        width = unseen.shape[-1]
        unseen = np.broadcast_to(unseen.astype(np.int64), (*shape, width)).reshape(len(rows), width)
        return plans_of(self.answers(rows, unseen), self.problem.randomize).reshape(shape)

    def answers(self, states: Ints, pending: Ints) -> Ints:
        """A row for each situation: its cohort's size, its code and its decision."""
        numbers, histories = located(self.problem, states, pending)
        answers = np.empty((3, len(states)), np.int64)
        for number, some in groups(numbers):
            cohort, own = self.cohorts[number], states[some]
            answers[0, some] = cohort.size
            answers[1, some] = self.codes_in(cohort, own, histories[some])
            answers[2, some] = self.decisions_in(cohort, own)
        return answers.T

    def decisions_in(self, cohort: Cohort, states: Ints) -> NDArray[np.int8]:
        """By the stops that it was solved for. They are ABSENT if the cohort makes no look."""
        if cohort.seen not in self._stops.look:
            return np.full(len(states), ABSENT, np.int8)
        at = self._stops.look.index(cohort.seen)
        return decisions_in(self._stops, at, self.problem.priors, states)

    def codes_of(self, cohort: Cohort) -> NDArray[Any]:
        codes = np.empty(cells_in(cohort, self.symmetric), self._codes.dtype)
        for part, start in enumerate(range(0, len(codes), self._length)):
            codes[start : start + self._length] = self._read(cohort, part)
        return codes

    def _codes_at(self, cohort: Cohort, cells: Ints) -> NDArray[Any]:
        codes = np.empty(len(cells), np.uint16)
        for part, some in groups(cells // self._length):
            codes[some] = self._chunk(cohort, part)[cells[some] % self._length]
        return codes

    def _attach(self, root: h5py.File) -> None:
        problem, self.symmetric = self.problem, bool(root.attrs["symmetric"])
        digest = text_of(_sealed(self._header, self.symmetric)["digest"])
        require(text_of(root.attrs["digest"]) == digest, "its header has been changed")
        require(self.format_version == LAYOUT.version, "its layout does not fit its version")
        require(min(problem.schedule.cohort, problem.horizon) <= MAX_SIZE, MISFIT)
        efficacy: Any = self.solution.efficacy or ()
        self.schedule = problem.schedule
        self.stopping = self._stops = replace(problem.stopping, efficacy=efficacy)
        self._codes, self._index, self._length = (
            root["codes"],
            root["index"],
            _chunk_length(problem),
        )
        chunks = _chunks_in(problem, self.symmetric)
        self._firsts = (sum(chunks) - np.cumsum(chunks)).tolist()
        shapes = (sum(chunks) * self._length,), (sum(chunks),)
        require((self._codes.shape, self._index.shape) == shapes, MISFIT)
        require((self._codes.dtype, self._index.dtype) == (_kind(problem), ENTRY), MISFIT)
        self._chunk = lru_cache(1024)(self._read)

    def _first_action(self) -> int:
        first, solution = self.lookup(0, 0, 0, 0), self.solution
        same = (first.plan, first.other_plan) == (solution.plan, solution.other_plan)
        require(same, "its header gives another first plan")
        lead = 0 if first.other_plan is not None else 2 * first.plan - first.cohort_size
        return Action.C if lead > 0 else Action.D if lead < 0 else Action.EITHER

    def _read(self, cohort: Cohort, part: int) -> NDArray[Any]:
        number = self._firsts[cohort.number] + part
        count = min(cells_in(cohort, self.symmetric) - part * self._length, self._length)
        with self._reading():
            codes: NDArray[Any] = self._codes[number * self._length : number * self._length + count]
            if self._index[number].item() != (cohort.number, _crc(cohort, part, codes)):
                raise ValueError("a checksum does not match")
            tossed, _ = plan_in(int((codes * (~codes & 1)).max()))
            sound = 0 < codes.min() <= codes.max() <= code_of(cohort.size, 0)
            require(sound and 2 * tossed < cohort.size, "it holds an impossible plan")
        return codes

    def _read_all(self) -> None:
        for cohort, chunks in zip(
            self.cohorts, _chunks_in(self.problem, self.symmetric), strict=True
        ):
            for part in range(chunks):
                self._read(cohort, part)

    def _recheck(self) -> None:
        from ..recheck import recheck_regret  # only these need SciPy
        from .recheck import recheck_plans

        recheck_regret(self._header)
        recheck_plans(self)

    def _forget(self) -> None:
        self._chunk.cache_clear()
