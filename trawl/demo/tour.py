"""Runs each chapter of the demo against one made-up web, on one fleet."""

import socket
import tempfile
from importlib import import_module
from pathlib import Path

from core.errors import TrawlError
from core.store.queue import presence
from trawl.demo.loopback import Web
from trawl.demo.stage import Stage
from trawl.session import connected

# Modules of this package, each with a `play(stage)`. The census comes last: its finds end the demo.
CHAPTERS = [
    "spider",
    "warm",
    "posts",
    "census",
]


def run_tour() -> None:
    with (
        connected(redis=True) as session,
        tempfile.TemporaryDirectory(prefix="trawl-demo-") as folder,
        Web(Path(folder)) as web,
    ):
        if others := {worker.machine for worker in presence.workers(session.store)} - {socket.gethostname()}:
            raise TrawlError(
                f"workers on {min(others)} would take the demo's work, and cannot reach its web on this machine. "
                "Unset TRAWL_MONGO_URL and TRAWL_REDIS_URL for the demo"
            )
        stage = Stage(session, web, Path(folder))
        for chapter in CHAPTERS:
            import_module(f"{__package__}.{chapter}").play(stage)
