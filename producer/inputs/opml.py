"""Reads OPML, in which feed readers export their subscriptions."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from lxml import etree

_START = re.compile(r"<(opml|outline)[\s>]", re.IGNORECASE)
# Many exporters leave & bare, or use HTML's entities. A lenient XML parser would drop the text around either.
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")


class Outline(NamedTuple):
    line: int
    url: str
    title: str
    categories: list[str]


def is_opml(text: str) -> bool:
    return text.lstrip().startswith("<") and bool(_START.search(text))


def is_cut_off(text: str) -> bool:
    return "<opml" in text.lower() and "</opml" not in text.lower()


def outlines(text: str) -> Iterator[Outline]:
    """Each outline that names a feed or a site. Its categories are its folders, and those of its `category`."""
    start = _START.search(text)
    assert start
    lines_before = "\n" * text.count("\n", 0, start.start())
    body = _BARE_AMPERSAND.sub("&amp;", text[start.start() :])
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
    for element in etree.fromstring(f"<list>{lines_before}{body}</list>".encode(), parser).iter(etree.Element):
        said = _attributes(element)
        if url := _url(said):
            above = map(_attributes, reversed(list(element.iterancestors())))
            folders = [_title(folder) for folder in above if not _url(folder)]
            named = map(unquote, re.split("[,/]", said.get("category", "")))
            yield Outline(element.sourceline or 0, url, _title(said), [*folders, *named])


def _attributes(element: etree._Element) -> dict[str, str]:
    is_outline = str(element.tag).rpartition("}")[2].lower() == "outline"
    return {str(name).lower(): str(value).strip() for name, value in element.items()} if is_outline else {}


def _url(said: dict[str, str]) -> str:
    return said.get("xmlurl") or said.get("url") or said.get("htmlurl", "")


def _title(said: dict[str, str]) -> str:
    return html.unescape(said.get("title") or said.get("text", ""))
