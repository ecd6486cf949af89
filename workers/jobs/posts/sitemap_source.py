"""Posts from sitemaps. Each file is an entry of the frontier, and is streamed into the run's list."""

from collections.abc import Iterator

from core.blogs import ids
from core.entries import SITEMAP, Entry
from core.net import urls
from core.net.failures import Failure
from core.net.fetch.fetcher import Body, Response
from core.parse import sitemaps
from core.parse.sitemap_bytes import OverLimit
from core.store.posts.listed import Mention
from workers.jobs.posts.articles.listings import is_listing
from workers.jobs.posts.blog import Blog, Outsiders, trouble


def first_entries(blog: Blog) -> Iterator[Entry]:
    named = list(blog.options.sitemap_urls)
    guesses = []
    if blog.options.use_robots_txt:
        for home in blog.scope.homes:
            named += robots.sitemaps if (robots := blog.crawl.robots(home)) else []
        guesses = [] if named else usual_places(blog)
    yield from (Entry(url, SITEMAP, counted=False) for url in named if blog.scope.opens(url))
    yield from guess(guesses)


def usual_places(blog: Blog) -> list[str]:
    home = blog.scope.homes[-1]
    places = sitemaps.usual_places(urls.origin_of(home) + blog.scope.folder(home))
    return [url for url in places if blog.scope.opens(url)]


def guess(places: list[str]) -> list[Entry]:
    return [Entry(url, SITEMAP, counted=False, data={"guesses": places[1:]}) for url in places[:1]]


def consume(blog: Blog, entry: Entry, page: Response, body: Body) -> tuple[int, sitemaps.SitemapError | None]:
    """How many entries the file has, and what is wrong with it."""
    scope, outsiders = blog.scope, Outsiders(blog)
    takes_pages = scope.takes_pages_from(entry.url) or entry.url in blog.options.sitemap_urls
    children: dict[str, None] = {}
    count, problem = 0, None
    broken: list[Failure] = []

    def mentions() -> Iterator[Mention]:
        nonlocal count, problem
        try:
            for found in sitemaps.read(body.chunks(), page.url, blog.crawl.warn):
                count += 1
                if not (url := urls.resolve(found.url)):
                    continue
                if found.is_sitemap:
                    if scope.opens(url) and len(children) <= sitemaps.LIMITS.files:
                        children[url] = None
                elif not takes_pages:
                    return
                elif not scope.keeps(url, found.url):
                    outsiders.add(url)
                elif not scope.ignores(url, found.url):
                    yield _mention(blog, url, found, entry.url)
        except sitemaps.SitemapError as error:
            problem = error
        except Failure as failure:  # what came before it is good
            broken.append(failure)

    blog.list(mentions())
    outsiders.save()
    _add_children(blog, entry, list(children))
    if count > len(children) or not (problem or children or broken):
        blog.worked("sitemap")
    if broken:
        raise broken[0]
    return count, problem


def read(blog: Blog, entry: Entry, page: Response) -> list[Entry]:
    count, problem = page.consumed if page.succeeded else (0, f"could not be read ({trouble(page)})")
    guesses = entry.data.get("guesses")
    is_absent = page.status is not None and page.status < 500 and not count and not isinstance(problem, OverLimit)
    if problem and (guesses is None or not is_absent):
        if guesses is None or not entry.data.get("told"):
            blog.failed("sitemap", f"sitemap {entry.url} {problem}")
        entry.data["told"] = True
    if guesses and not count and page.status is not None:
        [following] = guess(guesses)
        following.data["told"] = entry.data.get("told", False)  # a site that fails them all is one warning
        return [following]
    return []


def _mention(blog: Blog, url: str, found: sitemaps.Entry, sitemap: str) -> Mention:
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


def _add_children(blog: Blog, index: Entry, children: list[str]) -> None:
    if not children:
        return
    limits, depth = sitemaps.LIMITS, index.data.get("depth", 0) + 1
    known = blog.crawl.frontier.entries.count_documents({"role": SITEMAP})
    room = 0 if depth > limits.depth else max(0, limits.files - known)
    if len(children) > room:
        limit = f"{limits.depth} nested indexes" if depth > limits.depth else f"{limits.files:,} files"
        blog.crawl.warn(f"sitemap {index.url} goes past the limit of {limit}; what lies past it is left out")
    blog.crawl.add(Entry(url, SITEMAP, counted=False, data={"depth": depth}) for url in children[:room])
