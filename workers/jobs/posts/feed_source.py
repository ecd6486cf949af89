"""Posts from the blog's RSS or Atom feed, its older pages, and the archive's snapshots of it."""

import hashlib
import re
from collections.abc import Iterator

from core.entries import Entry
from core.net import urls
from core.net.fetch.fetcher import Response
from core.parse.dates import parse_moment
from core.parse.html import Markup
from core.store.posts import feeds, posts
from core.store.posts.listed import Mention
from workers.jobs.posts.blog import FEED, Blog, Outsiders, trouble
from workers.jobs.posts.syndication import Channel, paged, read_channel

USUAL_NAMES = ("feed/", "feed.xml", "rss.xml", "atom.xml", "index.xml", "rss/")
MAX_PAGES = 5000
MAX_FEEDS = 3


def advertised(markup: Markup) -> list[str]:
    found = []
    for link in markup.tree.tags("link"):
        said = link.attrs
        is_feed = "alternate" in said.sget("rel").lower() and re.search(r"(rss|atom|rdf)\+xml", said.sget("type"))
        if is_feed and not re.search(r"(?i)comments?\b|kommentar", f"{said.sget('href')} {said.sget('title')}"):
            found.append(markup.resolve(said.sget("href")))
    return list(dict.fromkeys(filter(None, found)))[:MAX_FEEDS]


def first_entries(blog: Blog, known: list[str]) -> list[Entry]:
    if known:
        return [Entry(url, FEED, counted=False) for url in known]
    home = blog.scope.homes[-1]
    return _guess([f"{urls.origin_of(home)}{blog.scope.folder(home)}/{name}" for name in USUAL_NAMES])


def channel_of(page: Response, url: str) -> Channel | None:
    return read_channel(page.body, url, page.header("content-type") or "") if page.succeeded and page.body else None


def read(blog: Blog, entry: Entry, page: Response) -> list[Entry]:
    channel = channel_of(page, page.url)
    if channel:
        return take(blog, entry, channel, page.url)
    is_guess = "guesses" in entry.data or entry.data.get("guessed")
    is_absent = page.status is not None and page.status < 500 and page.status != 429
    if not (is_guess and is_absent) and not entry.data.get("told"):
        blog.failed("feed", f"feed {entry.url} could not be read ({'not a feed' if page.succeeded else trouble(page)})")
    guesses = _guess(entry.data.get("guesses", [])) if page.status is not None else []
    for guess in guesses:
        guess.data["told"] = entry.data.get("told") or not is_absent
    return guesses


def take(blog: Blog, entry: Entry, channel: Channel, url: str) -> list[Entry]:
    """List a page of the live feed, and return the one after it."""
    number = entry.data.get("number", 1)
    if number == 1:
        blog.worked("feed")
        if channel.items and all("updated" in item.said for item in channel.items):
            blog.crawl.remember(dated_feed=url)
        feeds.note_source(blog.store, blog.feed_id, entry.url)
        described = {"title": channel.title, "description": channel.description, "type": channel.type}
        feeds.describe(blog.store, blog.feed_id, **described)
    mentions = list(_mentions(blog, channel, url, archived=False))
    blog.list(mentions)
    # A server that ignores the page number gives the first page again, or the last.
    mark = hashlib.sha256(" ".join(item.url for item in channel.items).encode()).hexdigest()[:16]
    marks = entry.data.get("marks", [])
    if not channel.items or mark in marks or _is_familiar(blog, mentions):
        return []
    if number >= MAX_PAGES:
        blog.crawl.warn(f"feed {url} is at the limit of {MAX_PAGES:,} pages; older ones are left out")
        return []
    guessed = channel.older is None
    if guessed and number > 1 and not entry.data.get("guessed"):
        return []
    data = {"number": number + 1, "marks": [*marks[:1], mark], "guessed": guessed}
    return [Entry(channel.older or paged(url), FEED, counted=False, data=data)]


def read_snapshot(blog: Blog, entry: Entry, page: Response) -> None:
    if channel := channel_of(page, entry.data["original"]):
        blog.list(_mentions(blog, channel, entry.data["original"], archived=True))
    elif not page.succeeded:
        blog.failed("wayback", f"the Wayback Machine did not give every snapshot of the feed ({trouble(page)})")


def _guess(places: list[str]) -> list[Entry]:
    return [Entry(url, FEED, counted=False, data={"guesses": places[1:]}) for url in places[:1]]


def _mentions(blog: Blog, channel: Channel, feed_url: str, *, archived: bool) -> Iterator[Mention]:
    scope, outsiders = blog.scope, Outsiders(blog)
    for item in channel.items:
        touched = parse_moment(item.said.get("updated") or item.said.get("published", ""))
        if not scope.keeps_entry(item.url, item.written, feed_url):
            outsiders.add(item.url)
        elif scope.ignores(item.url, item.written) or scope.is_too_old(touched):
            blog.worked("filter")
        elif archived:
            yield Mention(blog.key(item.url), item.written, "wayback", defaults={"entry": item.said})
        else:
            yield Mention(blog.key(item.url), item.written, "feed", {"entry": item.said})
    outsiders.save()


def _is_familiar(blog: Blog, mentions: list[Mention]) -> bool:
    """Whether a refresh has come to where an earlier pass, which read the feed to its end, began."""
    if blog.options.force or not mentions or not blog.crawl.details["covered"].get("feed"):
        return False
    stored = posts.by_keys(blog.store, [mention.key for mention in mentions], {"keys": True})
    return all(mention.key in stored for mention in mentions)
