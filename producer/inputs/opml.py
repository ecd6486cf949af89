"""Reads OPML, in which feed readers export their subscriptions.

Many exporters escape nothing, so a title may hold quotes, tags and bare ampersands. An XML parser that recovers from
those drops the outline, or closes its folder, and does not say so. So this scans for the outlines itself.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple
from urllib.parse import unquote

MAX_DEPTH = 100  # of folders; those below count as none
_START = re.compile(r"<(\w+:)?(opml|outline)[\s>]", re.IGNORECASE)
# An end tag and a bare <outline> count only between tags, since a title may hold them too.
_BOUNDARY = re.compile(
    r"<!--(?:(?!<!--|-->|outline).)*+outline(?:(?!<!--|-->).)*+-->"
    r"|(?:^|(?<=>))[ \t]*+(?:(?P<end></(?:\w+:)?outline\s*>)|(?P<bare><(?:\w+:)?outline\s*/?>))"
    r"|(?P<start><(?:\w+:)?outline)(?=\s++[\w:.-]++\s*=)|(?P<late_end></(?:\w+:)?outline\s*>)(?=\s*(?:<|\Z))",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_INNER_TAG = r"""<\w++(?:\s++[\w:-]++(?:=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s"'<>]++))?)*+\s*+/?>"""
# A quote ends a value only if another attribute follows, or the end of the tag and then no more of its attributes.
_AFTER_VALUE = r"""\s*+[\w:.-]++\s*+=|\s*+/?\s*+>(?![^<]{0,500}=\s*["'])|\s*+/?\s*+\Z"""
_ATTRIBUTE = re.compile(
    rf"""\s*+(?P<name>[\w:.-]++)\s*+=\s*+(?:(?P<quote>["'])(?P<quoted>(?>{_INNER_TAG}|.)*?)(?P=quote)(?={_AFTER_VALUE})"""
    r"""|(?P<plain>[^\s"'<>]+?)(?=\s|/?>))""",
    re.DOTALL,
)
_TAG_END = re.compile(r"\s*(/?)\s*>")
_NAMES_A_FEED = re.compile(r"\b(?:xml|feed|rss)url\s*=", re.IGNORECASE)
_REFERENCE = re.compile(r"&#?\w+;")
_XML_REFERENCE = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")


class Outline(NamedTuple):
    line: int
    url: str  # empty if it has none that can be read
    title: str
    categories: list[str]


@dataclass
class _Tag:
    line: int
    said: dict[str, str] = field(default_factory=dict)
    opens: bool = False
    closes: bool = False
    is_garbled: bool = False  # it names more feeds than were read from it


def is_opml(text: str) -> bool:
    return text.lstrip().startswith("<") and bool(_START.search(text))


def outlines(text: str, notes: list[str]) -> Iterator[Outline]:
    """Each outline that is not just a folder. Its categories are its folders, and those of its `category`.

    What is wrong with the file as a whole is added to `notes`, each to follow the file's name.
    """
    tags = list(_tags(text))
    unclosed = sum(tag.opens - tag.closes for tag in tags)
    if "<opml" in text.lower() and "</opml" not in text.lower():
        notes.append("is cut off, so blogs may be missing at its end")
    elif unclosed:
        for tag, following in zip_longest(tags, tags[1:]):
            if unclosed > 0 and tag.opens and _url(tag.said) and not (following and following.closes):
                tag.opens, unclosed = False, unclosed - 1  # a feed that only lacks its last slash
        if unclosed:
            notes.append("has <outline> tags that do not pair up, so some blogs may be in the wrong category")
    folders: list[str] = []
    for tag, following in zip_longest(tags, tags[1:]):
        if tag.closes:
            del folders[-1:]
            continue
        url, title = _url(tag.said), _title(tag.said)
        is_folder = tag.opens and not (following and following.closes)
        if url or not is_folder or tag.is_garbled:
            named = map(unquote, re.split("[,/]", tag.said.get("category", "")))
            yield Outline(tag.line, url, title, [*folders[:MAX_DEPTH], *named])
        if url and tag.is_garbled:
            yield Outline(tag.line, "", title, [])
        if tag.opens:
            folders.append(title)


def _tags(text: str) -> Iterator[_Tag]:
    boundaries = list(_BOUNDARY.finditer(text))
    line, counted_to = 1, 0
    for found, following in zip_longest(boundaries, boundaries[1:]):
        line, counted_to = line + text.count("\n", counted_to, found.start()), found.start()
        if found["end"] or found["late_end"]:
            yield _Tag(line, closes=True)
        elif found["bare"]:
            yield _Tag(line, opens="/" not in found["bare"])
        elif found["start"]:
            yield _start_tag(line, text[found.end() : following.start() if following else None])


def _start_tag(line: int, source: str) -> _Tag:
    """Read a tag's attributes. `source` is all from the tag's name to the next outline."""
    said: dict[str, str] = {}
    place = 0
    while found := _ATTRIBUTE.match(source, place):
        value = found["plain"] or found["quoted"]
        said.setdefault(found["name"].lower(), _unescaped(_XML_REFERENCE, value).strip())
        place = found.end()
    end = _TAG_END.match(source, place)
    opens = not end[1] if end else not (_url(said) or "/>" in source[place:])
    feeds_read = sum(name in said for name in ("xmlurl", "feedurl", "rssurl"))
    return _Tag(line, said, opens, is_garbled=len(_NAMES_A_FEED.findall(source)) > feeds_read)


def _unescaped(references: re.Pattern[str], text: str) -> str:
    """Undo whole character references only: `&copy=1` is part of a query, and `Q&notes` of a title."""
    return references.sub(lambda found: html.unescape(found[0]), text)


def _url(said: dict[str, str]) -> str:
    if said.get("type", "").lower() == "include":  # of another list
        return ""
    return next(filter(None, map(said.get, ("xmlurl", "feedurl", "rssurl", "url", "htmlurl"))), "")


def _title(said: dict[str, str]) -> str:
    return _unescaped(_REFERENCE, said.get("title") or said.get("text", ""))
