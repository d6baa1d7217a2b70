"""What reading any design file involves: opening it, checking states, and noticing damage."""

import os
import stat
import threading
import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, ClassVar, Self

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Ints
from ..design import Design
from ..errors import DamagedFileError, InputError
from ..runtime.files import PathLike
from .header import FORMAT, Disagreement, Header, Layout, fingerprint, require, text_of

MISFIT = "its datasets do not fit the horizon and priors in its header"

_DAMAGE = OSError, LookupError, ValueError, RuntimeError, TypeError, AttributeError, OverflowError


@contextmanager
def trusting(path: str) -> Iterator[None]:
    """Whatever HDF5 cannot make sense of is damage."""
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        fault = "truncated" if "truncated" in str(error) else "damaged"
        if isinstance(error, Disagreement):
            fault = f"damaged: {error}"
        raise DamagedFileError(
            f"{path} is {fault}. Copy it again, or solve it again with --force."
        ) from error


def _not_a_design(path: str) -> InputError:
    return InputError(f"{path} is not a design file. Make one with bb solve --out.")


def _open_bytes(path: str) -> BinaryIO:
    try:
        if stat.S_ISREG(os.stat(path).st_mode) and h5py.is_hdf5(path):
            return open(path, "rb", buffering=0)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else "it is not a design file"
        raise InputError(f"Cannot read {path}: {reason}.") from error
    raise _not_a_design(path)


def open_as(path: PathLike, kinds: Callable[[], Iterator[type["DesignFile"]]]) -> "DesignFile":
    """Open a file with the reader of its layout."""
    path = os.fspath(path)
    with ExitStack() as stack, trusting(path):
        file = stack.enter_context(_open_bytes(path))  # given a name, HDF5 would take a lock
        root = stack.enter_context(h5py.File(file, "r"))
        attributes = dict(root.attrs)
        if text_of(attributes.get("format")) != FORMAT:
            raise _not_a_design(path)
        version, layout = attributes["format_version"], text_of(attributes["layout"])
        require(isinstance(version, np.integer) and version > 0, "it has no format version")
        kind = next((kind for kind in kinds() if kind.layout.name == layout), None)
        if kind is None or version > kind.layout.version:
            raise InputError(
                f"{path} was written by a newer bb (format version {version}; this one reads "
                f"up to {max(kind.layout.version for kind in kinds())}). Upgrade bb to read it."
            )
        header = Header.from_attributes(attributes)
        require(kind.layout.holds(header.problem), "its layout does not fit its problem")
        return kind(path, root, header, stack.pop_all())


class DesignFile(Design):
    """A stored design. It reads only what a question needs, and checks all that it reads."""

    layout: ClassVar[Layout]

    def __init__(self, path: str, root: h5py.File, header: Header, stack: ExitStack) -> None:
        self.path = self.label = path
        self.problem, self.precision, self.solution = self._header = header
        self._close = weakref.finalize(self, stack.close)
        self._lock = threading.Lock()
        with ExitStack() as unless_sound, self._reading():
            unless_sound.callback(self._close)
            self.format_version = int(root.attrs["format_version"])
            self._attach(root)
            first = self._first_action()
            require(first == self.solution.action, "its header gives another first action")
            unless_sound.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._close()
            self._forget()

    @property
    def fingerprint(self) -> str:
        """The same for two files exactly when they solve the same problem."""
        return fingerprint(self.problem, self.precision)

    def but(self, **changes: Any) -> Self:
        """The copy shares the open file, which stays open for as long as either is in use."""
        return super().but(_original=self, **changes)

    @abstractmethod
    def lookup(self, *counts: Any) -> Any:
        """What to do, given the successes and failures on each arm in turn."""

    @abstractmethod
    def lookup_many(self, states: ArrayLike) -> NDArray[Any]:
        """The same for each row of an integer array."""

    def verify(self) -> None:
        """Check every stored byte that an answer depends on, and that they suit the header."""
        with self._reading():
            self._read_all()
            self._recheck()

    def _rows_of(self, states: ArrayLike) -> Ints:
        """States of any shape as rows, if a subject is still to be allocated in each."""
        counts, width = np.asarray(states), len(self.problem.counts)
        if counts.shape[-1:] != (width,) or counts.dtype.kind not in "iu":
            raise InputError(
                f"States must be integers in an array with {width} columns, "
                f"not {counts.dtype.name} values of shape {counts.shape}."
            )
        rows = counts.reshape(-1, width)
        late = sum(rows.T, np.zeros(len(rows))) >= self.problem.horizon
        if late.any() or rows.min(initial=0) < 0:
            self.problem.state(rows[(late | (rows < 0).any(axis=1)).argmax()].tolist())
        return rows.astype(np.int64)

    @abstractmethod
    def _recheck(self) -> None:
        """Hold the answer and some of what is stored against the problem."""

    @abstractmethod
    def _attach(self, root: h5py.File) -> None:
        """Find the layout's datasets and attributes, and `require` that they fit the problem."""

    @abstractmethod
    def _first_action(self) -> int: ...

    @abstractmethod
    def _read_all(self) -> None: ...

    @abstractmethod
    def _forget(self) -> None:
        """Free what was unpacked."""

    @contextmanager
    def _reading(self) -> Iterator[None]:
        if not self._close.alive:
            raise InputError(f"The design {self.path} has been closed.")
        with trusting(self.path):
            yield


class ActionFile(DesignFile):
    """A stored design for immediate outcomes, which has an action for each state."""

    @property
    def only_tosses_for_ties(self) -> bool:
        return self.problem.randomize == 1

    def lookup(self, *counts: Any) -> int:
        """The best arms, as a bit mask, given the successes and failures on each arm in turn."""
        state = self.problem.state(counts[0] if len(counts) == 1 else counts)
        return int(self.lookup_many([state])[0])

    def lookup_many(self, states: ArrayLike) -> NDArray[np.uint8]:
        """The same for each row of an integer array."""
        counts = np.asarray(states)
        rows = self._rows_of(counts)
        with self._lock:
            return self._actions(rows).reshape(counts.shape[:-1])

    def _first_action(self) -> int:
        return int(self._actions(np.zeros((1, len(self.problem.counts)), np.int64))[0])

    def _recheck(self) -> None:
        from .recheck import recheck_actions, recheck_regret  # only these need SciPy

        recheck_regret(self._header)
        recheck_actions(self._header, self.lookup_many)

    @abstractmethod
    def _actions(self, states: Ints) -> NDArray[np.uint8]: ...
