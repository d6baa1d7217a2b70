"""What this process may use: CPUs, memory and disk, within its cgroup's limits."""

import ctypes
import math
import os
import resource
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil
from rich import filesize

from ..errors import BanditError

PROCESS = 160_000_000  # the memory of Python and the libraries, which every forecast includes
DOUBT = 1.3  # a forecast may be this many times what the job takes

# Address space, which `ulimit -v` counts even if it is never used.
THREAD_SPACE = 48_000_000  # a stack, and a buffer for matrix products
LATE_SPACE = 250_000_000  # the compiler, late imports, and the threads that write files
_M_ARENA_MAX = -8

_cap: ContextVar[int | None] = ContextVar("cap", default=None)
_demands: ContextVar[list[float] | None] = ContextVar("demands", default=None)


class NoRoomError(BanditError):
    """A job needs more memory than there is."""

    def __init__(self, message: str, size: float = 0.0) -> None:
        super().__init__(message)
        self.size = size


def size_text(size: float) -> str:
    return filesize.decimal(int(size))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _cgroups(root: Path) -> Iterator[Path]:
    """The folders of this process's cgroups and of their ancestors, version 1 or 2."""
    for line in _words(root / "proc/self/cgroup"):
        controllers, _, path = line.partition(":")[2].partition(":")
        group = Path(path.lstrip("/"))
        for folder in group, *group.parents:
            yield root / "sys/fs/cgroup" / controllers / folder


def available_cpus(root: Path = Path("/")) -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _cgroups(root):
        files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
        words = [word for name in files for word in _words(group / name)]
        if words and words[0].isdigit():
            cpus = min(cpus, math.ceil(int(words[0]) / int(words[1])))
    return cpus


def address_space() -> float:
    """The bytes that this process can still reserve."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return math.inf
    return max(limit - psutil.Process().memory_info().vms, 0)


def share_one_heap() -> None:
    """Where address space is limited, stop glibc from reserving 64 MB of it for each thread."""
    if address_space() < math.inf:
        with suppress(AttributeError):
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def available_memory(root: Path = Path("/")) -> int:
    """The bytes that this process can still take."""
    room = [psutil.virtual_memory().available, address_space()]
    if cap := _cap.get():
        room.append(cap - psutil.Process().memory_info().rss)
    for group in _cgroups(root):
        limit = _words(group / "memory.max") + _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            words = _words(group / "memory.stat")
            usage = dict(zip(words[::2], words[1::2], strict=True))
            room.append(int(limit[0]) - int(usage.get("anon") or usage.get("total_rss") or 0))
    return int(max(min(room), 0))


@contextmanager
def memory_capped(size: int | None) -> Iterator[None]:
    """Take this as the process's limit, as a cluster's worker must."""
    token = _cap.set(size)
    try:
        yield
    finally:
        _cap.reset(token)


def memory_for_job() -> int:
    """What a forecast may come to. The part of it that the process already holds counts once."""
    return available_memory() + min(psutil.Process().memory_info().rss, PROCESS)


def fits(size: float, reserved: float = 0) -> bool | None:
    """Whether a job with this forecast fits in memory, or None if it is too close to tell.

    Besides its memory, the job reserves so much address space. Under a cap there is no benefit
    of the doubt, since a worker that passes its limit is killed and the job tried again.
    """
    room, doubt = _room(reserved), 1 if _cap.get() else DOUBT
    return True if size <= room else None if size <= doubt * room else False


def _room(reserved: float) -> int:
    return int(max(min(memory_for_job(), address_space() - reserved + PROCESS), 0))


@contextmanager
def demands_noted() -> Iterator[list[float]]:
    """The sizes that are granted in the block."""
    token = _demands.set(sizes := list[float]())
    try:
        yield sizes
    finally:
        _demands.reset(token)


def granted(size: float, reserved: float = 0) -> bool:
    """Whether a job with this forecast may start."""
    if (allowed := fits(size, reserved) is not False) and (sizes := _demands.get()) is not None:
        sizes.append(size)
    return allowed


def require_memory(job: str, size: float, remedy: str, reserved: float = 0) -> None:
    if not granted(size, reserved):
        raise NoRoomError(
            f"{job} needs about {size_text(size)} of memory, and {size_text(_room(reserved))} is "
            f"available. {remedy}",
            size,
        )


def require_disk(path: Path, size: float, remedy: str) -> None:
    """For a file that is to be written, or for files in a folder."""
    if size > (free := shutil.disk_usage(path if path.is_dir() else path.resolve().parent).free):
        raise BanditError(
            f"{path} needs about {size_text(size)} of disk, and {size_text(free)} is free there. "
            f"{remedy}"
        )
