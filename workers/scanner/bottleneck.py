"""Tells what limits a worker's speed on one run, from what has kept it from beginning more visits."""

from collections import deque
from collections.abc import Collection
from statistics import mode

from trawl.core.store.queue.outlook import Cause, Limit, Outlook

SAMPLES = 30  # the latest that count; about three seconds' worth
_TEXTS = {
    Cause.CPU: "the workers' CPU; more cores or machines would help",
    Cause.DATABASE: "the database, which takes results more slowly than they come",
    Cause.RATE: "its --rate",
    Cause.CONCURRENCY: "--concurrency: every slot is waiting for a site's answer",
    Cause.SLOW_SITES: "slow and silent sites, which are given their full --timeout",
}
_URGENCY = [Cause.CPU, Cause.RATE, Cause.CONCURRENCY, Cause.DATABASE, Cause.SLOW_SITES]


class Bottleneck:
    def __init__(self) -> None:
        self._samples: deque[Cause] = deque([Cause.CPU], maxlen=SAMPLES)
        self._queue: Limit | None = None
        self._tail: float | None = None

    def sample(self, causes: Collection[Cause]) -> None:
        """Note what holds back each of the run's batches at this moment."""
        self._samples.append(min(causes, key=_URGENCY.index))

    def update(self, queue: Limit | None, tail: float | None) -> None:
        """Take the visitor's own word on its queues, and on how long its visits will last."""
        self._queue, self._tail = queue, tail

    def outlook(self, under_way: int) -> Outlook:
        cause, queue = mode(self._samples), self._queue
        waiting = cause in (Cause.CONCURRENCY, Cause.SLOW_SITES)
        limit = queue if queue and waiting else Limit(cause, _TEXTS[cause])
        covered = 0 if self._tail is None else under_way
        return Outlook(limit.cause, limit.text, covered, self._tail or 0.0, queue.seconds if queue else 0.0)
