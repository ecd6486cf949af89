"""One job, as its work horse sees it."""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from core.store.connections import Store, patiently

T = TypeVar("T")

STALL_SECONDS = 15  # shorter than a lease, so that a hang is reported as one


class Stopped(Exception):
    """The worker was told to stop while its database was away. The lease will lapse by itself."""


@dataclass
class JobContext:
    store: Store
    job: str
    worker: str
    spare_batches: int = 0  # how many more it may take on before its worker is recycled
    stopping: bool = False  # the worker wants to stop: save, release and return

    def beat(self, seconds: float = STALL_SECONDS) -> None:
        """Promise the next sign of life within `seconds`. If none comes, the kernel ends this horse."""
        signal.alarm(round(seconds) + 1)

    def patiently(self, operation: Callable[[], T]) -> T:
        """Run an idempotent database operation, waiting out any outage."""
        return patiently(operation, self._waiting)

    def _waiting(self) -> None:
        self.beat(2 * STALL_SECONDS)
        if self.stopping:
            raise Stopped
