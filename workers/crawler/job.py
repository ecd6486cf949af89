"""What a job on the site crawler provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from core.entries import Entry
from core.jobs.options import SiteOptions
from core.net.fetch.fetcher import Body, Response, keep_html
from core.parse.robots import Robots
from core.store.connections import Document

if TYPE_CHECKING:
    from workers.crawler.crawl import Crawl


@dataclass(frozen=True)
class Request:
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)  # not sent on to another site
    follow: int = 0  # redirects to follow within the visit, each in its turn and by its robots.txt
    method: str = "GET"
    onward: Callable[[str], Mapping[str, str]] | None = None  # the headers for a redirect's target, if not those


@dataclass(frozen=True)
class Visit:
    record: Document | None = None  # stored and counted; it needs an `outcome`
    found: Sequence[Entry] = ()
    body: Document | None = None  # stored under the same `_id` in `bodies`, so that records stay small


def basic_record(entry: Entry, page: Response) -> Document:
    """The fields that every job's records begin with."""
    return {
        "url": entry.url,
        "role": entry.role,
        "outcome": page.outcome.value,
        "status": page.status,
        "error": page.error,
        "challenged": page.challenged,
        "attempts": entry.attempts,
        "elapsed_ms": page.elapsed_ms,
        "fetched_at": page.fetched_at,
    }


class SiteJob(ABC):
    """One is made for each slice. Its methods are called on many threads, and again after a crash."""

    options_type: ClassVar[type[SiteOptions]] = SiteOptions
    in_levels: ClassVar[bool] = False  # within a site, finish each priority before beginning the next

    def __init__(self, crawl: "Crawl") -> None:
        self.crawl = crawl

    def refusal(self, entry: Entry) -> str | None:
        """A word for why the entry is to be skipped. Asked before it takes a place under --max; must be quick."""
        return None

    def obeys_robots(self, entry: Entry) -> bool:
        return not self.crawl.options.ignore_robots

    def request(self, entry: Entry) -> Request:
        return Request(entry.url)

    def robots_request(self, url: str) -> Request:
        return Request(url)

    def consume(self, entry: Entry, page: Response, body: Body) -> Any:
        """At the end of each head: keep, stream or drain the body, or leave it. The result is `page.consumed`."""
        keep_html(page, body)

    def answered(self, entry: Entry, page: Response) -> None:  # noqa: B027
        """After each request, retried or not, before anyone gets the next turn: the moment to slow a site."""

    @abstractmethod
    def read(self, entry: Entry, page: Response) -> Visit:
        """The last attempt's page, whatever its outcome. An exception fails the batch, until the entry is parked."""

    def failed(self, entry: Entry, page: Response) -> Document | None:
        """The record of an entry that was given up. The retry worker calls this, and nothing may be fetched."""
        return basic_record(entry, page)

    def robots_read(self, robots: Robots) -> Iterable[Entry]:
        """What to add now that a robots.txt has been asked for."""
        return ()

    def adds_records(self) -> bool:
        """Whether the entries that are left belong in the run's total."""
        return True

    def drained(self) -> bool:
        """Nothing is left to visit. Add the next phase's entries and return True, or return False to end the run."""
        return False
