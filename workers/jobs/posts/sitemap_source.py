"""Posts from sitemaps. Each file is an entry of the frontier, and is streamed into the run's list."""

import re
from collections.abc import Iterator

from trawl.core.blogs import ids
from trawl.core.entries import Entry, sitemap_entry
from trawl.core.net.fetch.fetcher import Body, Response
from trawl.core.parse import sitemaps
from trawl.core.parse.sitemap_bytes import OverLimit
from trawl.core.store.posts.listed import Mention
from trawl.values import urls
from trawl.workers.crawler.sitemaps import SitemapWalk, guess
from trawl.workers.jobs.posts.articles.listings import is_listing
from trawl.workers.jobs.posts.blog import BlogPass, Outsiders, trouble

_BROKEN = re.compile(r"is cut off|ends in a PHP error")  # so there is a sitemap, even at a place that was only guessed


def first_entries(blog: BlogPass) -> Iterator[Entry]:
    named = list(blog.options.sitemap_urls)
    guesses = []
    if blog.options.use_robots_txt:
        for home in blog.scope.homes:
            named += robots.sitemaps if (robots := blog.crawl.robots(home)) else []
        guesses = [] if named else usual_places(blog)
    yield from (sitemap_entry(url) for url in named if blog.scope.opens(url))
    yield from guess(guesses)


def usual_places(blog: BlogPass) -> list[str]:
    home = blog.scope.homes[-1]
    places = sitemaps.usual_places(urls.origin_of(home) + blog.scope.folder(home))
    return [url for url in places if blog.scope.opens(url)]


def consume(blog: BlogPass, entry: Entry, response: Response, body: Body) -> tuple[int, sitemaps.SitemapError | None]:
    """List a file's posts. Returns how many entries it has, and what is wrong with it."""
    scope, outsiders = blog.scope, Outsiders(blog)
    takes_pages = scope.takes_pages_from(entry.url) or entry.url in blog.options.sitemap_urls
    walk = SitemapWalk(blog.crawl, entry, scope.opens)

    def mentions() -> Iterator[Mention]:
        for url, found in walk.pages(response, body):
            if not takes_pages:
                return
            if not scope.keeps(url, found.url):
                outsiders.add(url)
            elif not scope.ignores(url, found.url):
                yield _mention(blog, url, found, entry.url)

    blog.list(mentions())
    outsiders.save()
    if limit := walk.queue_children():
        blog.crawl.warn(f"sitemap {entry.url} goes past the limit of {limit}; what lies past it is left out")
    if not (walk.problem or walk.failure) and (walk.count > len(walk.children) or not walk.children):
        blog.worked("sitemap")
    if walk.failure:
        raise walk.failure
    return walk.count, walk.problem


def read(blog: BlogPass, entry: Entry, response: Response) -> list[Entry]:
    count, problem = response.consumed if response.succeeded else (0, f"could not be read ({trouble(response)})")
    guesses = entry.data.get("guesses")
    is_broken = count or isinstance(problem, OverLimit) or _BROKEN.match(str(problem))
    is_absent = response.status is not None and response.status < 500 and not is_broken
    if problem and (guesses is None or not is_absent):
        if guesses is None or not entry.data.get("told"):
            blog.failed("sitemap", f"sitemap {entry.url} {problem}")
        entry.data["told"] = True
    if guesses and not count and response.status is not None:
        [following] = guess(guesses)
        following.data["told"] = entry.data.get("told", False)  # a site that fails them all is one warning
        return [following]
    return []


def _mention(blog: BlogPass, url: str, found: sitemaps.SitemapEntry, sitemap: str) -> Mention:
    facts: dict[str, object] = {"sitemap": sitemap}
    if found.lastmod:
        facts["lastmod"] = found.lastmod.isoformat()
    if ids.without_tracking(url) == url:
        facts["url"] = found.url
    if found.title or found.published:
        facts["news"] = {"title": found.title, "published": found.published and found.published.isoformat()}
    if is_listing(url, blog.scope.folder(url)):
        facts["listing"] = True
    facts["too_old"] = blog.scope.is_too_old(found.lastmod)
    return Mention(blog.key(url), found.url, "sitemap", facts)
