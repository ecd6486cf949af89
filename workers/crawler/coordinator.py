"""What one task of a run does for all: keep the run open, begin its next phase, and call for helpers."""

from contextlib import suppress
from time import monotonic

from redis import RedisError

from trawl.core.store import runs
from trawl.core.store.crawl import tasks
from trawl.core.store.crawl.frontier import UNFINISHED
from trawl.core.store.queue import ledger, presence
from trawl.core.store.queue.dispatch import dispatch
from trawl.core.store.queue.ledger import Batch
from trawl.workers.crawler.job import SiteJob

WORTH_SHARING = 5.0  # seconds of known work left, at this task's own rate


class Coordinator:
    def __init__(self, job: SiteJob, batch: Batch) -> None:
        self._job, self._crawl, self._store, self._batch = job, job.crawl, job.crawl.store, batch
        self.active = tasks.is_coordinator(self._store, batch)
        if self.active:
            self._crawl.frontier.prepare()
        self.draining = False  # the job is being asked for its next phase
        self.complete = False  # and it had none
        self._estimate_at = monotonic() + 0.5
        self._helpers = self._remaining = 0

    def confirm(self) -> bool:
        """Whether this task is still the coordinator. A command that carries the run on adds a newer one."""
        self.active = self.active and tasks.is_coordinator(self._store, self._batch)
        return self.active

    def next_phase(self) -> None:
        """Ask the job for more. It may read a long cursor, which an outage ends, so it is asked again after one."""
        try:
            self.complete = not (self._store.retry(self._job.drained) or self._crawl.frontier.has(UNFINISHED))
        finally:
            self.draining = False

    def estimate(self) -> None:
        """Set the run's total, unless that was done a moment ago."""
        crawl, began = self._crawl, monotonic()
        if self.complete or began >= self._estimate_at:
            done = sum(ledger.tally(self._store, crawl.run).values())
            self._remaining = crawl.frontier.remaining(crawl.options.max)
            runs.update(self._store, crawl.run.id, total=done + (self._remaining if self._job.adds_records() else 0))
            self._estimate_at = monotonic() + max(1, 100 * (monotonic() - began))

    def call_helpers(self, useful: int, opened: int, rate: float) -> None:
        """Add tasks until there are `useful` in place of `opened`. A short job is over before a helper is warm."""
        if useful > opened and self._remaining >= WORTH_SHARING * rate:
            with suppress(RedisError):
                wanted = min(useful, len(presence.workers(self._store, self._batch.queue))) - opened
                if wanted > 0:
                    numbers = range(self._helpers, self._helpers + wanted)
                    tasks.add_helpers(self._store, self._crawl.run, self._batch, numbers)
                    self._helpers += wanted
                    dispatch(self._store, self._batch.run)

    def hand_over(self) -> None:
        if self.active:
            tasks.add_coordinator(self._store, self._crawl.run, after=self._batch)
            self.active = False
