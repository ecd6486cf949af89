"""Makes a job on the site crawler a kind, as the ledger and the retry worker know one."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import asdict
from functools import partial

from trawl.core.entries import ROBOTS
from trawl.core.jobs.site_options import RenderOptions, SiteOptions
from trawl.core.net.fetch.fetcher import Fetcher, Response
from trawl.core.net.fetch.http_fetcher import HttpFetcher
from trawl.core.outcomes import Outcome
from trawl.core.parse.robots import Robots
from trawl.core.processes import tune_for_pages
from trawl.core.store import runs
from trawl.core.store.connections import Document, Store
from trawl.core.store.crawl import tasks
from trawl.core.store.crawl.frontier import Frontier
from trawl.core.store.queue import dead_letters
from trawl.core.store.queue.ledger import Batch, Key
from trawl.core.store.runs import Run
from trawl.workers.crawler.crawl import Crawl
from trawl.workers.crawler.job import SiteJob
from trawl.workers.crawler.pipeline import Pipeline
from trawl.workers.crawler.scheduler import TaskScheduler
from trawl.workers.crawler.task import CrawlTask
from trawl.workers.runtime.context import JobContext
from trawl.workers.runtime.kind import Kind, kind_named

_OVERLAPPING = ("sites", "posts")  # the queues whose workers do several runs at once


class SiteKind(Kind):
    """What a worker runs for a job that crawls sites: the crawler, with the hooks of a `SiteJob`."""

    def __init__(self, job_type: type[SiteJob]) -> None:
        self._job_type = job_type

    def work(self, context: JobContext, run: Run, batch: Batch) -> None:
        tune_for_pages()
        if (
            batch.suspect or batch.queue not in _OVERLAPPING
        ):  # a suspect runs alone, so that its next failure is its own
            self.crawl(context, run, batch)
        else:
            TaskScheduler(context, partial(self._work_alongside, run)).work(run, batch)

    def crawl(self, context: JobContext, run: Run, batch: Batch) -> None:
        """Do one batch, and take on no other."""
        store, options = context.store, self._options(run)
        with closing(self.fetcher(store, run, options)) as fetcher:
            CrawlTask(context, batch, Pipeline(store, run, options, self._job_type, fetcher)).work()

    def fetcher(self, store: Store, run: Run, options: SiteOptions) -> Fetcher:
        """What makes the run's requests."""
        if isinstance(options, RenderOptions) and options.render:
            from trawl.core.browser.fetcher import BrowserFetcher  # it loads Playwright

            return BrowserFetcher(options, store.settings, run.witnesses)
        return HttpFetcher(options, store.settings.cache, run.witnesses)

    def unfinished(self, store: Store, run: Run, batch: Batch) -> list[Key]:
        return [entry.key for entry in Frontier(store, run).held_by(batch)]

    def finished(self, store: Store, run: Run, batch: Batch, parts: list[list[Key]]) -> list[Key]:
        if tasks.is_coordinator(store, batch):
            tasks.add_coordinator(store, run, after=batch)
        return []

    def give_up(self, store: Store, run: Run, batch: Batch) -> None:
        job = self._job_type(Crawl(store, run, self._options(run)))
        cause = batch.verdict
        entries = job.crawl.frontier.take_over(batch)
        if tasks.is_coordinator(store, batch):
            if not entries:  # no URL is at fault, so a successor would fail in the same way
                runs.fail(store, run.id, cause)
            tasks.add_coordinator(store, run, after=batch)
        given_up = []
        for entry in entries:
            entry.attempts = batch.failures
            if entry.role == ROBOTS:
                job.crawl.frontier.keep_robots(asdict(Robots(entry.url, error=cause, outcome=Outcome.FAILED.value)))
            record = None if entry.role == ROBOTS else job.failed(entry, Response(entry.url, Outcome.FAILED, cause))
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
            tasks.add_coordinator(store, run)
            runs.update(store, run.id, witnesses={})
            runs.activate(store, run.id, [runs.State.DONE, *runs.ACTIVE])
        return max(dead_letters.requeue(store, run.id, batch=batch), int(redone > 0))

    def _work_alongside(self, first: Run, context: JobContext, run: Run, batch: Batch) -> None:
        kind = self if run.kind == first.kind else kind_named(run.kind)  # the queue also holds other kinds
        (kind.crawl if isinstance(kind, SiteKind) else kind.work)(context, run, batch)

    def _options(self, run: Run) -> SiteOptions:
        return self._job_type.options_type.from_document(run.options)
