"""What a process asks of the operating system."""

import ctypes
import gc
import os
import platform
import resource
import sys
from pathlib import Path

SPARE_DESCRIPTORS = 64  # for the databases, the resolver and files
_PR_SET_PDEATHSIG = 1
_M_MXFAST, _M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = 1, -1, -2, -3, -8


def die_with_parent(parent: int, signal_number: int) -> None:
    """Have Linux send this process a signal when its parent ends. The request survives exec."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal_number)
    if os.getppid() != parent:
        os._exit(1)


def raise_descriptor_limit() -> int:
    """Take as many descriptors as this user may have, and return the number."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (65536, 10240):  # macOS calls the hard limit infinite, yet refuses large values
        limit = wanted if hard == resource.RLIM_INFINITY else min(hard, wanted)
        if limit <= soft:
            break
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
        except (OSError, ValueError):
            continue
        return limit
    return soft


def descriptor_budget() -> int:
    """How many connections to sites this process may hold."""
    return max(8, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - SPARE_DESCRIPTORS)


def tune_for_churn() -> None:
    """Tune a process that makes and drops thousands of connections a second."""
    gc.set_threshold(100_000, 10, 10)  # more than the visits under way hold, which would be searched in vain
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MXFAST, 0)  # OpenSSL's many small blocks would be merged again and again
        libc.mallopt(_M_TRIM_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TOP_PAD, 4 << 20)


def tune_for_pages() -> None:
    """Tune a process whose threads build and drop a tree for each page: fresh memory costs more than parsing."""
    gc.set_threshold(20_000, 10, 10)
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 16 << 20)


def machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()


def resident_memory(pid: int) -> int:
    """The memory in use, in bytes; 0 if the system does not tell."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize()
    except OSError:
        return 0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
