"""Posts from the Wayback Machine: its index of the blog's pages, its snapshots of the feed, and copies."""

from collections.abc import Iterator

from core.blogs import archive
from core.blogs.archive import Capture
from core.entries import Entry
from core.net import urls
from core.net.fetch.fetcher import Response
from core.store.connections import Document
from core.store.posts.listed import Mention
from workers.jobs.posts.articles.listings import is_listing, is_non_post
from workers.jobs.posts.blog import COPY, INDEX, LOOKUP, SNAPSHOT, Blog, trouble

MAX_INDEX_PAGES = 100


def first_entries(blog: Blog, feed_urls: list[str]) -> Iterator[Entry]:
    if not blog.options.wayback:
        return
    for home in blog.scope.homes:
        yield from _index(blog, {"prefix": urls.host_of(home).removeprefix("www.") + blog.scope.folder(home) + "/"})
    for url in feed_urls:
        yield from _index(blog, {"feed": url})


def read_index(blog: Blog, entry: Entry, page: Response) -> list[Entry]:
    found, resume = _captures(blog, page)
    if found:
        blog.worked("wayback")
    following = _index(blog, entry.data | {"number": entry.data.get("number", 1) + 1}, resume) if resume else []
    if "prefix" in entry.data:
        blog.list(_mentions(blog, found))
        return following
    since = "" if blog.options.force else blog.crawl.details["covered"].get("snapshots", "")
    daily = {capture.timestamp[:8]: capture for capture in found if capture.timestamp[:8] >= since}
    # The newest goes first, so that a post has the title that it ended up with.
    return following + [_copy(blog, each, SNAPSHOT, {}, -int(each.timestamp)) for each in daily.values()]


def look_up(blog: Blog, entry: Entry) -> list[Entry]:
    """Ask for a copy of a post that is gone."""
    if not blog.options.wayback:
        return []
    data = {"key": entry.data["key"], "link": entry.url}
    return _entries(archive.latest_of(blog.options.wayback, entry.url), LOOKUP, data)


def read_lookup(blog: Blog, entry: Entry, page: Response) -> list[Entry]:
    found, _ = _captures(blog, page)
    return [_copy(blog, max(found), COPY, entry.data)] if found else []


def _index(blog: Blog, data: Document, resume: str | None = None) -> list[Entry]:
    address = blog.options.wayback
    assert address
    if data.get("number", 1) > MAX_INDEX_PAGES:
        blog.crawl.warn(f"the Wayback Machine's index is cut at {MAX_INDEX_PAGES * archive.PAGE_SIZE:,} captures")
        return []
    if "prefix" in data:
        return _entries(archive.pages_under(address, data["prefix"], resume), INDEX, data)
    return _entries(archive.versions_of(address, data["feed"], resume), INDEX, data)


def _entries(query: str, role: str, data: Document) -> list[Entry]:
    return [Entry(url, role, counted=False, data=data)] if (url := urls.resolve(query)) else []


def _copy(blog: Blog, capture: Capture, role: str, data: Document, priority: int = 0) -> Entry:
    assert blog.options.wayback
    url = archive.copy_of(blog.options.wayback, capture)
    return Entry(url, role, priority=priority, counted=False, data=data | {"original": capture.url})


def _captures(blog: Blog, page: Response) -> tuple[list[Capture], str | None]:
    try:
        if not page.succeeded:
            raise ValueError(trouble(page))
        return archive.captures(page.body or b"")
    except ValueError as error:
        blog.failed("wayback", f"the Wayback Machine at {blog.options.wayback} could not be read ({error})")
        return [], None


def _mentions(blog: Blog, found: list[Capture]) -> Iterator[Mention]:
    scope = blog.scope
    for _, url in found:
        is_wanted = scope.keeps(url) and not scope.ignores(url)
        if is_wanted and not is_non_post(url, strict=True) and not is_listing(url, scope.folder(url)):
            yield Mention(blog.key(url), url, "wayback")
