"""One job, as its work horse sees it."""

import signal
import traceback
from dataclasses import dataclass

from trawl.core.store.connections import Store
from trawl.core.store.retrying import RetryingStore

STALL_SECONDS = 15  # shorter than a lease, so that a hang is reported as one


class Stopped(Exception):
    """The worker was told to stop while its database was away. The lease will lapse by itself."""


@dataclass
class JobContext:
    store: Store  # waits out an outage with the heartbeat going, or raises Stopped
    job: str
    worker: str
    spare_batches: int = 0  # how many more it may take on before its worker is recycled
    stopping: bool = False  # the worker wants to stop: save, release and return
    takes_more: bool = False  # the job itself takes on the runs that wait, so no task need make way for them
    company: int = 1  # the tasks that share its process

    def __post_init__(self) -> None:
        self.store = RetryingStore(self.store, self._waiting)

    def beat(self, seconds: float = STALL_SECONDS) -> None:
        """Promise the next sign of life within `seconds`. If none comes, the kernel ends this horse."""
        signal.alarm(round(seconds) + 1)

    def cause_of(self, error: Exception) -> str:
        """What the dead letter is to say of a batch that raised."""
        return self.store.settings.redact("".join(traceback.format_exception(error)))[-3500:]

    def _waiting(self) -> None:
        self.beat(2 * STALL_SECONDS)
        if self.stopping:
            raise Stopped
