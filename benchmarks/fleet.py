"""A fleet in a scratch folder, and the measurements that benchmarks take of it."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from trawl.core.settings import Settings
from trawl.core.store.connections import Store
from trawl.deploy.fleet import LocalFleet

TRAWL = [sys.executable, "-P", "-m", "trawl"]


def timed(*argv: object) -> tuple[float, str]:
    """A whole command's wall time, and its output."""
    began = time.monotonic()
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return time.monotonic() - began, done.stdout


def median_seconds(action: Callable[[], object], times: int = 7) -> float:
    spans = []
    for _ in range(times):
        began = time.monotonic()
        action()
        spans.append(time.monotonic() - began)
    return statistics.median(spans)


@contextmanager
def scratch_home() -> Iterator[Path]:
    """A folder that every `trawl` started inside the block uses, with its own servers."""
    with tempfile.TemporaryDirectory(prefix="trawl-benchmark-") as folder:
        for name in [name for name in os.environ if name.startswith("TRAWL_")]:
            del os.environ[name]
        os.environ["TRAWL_HOME"] = folder
        try:
            yield Path(folder)
        finally:
            timed(*TRAWL, "down")


def store() -> Store:
    return Store(Settings.from_environment())


def programs() -> dict[str, psutil.Process]:
    return {
        name: psutil.Process(pid)
        for name, pid in LocalFleet(Settings.from_environment(), print).running().items()
        if pid
    }


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def largest_worker_mb(supervisord: psutil.Process, queue: str = "census") -> float:
    """The resident size of the largest worker of a queue with its horse, shared pages counted twice."""
    sizes = [0]
    for child in supervisord.children():
        with suppress(psutil.NoSuchProcess):
            if queue in child.cmdline():
                sizes.append(sum(each.memory_info().rss for each in (child, *child.children())))
    return max(sizes) / 1e6
