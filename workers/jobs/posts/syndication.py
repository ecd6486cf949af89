"""Reads RSS and Atom."""

import io
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, urlencode

import feedparser

from core.blogs.ids import without_tracking
from core.net import urls
from core.parse.dates import parse_moment
from core.store.connections import Document
from workers.jobs.posts.articles import bodies
from workers.jobs.posts.articles.metadata import MAX_TITLE_LENGTH
from workers.jobs.posts.articles.words import tidy

MAX_CONTENT_LENGTH = 1_000_000
_ROOT = re.compile(rb"<(?:\w+:)?(rss|feed|rdf|html)[\s>]", re.IGNORECASE)
_REFERENCES = re.compile(rb"(?:&#(?:[0-9]{1,20}|[xX][0-9a-fA-F]{1,20});)+")


@dataclass(frozen=True)
class Item:
    url: str
    written: str
    said: Document  # title, published, updated, author, categories and html, where it has them


@dataclass(frozen=True)
class Channel:
    type: str
    title: str
    description: str
    link: str | None
    older: str | None  # by RFC 5005
    items: list[Item]


def read_channel(body: bytes, url: str, content_type: str = "") -> Channel | None:
    """Parses a feed; None for anything else."""
    root = _ROOT.search(body[:8192].replace(b"\0", b""))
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
    head = parsed.feed
    older = [link.get("href", "") for link in head.get("links", []) if link.get("rel") in ("next", "prev-archive")]
    return Channel(
        "atom" if root[1].lower() == b"feed" else "rss",
        _plain(head.get("title_detail"))[:MAX_TITLE_LENGTH],
        _plain(head.get("subtitle_detail")),
        urls.resolve(head["link"], url) if head.get("link") else None,
        urls.resolve(older[0], url) if older else None,
        [item for entry in parsed.entries if (item := _item(entry, url))],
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
    written = tidy(entry.get("feedburner_origlink") or entry.get("link") or "")
    url = urls.resolve(written, base) if written else None
    if url is None:
        return None
    content = max([each.get("value", "") for each in entry.get("content", [])] + [entry.get("summary", "")], key=len)
    names = [each.get("name", "") for each in entry.get("authors", [])]
    said = {
        "title": _plain(entry.get("title_detail"))[:MAX_TITLE_LENGTH],
        "published": _moment(entry, "published") or _moment(entry, "created"),
        "updated": _moment(entry, "updated"),
        "author": "; ".join(dict.fromkeys(filter(None, map(tidy, names[:10])))),
        "categories": [tidy(tag["term"])[:200] for tag in entry.get("tags", [])[:30] if tag.get("term")],
        "html": bodies.fragment(content[:MAX_CONTENT_LENGTH], url)[0] if content else None,
    }
    written = without_tracking(written if "://" in written else url)
    return Item(without_tracking(url), written, {name: value for name, value in said.items() if value})


def _moment(entry: Any, name: str) -> str | None:
    """An entry's date, in its own offset where that can be read; feedparser knows more spellings, but gives UTC."""
    moment = parse_moment(dict.get(entry, name) or "")
    if moment is None and (parts := dict.get(entry, f"{name}_parsed")) and 1970 < parts[0] < 3000:
        moment = datetime(*parts[:5], tzinfo=UTC)  # type: ignore[misc]
    return moment.isoformat() if moment else None


def _plain(detail: Any) -> str:
    """A title as text. RSS does not say whether it is HTML, so `<b>` counts as a tag only if there is an end tag."""
    value = detail.get("value", "") if detail else ""
    if value and "html" in detail.get("type", ""):
        value = bodies.text_of(value if "</" in value and "<script" not in value else value.replace("<", "&lt;"))
    return tidy(value)
