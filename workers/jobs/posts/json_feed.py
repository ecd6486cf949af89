"""Rewrites a JSON Feed (jsonfeed.org, versions 1 and 1.1) in the shape that feedparser gives."""

import html
import json
from typing import Any

from trawl.core.store.connections import Document


def parse(body: bytes) -> tuple[Document, list[Document]] | None:
    """The feed's head and its entries; None for anything else."""
    try:
        feed = json.loads(body, strict=False)
    except (ValueError, RecursionError):
        return None
    if not isinstance(feed, dict) or "jsonfeed.org" not in _text(feed, "version") or "items" not in feed:
        return None
    head = {
        "title_detail": {"value": _text(feed, "title")},
        "subtitle_detail": {"value": _text(feed, "description")},
        "link": _text(feed, "home_page_url"),
        "links": [{"rel": "next", "href": href} for href in [_text(feed, "next_url")] if href],
    }
    return head, [_entry(item, _authors(feed)) for item in _listed(feed, "items", dict)]


def _entry(item: Document, feed_authors: list[Document]) -> Document:
    guid = str(item.get("id", ""))
    lines = _text(item, "content_text").splitlines() or [_text(item, "summary")]
    plain = "".join(f"<p>{html.escape(line)}</p>" for line in lines if line.strip())
    return {
        "id": guid,
        "link": _text(item, "url") or (guid if guid.startswith(("http://", "https://")) else ""),
        "title_detail": {"value": _text(item, "title")},
        "summary": _text(item, "content_html") or plain,
        "published": _text(item, "date_published"),
        "updated": _text(item, "date_modified"),
        "authors": _authors(item) or feed_authors,
        "tags": [{"term": tag} for tag in _listed(item, "tags", str)],
    }


def _authors(holder: Document) -> list[Document]:
    authors = _listed(holder, "authors", dict) or _listed(holder, "author", dict)
    return [{"name": name} for author in authors if (name := _text(author, "name"))]


def _text(holder: Document, name: str) -> str:
    value = holder.get(name)
    return value if isinstance(value, str) else ""


def _listed(holder: Document, name: str, kind: type) -> list[Any]:
    value = holder.get(name)
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, kind)]
