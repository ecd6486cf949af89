"""Makes a job on the site crawler a kind, as the ledger and the retry worker know one."""

from collections.abc import Collection, Mapping
from contextlib import closing

from core.entries import ROBOTS
from core.net.pages import Fetcher, Page
from core.net.robots import Robots
from core.outcomes import Outcome
from core.processes import tune_for_pages
from core.store import letters, runs, slices
from core.store.connections import Document, Store
from core.store.frontier import Frontier
from core.store.ledger import Batch, Key
from core.store.runs import Run
from workers.kinds import Kind
from workers.shift import Shift
from workers.sites.crawl import Crawl
from workers.sites.job import SiteJob
from workers.sites.slice import Slice


class SiteKind(Kind):
    def __init__(self, job_type: type[SiteJob]) -> None:
        self._job_type = job_type

    def work(self, shift: Shift, run: Run, batch: Batch) -> None:
        tune_for_pages()
        job = shift.patiently(lambda: self._job(shift.store, run))
        with closing(Fetcher(job.crawl.options, shift.store.settings.cache, run.witnesses)) as fetcher:
            Slice(shift, batch, job.crawl, job, fetcher).work()

    def unfinished(self, store: Store, run: Run, batch: Batch) -> list[Key]:
        return [entry.key for entry in Frontier(store, run).held_by(batch)]

    def finished(self, store: Store, run: Run, batch: Batch, parts: list[list[Key]]) -> list[Key]:
        if slices.is_lead(store, batch):
            slices.add_lead(store, run, after=batch)
        return []

    def give_up(self, store: Store, run: Run, batch: Batch) -> None:
        job = self._job(store, run)
        cause = batch.verdict
        entries = job.crawl.frontier.held_by(batch)
        if slices.is_lead(store, batch):
            if not entries:  # no URL is at fault, so a successor would fail in the same way
                runs.fail(store, run.id, cause)
            slices.add_lead(store, run, after=batch)
        given_up = []
        for entry in entries:
            entry.attempts = batch.failures
            if entry.role == ROBOTS:
                job.crawl.keep_robots(Robots(entry.url, error=cause, outcome=Outcome.FAILED.value))
            record = None if entry.role == ROBOTS else job.failed(entry, Page(entry.url, Outcome.FAILED, cause))
            given_up.append((entry, record))
        job.crawl.frontier.finish(batch, given_up)

    def count(self, store: Store, run: Run, batch: Batch) -> Mapping[str, int]:
        return Frontier(store, run).count(batch.id)

    def requeue(self, store: Store, run: Run, outcomes: Collection[str] = (), batch: str | None = None) -> int:
        frontier = Frontier(store, run)
        scope: Document = {"batch": batch} if batch else {}
        again = scope | {"outcome": {"$in": [Outcome.FAILED, *outcomes]}}
        redone = 0
        if frontier.has(again):
            frontier.forget_robots({"error": {"$ne": None}})
            redone = frontier.redo(again)
            slices.add_lead(store, run)
            runs.update(store, run.id, witnesses={})
            runs.activate(store, run.id, [runs.State.DONE, *runs.ACTIVE])
        return max(letters.requeue(store, run.id, batch=batch), int(redone > 0))

    def _job(self, store: Store, run: Run) -> SiteJob:
        return self._job_type(Crawl(store, run, self._job_type.options_type.from_document(run.options)))
