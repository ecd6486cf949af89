"""Posts from the Wayback Machine: its index of the blog's pages, its snapshots of the feed, and copies."""

import re
from collections.abc import Iterator
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote

from trawl.core.blogs import archive
from trawl.core.blogs.archive import Capture
from trawl.core.entries import Entry, site_of
from trawl.core.net.fetch.fetcher import Response
from trawl.core.outcomes import TRANSIENT
from trawl.core.store.connections import Document
from trawl.core.store.posts.listed import Mention
from trawl.values import urls
from trawl.workers.crawler.pipeline import Pipeline
from trawl.workers.jobs.posts.articles.listings import is_listing, is_non_post
from trawl.workers.jobs.posts.blog import COPY, INDEX, LOOKUP, SNAPSHOT, BlogPass, trouble

MAX_INDEX_PAGES = 100
MAX_ATTEMPTS = 3  # besides those that were answered with 429
TIMEOUT = 120.0  # seconds: its index can take over half a minute
PUBLIC_DELAY = 4.0  # seconds: it is a charity, and turns faster clients away
FIRST_PAUSE, MAX_PAUSE = 60.0, 3600.0  # after a 429. It bans an address that goes on asking
_SECRET_NAME = re.compile(r"token|key$|secret|pass|pwd|auth(?!or)|sig|session|jwt|login|access|^(k|t|sid|code)$", re.I)
_SECRET_FOLDER = re.compile(r"/(private|token|key|auth|secret)/[^/]", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{16,}")
_MIXED_CASE = re.compile(r"(?=.*[a-z][A-Z])(?=.*[0-9])[\w-]{16,}", re.ASCII)


def first_entries(blog: BlogPass, feed_urls: list[str]) -> Iterator[Entry]:
    if not blog.options.wayback:
        return
    if reason := _why_private(blog, [*blog.scope.homes, *feed_urls]):
        blog.crawl.warn(f"the Wayback Machine was not asked, since {reason}; use_wayback_machine asks it anyway")
        blog.note("wayback_failed")
        return
    for home in blog.scope.homes:
        yield from _index(blog, {"prefix": urls.host_of(home).removeprefix("www.") + blog.scope.folder(home) + "/"})
    for url in feed_urls:
        yield from _index(blog, {"feed": url})


def pace(blog: BlogPass, entry: Entry, response: Response) -> None:
    """Set the whole fleet's pace at the archive by its answer."""
    site = site_of(response.url)
    if blog.options.wayback == archive.PUBLIC:
        blog.crawl.slow(site, PUBLIC_DELAY, lasting=60)
    if response.status == HTTPStatus.TOO_MANY_REQUESTS:
        entry.attempts -= 1
        blog.crawl.back_off(site, FIRST_PAUSE, MAX_PAUSE)
    elif response.succeeded:
        blog.crawl.limiter.forgive(site)


def may_pass(entry: Entry, response: Response) -> bool:
    """Whether the archive is only busy, and is to be asked again."""
    is_busy = (response.status or 0) >= 500 or response.outcome in TRANSIENT
    return response.status == HTTPStatus.TOO_MANY_REQUESTS or (is_busy and entry.attempts < MAX_ATTEMPTS)


def read_index(blog: BlogPass, entry: Entry, page: Response) -> list[Entry]:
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


def look_up(blog: BlogPass, entry: Entry) -> list[Entry]:
    """Ask for a copy of a post that is gone."""
    if not blog.options.wayback or _why_private(blog, [*blog.scope.homes, entry.url]):
        return []
    data = {"key": entry.data["key"], "link": entry.url}
    return _entries(archive.latest_of(blog.options.wayback, entry.url), LOOKUP, data)


def read_lookup(blog: BlogPass, entry: Entry, page: Response) -> list[Entry]:
    found, _ = _captures(blog, page)
    return [_copy(blog, max(found), COPY, entry.data)] if found else []


def _why_private(blog: BlogPass, told: list[str]) -> str | None:
    """Why the archive may not hear of these URLs of the blog, if nobody has asked for it."""
    options, crawl, told = blog.options, blog.crawl, [blog.url, *told]
    if not options.wayback_if_public:
        return None
    if options.logins or options.headers or blog.details().get("wants_login"):
        return "the blog has a login"
    if any(map(has_token, told)):
        return "a URL of the blog may hold a token"
    assert isinstance(crawl, Pipeline)
    if any(map(crawl.fetcher.connector.refusal_if_untrusted, set(map(urls.hostname_of, told)))):
        return "the blog is not known to have a public address"
    return None


def _index(blog: BlogPass, data: Document, resume: str | None = None) -> list[Entry]:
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


def _copy(blog: BlogPass, capture: Capture, role: str, data: Document, priority: int = 0) -> Entry:
    assert blog.options.wayback
    url = archive.copy_of(blog.options.wayback, capture)
    return Entry(url, role, priority=priority, counted=False, data=data | {"original": capture.url})


def _captures(blog: BlogPass, page: Response) -> tuple[list[Capture], str | None]:
    try:
        if not page.succeeded:
            raise ValueError(trouble(page))
        return archive.captures(page.body or b"")
    except ValueError as error:
        blog.failed("wayback", f"the Wayback Machine at {blog.options.wayback} could not be read ({error})")
        return [], None


def _mentions(blog: BlogPass, found: list[Capture]) -> Iterator[Mention]:
    scope = blog.scope
    for _, url in found:
        is_wanted = scope.keeps(url) and not scope.ignores(url)
        if is_wanted and not is_non_post(url, strict=True) and not is_listing(url, scope.folder(url)):
            yield Mention(blog.key(url), url, "wayback")


def has_token(url: str) -> bool:
    """Whether knowing the URL may be all that it takes to read a members' feed. A doubt counts as yes."""
    path, _, query = urls.target_of(url).partition("?")
    pairs = parse_qsl(query, keep_blank_values=True)
    if _SECRET_FOLDER.search(path) or any(_SECRET_NAME.search(name) for name, _ in pairs):
        return True
    return any(map(_is_random, re.split(r"[/?&=;.]", unquote(urls.target_of(url)))))


def _is_random(part: str) -> bool:
    has_digits = (word for word in _LONG_WORD.findall(part) if re.search(r"[0-9]", word) and not word.isdigit())
    return bool(_UUID.search(part) or _MIXED_CASE.fullmatch(part) or any(has_digits))
