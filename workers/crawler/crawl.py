"""What a job may ask of the crawler: `self.crawl`."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from trawl.core.entries import Entry, robots_entry
from trawl.core.jobs.site_options import SiteOptions
from trawl.core.net.fetch.fetcher import Consumer, Response
from trawl.core.parse.robots import Robots
from trawl.core.store import runs
from trawl.core.store.connections import Store
from trawl.core.store.crawl.cookies import RunCookies
from trawl.core.store.crawl.frontier import Frontier
from trawl.core.store.crawl.politeness import PolitenessLimiter
from trawl.core.store.runs import Run
from trawl.values.cookies import ChainCookies

MAX_EXAMPLES = 5


@dataclass(frozen=True)
class Request:
    """What to ask for an entry."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict)  # not sent on to another site
    follow: int = 0  # redirects to follow within the visit, each politely and by its robots.txt
    method: str = "GET"
    onward: Callable[[str], Mapping[str, str]] | None = None  # the headers for a redirect's target, if not those
    min_timeout: float = 0  # seconds to wait for the head, and for the body, if the options allow less
    cookies: ChainCookies | None = None  # of its chain of redirects; the crawler sets this


class Halted(Exception):
    """The task is ending, so this visit is left to another."""


class Crawl:
    """One task's view of a run. Any thread may use it."""

    def __init__(self, store: Store, run: Run, options: SiteOptions) -> None:
        self.store = store
        self.run = run
        self.options = options
        self.details = run.details  # as of a second ago at most
        self.frontier = Frontier(store, run)
        self.cookies = RunCookies(store, run)
        self.limiter = PolitenessLimiter(store)
        self.halted = threading.Event()  # no new visit begins
        self.stopped = threading.Event()  # nor does a further request of a visit that is under way
        self.throttled_at = 0.0  # when this task last paused or slowed a site
        self.error: str | None = None
        self._robots: dict[str, Robots] = {}
        self._warned: set[str] = set()

    def fetch(self, entry: Entry, request: Request, consume: Consumer) -> Response:
        """Make a further request within a visit. Only a `Pipeline` can. Raises Halted."""
        raise RuntimeError("nothing may be fetched for an entry that is being given up")

    def add(self, entries: Iterable[Entry]) -> int:
        """Add any number of entries to the frontier. Returns how many were new."""
        return self.frontier.add(entries)

    def remember(self, **details: Any) -> None:
        """Set fields of the run's `details`. A dotted name sets a field within a field."""
        self.details = runs.set_details(self.store, self.run.id, details) or self.details

    def warn(self, warning: str) -> None:
        """Show a warning once, in the summary and in `status`."""
        if warning not in self._warned:
            self._warned.add(warning)
            runs.warn(self.store, self.run.id, warning)

    def warn_of(self, topic: str, example: str, most: int = MAX_EXAMPLES) -> None:
        """Warn of something that many pages may have in common. The run keeps only the first examples."""
        warning = f"{topic} {example}"
        if sum(each.startswith(topic) for each in {*self.run.warnings, *self._warned.copy()}) < most:
            self.warn(warning)

    def stop(self, error: str) -> None:
        """Fail the run, once the visits under way are stored. The same command carries on with it."""
        self.error = self.error or error
        self.halt_now()

    def halt_now(self) -> None:
        self.halted.set()
        self.stopped.set()

    def pause(self, site: str, seconds: float) -> None:
        """Keep every worker of every run from beginning a request to the site for this long."""
        self.limiter.pause(site, seconds)
        self.throttled_at = monotonic()

    def back_off(self, site: str, first: float, most: float) -> None:
        """Pause a site for `first` seconds, or twice as long as the last time, until `limiter.forgive` is called."""
        self.limiter.back_off(site, first, most)
        self.throttled_at = monotonic()

    def slow(self, site: str, delay: float, lasting: float) -> None:
        """For `lasting` seconds, send requests to the site one at a time, `delay` seconds apart or more."""
        self.limiter.slow(site, delay, lasting)
        self.throttled_at = monotonic()

    def robots(self, url: str, *, reload: bool = False) -> Robots | None:
        """The robots.txt that governs a URL, if it has been asked for. `reload` passes over the copy in memory."""
        address = robots_entry(url).url
        if reload or address not in self._robots:
            if (stored := self.frontier.stored_robots(address)) is None:
                return None
            self._robots[address] = Robots(**stored)
        return self._robots[address]
