"""Writes a feed as RSS 2.0, an item at a time."""

from collections.abc import Iterable, Iterator
from datetime import UTC
from email.utils import format_datetime
from xml.sax.saxutils import escape, quoteattr

from trawl.core.store.connections import Document
from trawl.core.text import for_xml

MEDIA_TYPE = "application/rss+xml"
_SPACES = 'xmlns:atom="http://www.w3.org/2005/Atom" xmlns:dc="http://purl.org/dc/elements/1.1/"'


def document(feed: Document, posts: Iterable[Document], own_url: str) -> Iterator[str]:
    yield f'<?xml version="1.0" encoding="utf-8"?>\n<rss version="2.0" {_SPACES}>\n<channel>\n'
    yield _element("title", feed["title"]) + _element("link", feed["pretty_url"] or feed["url"])
    yield _element("description", escape(feed["description"] or feed["title"]))  # readers take it for HTML
    yield f'<atom:link rel="self" type="{MEDIA_TYPE}" href={quoteattr(for_xml(own_url))}/>\n'
    yield from map(_item, posts)
    yield "</channel>\n</rss>\n"


def _item(post: Document) -> str:
    pubdate = post.get("pubdate")
    elements = [
        _element("title", post["title"]),
        _element("link", post["link"]),
        f'<guid isPermaLink="false">{post["id"]}</guid>\n',
        _element("pubDate", pubdate and format_datetime(pubdate.astimezone(UTC), usegmt=True)),
        _element("dc:creator", post.get("author")),
        *(_element("category", name) for name in post["categories"]),
        _element("description", post.get("html")),
    ]
    return f"<item>\n{''.join(elements)}</item>\n"


def _element(name: str, text: str | None) -> str:
    return f"<{name}>{escape(for_xml(text))}</{name}>\n" if text else ""
