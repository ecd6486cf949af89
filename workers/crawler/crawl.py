"""A site crawl as one slice sees it: what a job may ask of the crawler."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from core.entries import Entry, robots_entry
from core.jobs.options import SiteOptions
from core.net.fetch.fetcher import Consumer, Response
from core.parse.robots import Robots
from core.pieces import in_pieces
from core.store import runs
from core.store.connections import Store
from core.store.crawl.frontier import Frontier
from core.store.crawl.politeness import PolitenessLimiter
from core.store.runs import Run
from workers.crawler.job import Request

T = TypeVar("T")


class Halted(Exception):
    """The slice is ending, so this visit is left to another."""


class Crawl:
    """Any thread may call these. Each waits out an outage of the database."""

    def __init__(self, store: Store, run: Run, options: SiteOptions) -> None:
        self.store = store
        self.run = run
        self.options = options
        self.details = run.details  # as of a second ago at most
        self.frontier = Frontier(store, run)
        self.turns = PolitenessLimiter(store)
        self.halted = threading.Event()  # no new visit begins
        self.stopped = threading.Event()  # nor does a further request of a visit that is under way
        self.braked_at = 0.0  # when this slice last paused or slowed a site
        self.error: str | None = None
        self.fetch: Callable[[Entry, Request, Consumer], Response]  # a further request within a visit; set by the slice
        self._robots: dict[str, Robots] = {}
        self._warned: set[str] = set()

    def patiently(self, operation: Callable[[], T]) -> T:
        return self.store.retry(operation)

    def add(self, entries: Iterable[Entry]) -> int:
        """Any number, from a generator if need be. Returns how many were new."""
        return sum(self.store.retry(partial(self.frontier.add, piece)) for piece in in_pieces(entries, 5000))

    def remember(self, **details: Any) -> None:
        """Set fields of the run's `details`. A dotted name sets a field within a field."""
        values = {f"details.{name}": value for name, value in details.items()}
        self.store.retry(lambda: runs.update(self.store, self.run.id, **values))
        if run := self.store.retry(lambda: runs.brief(self.store, self.run.id)):
            self.details = run.details

    def warn(self, warning: str) -> None:
        """Shown once, in the summary and in `status`."""
        if warning not in self._warned:
            self._warned.add(warning)
            self.store.retry(lambda: runs.warn(self.store, self.run.id, warning))

    def stop(self, error: str) -> None:
        """Fail the run, once the visits under way are stored. The same command carries on with it."""
        self.error = self.error or error
        self.halt_now()

    def halt_now(self) -> None:
        self.halted.set()
        self.stopped.set()

    def pause(self, site: str, seconds: float) -> None:
        """No worker of any run begins a request to the site for this long."""
        self.store.retry(lambda: self.turns.pause(site, seconds))
        self.braked_at = monotonic()

    def slow(self, site: str, delay: float, lasting: float) -> None:
        """For `lasting` seconds, requests to the site go one at a time, `delay` seconds apart or more."""
        self.store.retry(lambda: self.turns.slow(site, delay, lasting))
        self.braked_at = monotonic()

    def robots(self, url: str) -> Robots | None:
        """The robots.txt that governs a URL, if it has been asked for."""
        address = robots_entry(url).url
        if address not in self._robots:
            stored = self.store.retry(lambda: self.frontier.robots.find_one({"_id": address}))
            if stored is None:
                return None
            self._robots[address] = Robots(**{field.name: stored[field.name] for field in fields(Robots)})
        return self._robots[address]

    def keep_robots(self, robots: Robots) -> None:
        self.store.retry(lambda: self.frontier.keep_robots(robots.url, asdict(robots)))
        self._robots[robots.url] = robots
