"""Sitemaps as entries of a frontier, for a job that takes pages from them."""

from collections.abc import Callable, Iterable, Iterator

from core.entries import Entry, sitemap_entry
from core.net import urls
from core.net.fetch.fetcher import Body, Response
from core.parse import sitemaps
from core.parse.robots import Robots
from workers.crawler.crawl import Crawl
from workers.crawler.job import Visit

REDIRECTS = 5


def named_by(robots: Robots) -> list[Entry]:
    """The sitemaps of a robots.txt; or else the first of the usual places, which leads to the next if it is empty."""
    if robots.sitemaps:
        return [sitemap_entry(url) for url in robots.sitemaps]
    first, *others = sitemaps.usual_places(f"{urls.origin_of(robots.url)}/")
    return [sitemap_entry(first, guesses=others)]


def consume(
    crawl: Crawl,
    entry: Entry,
    page: Response,
    body: Body,
    wanted: Callable[[str], bool],
    to_entries: Callable[[Iterator[str]], Iterable[Entry]],
) -> str | None:
    """Add a sitemap's pages and sitemaps to the frontier as they arrive. Returns what is wrong with it."""
    nesting = entry.data.get("nesting", 0) + 1
    nested: dict[str, None] = {}
    problem: str | None = None

    def pages() -> Iterator[str]:
        outside = 0
        for listed in sitemaps.read(body.chunks(), page.url, crawl.warn):
            url = urls.resolve(listed.url)
            if url and listed.is_sitemap:
                if len(nested) < sitemaps.LIMITS.files:
                    nested[url] = None
            elif url and wanted(url):
                yield url
            else:
                outside += 1
        if outside:
            crawl.warn(f"sitemap {entry.url} lists URLs on other hosts ({outside:,}), which are left out")

    def until_fault() -> Iterator[str]:
        nonlocal problem
        try:
            yield from pages()
        except sitemaps.SitemapError as error:  # what came before it stands
            problem = str(error)

    if page.succeeded:
        crawl.add(to_entries(until_fault()))
    if nested and nesting > sitemaps.LIMITS.depth:
        crawl.warn(f"sitemap {entry.url} is at the limit of {sitemaps.LIMITS.depth} nested indexes")
    elif len(nested) == sitemaps.LIMITS.files:
        crawl.warn(f"sitemap {entry.url} is at the limit of {sitemaps.LIMITS.files:,} files")
    if nesting <= sitemaps.LIMITS.depth:
        crawl.add(sitemap_entry(url, nesting=nesting) for url in nested)
    return problem


def after(crawl: Crawl, entry: Entry, page: Response) -> Visit:
    problem = page.consumed if page.succeeded else f"could not be read ({page.error or f'status {page.status}'})"
    guesses = entry.data.get("guesses")
    if problem and guesses:
        return Visit(found=[sitemap_entry(guesses[0], guesses=guesses[1:])])
    if problem and guesses is not None:
        crawl.warn(f"{urls.origin_of(entry.url)} has no sitemap, in robots.txt or at the usual paths")
    elif problem:
        crawl.warn(f"sitemap {entry.url} {problem}")
    return Visit()
