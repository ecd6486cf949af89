"""The programs that make up one machine's fleet, and how each is started."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from trawl.core.processes import machine_memory, usable_cores
from trawl.core.settings import Settings
from trawl.core.store.queue.presence import RENDER
from trawl.deploy import servers

MONGODB, REDIS, RETRY, WEB = "mongodb", "redis", "retry", "web"
SERVERS = frozenset({MONGODB, REDIS})
DEFAULT_MAX_JOBS = 200  # a core is idle while its worker sees out the silent hosts of its last batch
DEFAULT_SITE_WORKERS = 2
SUPERVISED = "TRAWL_SUPERVISED"  # set for the programs below, whose servers are not theirs to start or stop
# With -P, no module in the working directory can shadow Trawl or a library.
PYTHON_MODULE = [sys.executable, "-P", "-m"]


@dataclass(frozen=True)
class Program:
    name: str
    argv: list[str]


def default_workers(queue: str) -> int:
    """How many to start. A census worker fills a core; two on one cost a tenth more, by sharing its CPU cache."""
    if queue == RENDER:  # its browser fills two cores or more
        return min(4, max(1, usable_cores() // 4))
    return min(16, usable_cores()) if queue == "census" else DEFAULT_SITE_WORKERS


def workers(queue: str, count: int, max_jobs: int = DEFAULT_MAX_JOBS) -> list[Program]:
    argv = [*PYTHON_MODULE, "trawl", "worker", queue, "--max-jobs", str(max_jobs)]
    return [Program(f"{queue}-{number}", argv) for number in range(1, count + 1)]


def queue_of(name: str) -> str | None:
    return name.rpartition("-")[0] or None


def retry_worker() -> Program:
    return Program(RETRY, [*PYTHON_MODULE, "trawl", "retry-worker"])


def web(arguments: list[str]) -> Program:
    return Program(WEB, [*PYTHON_MODULE, "trawl", "serve", *arguments])


def socket_of(settings: Settings, server: str) -> Path:
    return settings.sockets / ("mongo.sock" if server == MONGODB else "redis.sock")


def server(settings: Settings, name: str, tell: Callable[[str], None]) -> Program:
    """MongoDB or Redis, on a socket in a private folder and no port: it admits its owner alone, and never clashes."""
    socket = str(socket_of(settings, name))
    if name == REDIS:  # it saves nothing, because the ledger refills it
        flags = ["--port", "0", "--unixsocket", socket, "--unixsocketperm", "700", "--save", "", "--appendonly", "no"]
        return Program(name, [str(servers.program(settings, "redis-server", tell)), *flags])
    data = settings.home / "mongodb"
    data.mkdir(mode=0o700, exist_ok=True)
    memory = machine_memory() / 2**30
    flags = ["--dbpath", str(data), "--bind_ip", socket, "--nounixsocket", "--quiet"]
    flags += ["--wiredTigerCacheSizeGB", f"{min(4, max(0.25, memory / 5)):.2f}"]  # the workers need memory too
    flags += ["--setParameter", "diagnosticDataCollectionEnabled=false"]
    # Past its first 250, a file that is not in use gives up its descriptor after 10 s rather than ten minutes.
    for parameter in ("wiredTigerFileHandleCloseIdleTime=10", "wiredTigerFileHandleCloseScanInterval=2"):
        flags += ["--setParameter", parameter]
    # conda-forge's is a debug build, whose newer engine writes every row of a $group to disk.
    flags += ["--setParameter", "internalQueryFrameworkControl=forceClassicEngine"]
    return Program(name, [str(servers.mongod_for(settings, data, tell)), *flags])
