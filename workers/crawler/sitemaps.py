"""The sitemap walker. Each file is an entry of the frontier; the limits on files and URLs hold for a whole run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from trawl.core.chunks import chunked
from trawl.core.entries import Entry, sitemap_entry
from trawl.core.net.failures import Failure
from trawl.core.net.fetch.fetcher import Body, Response
from trawl.core.parse import sitemaps
from trawl.core.parse.robots import Robots
from trawl.core.parse.sitemaps import LIMITS
from trawl.values import urls
from trawl.values.urls import MAX_REDIRECTS
from trawl.workers.crawler.crawl import Crawl
from trawl.workers.crawler.job import Visit

REDIRECTS = MAX_REDIRECTS


@dataclass
class SitemapWalk:
    """Reads one file. What came before a fault stands."""

    crawl: Crawl
    entry: Entry
    opens: Callable[[str], bool] = lambda url: True  # which of an index's files to read
    count: int = 0  # of its entries
    children: dict[str, None] = field(default_factory=dict)
    problem: sitemaps.SitemapError | None = None
    failure: Failure | None = None  # of the download; the consumer raises it once it has stored what came

    def pages(self, response: Response, body: Body) -> Iterator[tuple[str, sitemaps.SitemapEntry]]:
        """Each page's URL and what the file says of it, as they arrive."""
        try:
            for listed in sitemaps.read(body.chunks(), response.url, self.crawl.warn):
                self.count += 1
                url = urls.resolve(listed.url)
                if url and not listed.is_sitemap:
                    yield url, listed
                elif url and self.opens(url) and len(self.children) <= LIMITS.files:
                    self.children[url] = None
        except sitemaps.SitemapError as error:
            self.problem = error
        except Failure as failure:
            self.failure = failure

    def queue_children(self) -> str | None:
        """Add an index's files to the frontier. Returns the limit that kept some out."""
        nesting = self.entry.data.get("nesting", self.entry.data.get("depth", 0)) + 1  # 1.0's posts stored `depth`
        if not self.children:
            return None
        if nesting > LIMITS.depth:
            return f"{LIMITS.depth} nested indexes"
        children = [sitemap_entry(url, nesting=nesting) for url in self.children]
        return None if self.crawl.frontier.add_within(children, LIMITS.files) else f"{LIMITS.files:,} files"


def has_room(crawl: Crawl, known: int) -> bool:
    """Whether a run that knows this many URLs may list more. If not, it gets a warning."""
    if known >= LIMITS.urls:
        crawl.warn(f"the limit of {LIMITS.urls:,} URLs is reached; the rest are left out")
    return known < LIMITS.urls


def guess(places: list[str]) -> list[Entry]:
    """The first of the places where a sitemap may be, which leads to the next if it is empty."""
    return [sitemap_entry(url, guesses=places[1:]) for url in places[:1]]


def named_by(robots: Robots) -> list[Entry]:
    """The sitemaps of a robots.txt, or else the usual places."""
    named = [sitemap_entry(url) for url in robots.sitemaps]
    return named or guess(sitemaps.usual_places(f"{urls.origin_of(robots.url)}/"))


def consume(
    crawl: Crawl,
    entry: Entry,
    response: Response,
    body: Body,
    wanted: Callable[[str], bool],
    to_entries: Callable[[Iterator[str]], Iterable[Entry]],
    *,
    alternates: bool = False,
) -> str | None:
    """Add a sitemap's pages and sitemaps to the frontier as they arrive. Returns what is wrong with it."""
    walk, outside = SitemapWalk(crawl, entry), 0
    pages = walk.pages(response, body) if response.succeeded else ()
    named = ([url, *map(urls.resolve, listed.alternates if alternates else ())] for url, listed in pages)
    for piece in chunked((url for versions in named for url in dict.fromkeys(versions) if url), 5000):
        if not has_room(crawl, crawl.frontier.entries.estimated_size()):
            break
        inside = list(filter(wanted, piece))
        outside += len(piece) - len(inside)
        crawl.add(to_entries(iter(inside)))
    if outside:
        crawl.warn(f"sitemap {entry.url} lists URLs on other hosts ({outside:,}), which are left out")
    if limit := walk.queue_children():
        crawl.warn(f"sitemap {entry.url} is at the limit of {limit}; what lies past it is left out")
    if walk.failure:
        raise walk.failure
    return str(walk.problem) if walk.problem else None


def after(crawl: Crawl, entry: Entry, response: Response) -> Visit:
    """Warn of a sitemap that could not be read, or go on to the next guess."""
    cause = response.error or f"status {response.status}"
    problem = response.consumed if response.succeeded else f"could not be read ({cause})"
    guesses = entry.data.get("guesses")
    if problem and guesses:
        return Visit(found=guess(guesses))
    if problem and guesses is not None:
        crawl.warn(f"{urls.origin_of(entry.url)} has no sitemap, in robots.txt or at the usual paths")
    elif problem:
        crawl.warn(f"sitemap {entry.url} {problem}")
    return Visit()
