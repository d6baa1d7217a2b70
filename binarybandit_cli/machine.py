"""What this process may use: CPUs, memory and disk, within its cgroup's limits."""

import math
import os
import resource
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import psutil

from .errors import BanditError

_cap: ContextVar[int | None] = ContextVar("cap", default=None)


def size_text(size: float) -> str:
    """A number of bytes, as people say it."""
    power = min(int(math.log10(max(size, 1)) // 3), 4)
    amount = size / 1000**power
    return f"{amount:.{int(power > 0 and amount < 100)}f} {['B', 'kB', 'MB', 'GB', 'TB'][power]}"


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


def available_memory(root: Path = Path("/")) -> int:
    """The bytes that this process can still take."""
    room = [psutil.virtual_memory().available]
    if cap := _cap.get():
        room.append(cap - psutil.Process().memory_info().rss)
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        room.append(address_space - psutil.Process().memory_info().vms)
    for group in _cgroups(root):
        limit = _words(group / "memory.max") + _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            words = _words(group / "memory.stat")
            usage = dict(zip(words[::2], words[1::2], strict=True))
            room.append(int(limit[0]) - int(usage.get("anon") or usage.get("total_rss") or 0))
    return max(min(room), 0)


@contextmanager
def memory_capped(size: int | None) -> Iterator[None]:
    """Take this as the process's limit, as a cluster's worker must."""
    token = _cap.set(size)
    try:
        yield
    finally:
        _cap.reset(token)


def require_memory(job: str, size: float, remedy: str) -> None:
    if size > (free := available_memory()):
        raise BanditError(
            f"{job} needs about {size_text(size)} of memory, and {size_text(free)} is available. "
            f"{remedy}"
        )


def require_disk(path: Path, size: float, remedy: str) -> None:
    if size > (free := shutil.disk_usage(path.resolve().parent).free):
        raise BanditError(
            f"{path} needs about {size_text(size)} of disk, and {size_text(free)} is free there. "
            f"{remedy}"
        )
