"""Reads RSS, Atom and JSON Feed."""

import hashlib
import io
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

import feedparser

from trawl.core.blogs.ids import without_tracking
from trawl.core.parse import endings
from trawl.core.parse.dates import parse_moment
from trawl.core.store.connections import Document
from trawl.values import urls
from trawl.workers.jobs.posts import json_feed
from trawl.workers.jobs.posts.articles import bodies
from trawl.workers.jobs.posts.articles.metadata import MAX_TITLE_LENGTH
from trawl.workers.jobs.posts.articles.words import tidy

JSON = "json"  # a type of channel, like "rss" and "atom"
MAX_CONTENT_LENGTH = 1_000_000
_NULL_DATE = " Jan 0001 "
_ROOT = re.compile(rb"<(?:\w+:)?(rss|feed|rdf|html)[\s>]", re.IGNORECASE)
_ITEM_END = re.compile(rb"</(?:\w+:)?(?:item|entry)\s*>", re.IGNORECASE)
_FEED_END = re.compile(rb"</(?:\w+:)?(?:rss|feed|rdf)\s*>|</channel>\s*\Z|<feed\b[^<>]*/>", re.IGNORECASE)
_HREF = re.compile(r'href="([^"?#]*)')
_REFERENCES = re.compile(rb"(?:&#(?:[0-9]{1,20}|[xX][0-9a-fA-F]{1,20});)+")


@dataclass(frozen=True)
class Item:
    url: str
    written: str
    said: Document  # title, published, updated, author, categories and html, where it has them
    anchor: str  # the fragment of its link
    guid: str
    digest: str  # of its title and text
    details_digest: str  # of its author, date, categories and the targets of its links
    has_null_date: bool  # the year 1, which Hugo writes for a page without a date

    @property
    def is_dated(self) -> bool:
        return "published" in self.said or "updated" in self.said


@dataclass(frozen=True)
class FeedChannel:
    type: str
    title: str
    description: str
    link: str | None
    older: str | None  # by RFC 5005
    items: list[Item]
    is_wordpress: bool
    problem: str | None = None  # why it has not all its items, as "is cut off"


def read_channel(body: bytes, url: str, content_type: str = "") -> FeedChannel | None:
    """Parses a feed; None for anything else."""
    start = body[:8192].replace(b"\0", b"")
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"{"):
        found = json_feed.parse(body)
        return _channel(JSON, *found, url) if found else None
    root = _ROOT.search(start)
    if not root or root[1].lower() == b"html":
        return None
    body = re.sub(rb"<!ENTITY\s", b"<!IGNORED ", body if b"\0" in body[:4] else body.lstrip())
    body = _REFERENCES.sub(_join_surrogates, body)
    headers = {"content-location": url, "content-type": content_type or "application/xml"}
    try:
        # As a stream, because feedparser takes bytes for the name of a file if there is one.
        parsed = feedparser.parse(io.BytesIO(body), response_headers=headers, sanitize_html=False)
    except (ValueError, OverflowError, AssertionError, RecursionError):  # its lenient parser has limits too
        return None
    # Many sites hide the generator, but few the namespace of WordPress's comment feeds.
    is_wordpress = "wordpress" in parsed.feed.get("generator", "").lower() or "wfw" in parsed.namespaces
    kind = "atom" if root[1].lower() == b"feed" else "rss"
    complete, problem = _ending(body.replace(b"\0", b""))
    entries = parsed.entries[:complete] if problem else parsed.entries
    channel = _channel(kind, parsed.feed, entries, url, is_wordpress=is_wordpress)
    if complete and not channel.items:
        problem = problem or "has no entry with a usable link"
    return replace(channel, problem=problem)


def why_no_feed(body: bytes) -> str:
    """Why `read_channel` could not read a body, in words that follow the feed's URL."""
    text = body.decode(errors="replace").strip()
    if text.startswith(("{", "<?xml")) and not text.endswith(("}", ">")):
        return endings.cut_off(text)
    return endings.php_error(text) or ("is not a feed" if text else "is empty")


def _ending(body: bytes) -> tuple[int, str | None]:
    """How many items are complete, and what is wrong with the feed's end. feedparser reads on past any fault."""
    ends = [found.end() for found in _ITEM_END.finditer(body)]
    rest = body[ends[-1] :] if ends else body
    if not _FEED_END.search(rest):
        return len(ends), endings.cut_off(rest.decode(errors="replace"))
    return len(ends), None if ends else endings.php_error(rest.decode(errors="replace"))


def _channel(kind: str, head: Any, entries: list[Any], url: str, *, is_wordpress: bool = False) -> FeedChannel:
    older = [link.get("href", "") for link in head.get("links", []) if link.get("rel") in ("next", "prev-archive")]
    return FeedChannel(
        kind,
        _plain(head.get("title_detail"))[:MAX_TITLE_LENGTH],
        _plain(head.get("subtitle_detail")),
        urls.resolve(head["link"], url) if head.get("link") else None,
        urls.resolve(older[0], url) if older else None,
        [item for entry in entries if (item := _item(entry, url))],
        is_wordpress,
    )


def paged(url: str) -> str:
    """The next page as WordPress numbers them, which it does without saying so."""
    address, _, query = url.partition("?")
    pairs = dict(parse_qsl(query))
    number = int(found[0]) if (found := re.fullmatch(r"[0-9]{1,6}", pairs.get("paged", ""))) else 1
    return f"{address}?{urlencode(pairs | {'paged': number + 1})}"


def _join_surrogates(references: re.Match[bytes]) -> bytes:
    """Joins the surrogate halves in which many programs write an emoji. feedparser would give up the whole feed."""
    numbers = references[0].lower()[2:-1].split(b";&#")
    codes = [int(number[1:], 16) if number.startswith(b"x") else int(number) for number in numbers]
    if all(code < 0xD800 for code in codes):
        return references[0]
    text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return b"".join(b"&#%d;" % ord(character) for character in whole)


def _item(entry: Any, base: str) -> Item | None:
    written, _, anchor = tidy(entry.get("feedburner_origlink") or entry.get("link") or "").partition("#")
    url = urls.resolve(written, base) if written else None
    if url is None:
        return None
    content = max([each.get("value", "") for each in entry.get("content", [])] + [entry.get("summary", "")], key=len)
    names = [each.get("name", "") for each in entry.get("authors", [])]
    html, text = bodies.fragment(content[:MAX_CONTENT_LENGTH], url) if content else (None, "")
    said = {
        "title": _plain(entry.get("title_detail"))[:MAX_TITLE_LENGTH],
        "published": _moment(entry, "published") or _moment(entry, "created"),
        "updated": _moment(entry, "updated"),
        "author": "; ".join(dict.fromkeys(filter(None, map(tidy, names)))),
        "categories": [tidy(tag["term"])[:200] for tag in entry.get("tags", [])[:1000] if tag.get("term")],
        "html": html,
    }
    details = [said["author"], said["published"], sorted(said["categories"] or []), _HREF.findall(html or "")]
    written = without_tracking(written if "://" in written else url)
    return Item(
        without_tracking(url),
        written,
        {name: value for name, value in said.items() if value},
        anchor=quote(anchor[:200], safe="%!$&'()*+,/:;=?@"),
        guid=tidy(entry.get("id", "")),
        digest=hashlib.sha256(" ".join(f"{said['title']} {text}".split()).encode()).hexdigest()[:16],
        details_digest=hashlib.sha256(ascii(details).encode()).hexdigest()[:16],
        has_null_date=_NULL_DATE in (dict.get(entry, "published") or ""),
    )


def _moment(entry: Any, name: str) -> str | None:
    """An entry's date, in its own offset where that can be read; feedparser knows more spellings, but gives UTC."""
    if _NULL_DATE in (written := dict.get(entry, name) or ""):
        return None
    moment = parse_moment(written)
    if moment is None and (parts := dict.get(entry, f"{name}_parsed")) and 1970 < parts[0] < 3000:
        moment = datetime(*parts[:5], tzinfo=UTC)  # type: ignore[misc]
    return moment.isoformat() if moment else None


def _plain(detail: Any) -> str:
    """A title as text. RSS does not say whether it is HTML, so `<b>` counts as a tag only if there is an end tag."""
    value = detail.get("value", "") if detail else ""
    if value and "html" in detail.get("type", ""):
        value = bodies.text_of(value if "</" in value and "<script" not in value else value.replace("<", "&lt;"))
    return tidy(value)
