"""Runs each part of the demo against one made-up web, on one fleet."""

import socket
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from trawl.core.errors import TrawlError
from trawl.core.store.queue import presence
from trawl.demo.context import Demo
from trawl.demo.loopback import Web
from trawl.operations.session import Session

# Modules of this package, each with a `show(demo)`. The census comes last: its finds end the demo.
PARTS = ["spider", "warm", "posts", "census"]


def run_tour(session: Session, say: Callable[[str], None], run_command: Callable[[list[str]], int | None]) -> None:
    with tempfile.TemporaryDirectory(prefix="trawl-demo-") as folder, Web(Path(folder)) as web:
        if others := {worker.machine for worker in presence.workers(session.store)} - {socket.gethostname()}:
            raise TrawlError(
                f"workers on {min(others)} would take the demo's work, and cannot reach its web on this machine. "
                "Unset TRAWL_MONGO_URL and TRAWL_REDIS_URL for the demo"
            )
        demo = Demo(session, web, Path(folder), say, run_command)
        for part in PARTS:
            import_module(f"{__package__}.{part}").show(demo)
