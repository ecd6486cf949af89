"""What a census keeps of a page: its title, and the markup that tells of its software and policies.

Only the tags that matter reach the parser. The tree of a whole page has no bound: 13 kB of unclosed formatting
elements make 350 MB, and among millions of sites some will send that.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from w3lib.encoding import html_encoding

from trawl.core.parse.html import Markup, decode
from trawl.core.records.census import PageFacts, Script

T = TypeVar("T")

# What is stored, in bytes of UTF-8.
MAX_HTML_BYTES = 16 * 1024
MAX_META_BYTES = MAX_SCRIPT_BYTES = 12 * 1024
MAX_LINK_BYTES = 4 * 1024
MAX_VALUE_LENGTH = 500  # of an attribute, unless it is a policy
MAX_TAGS = 2000  # of those that matter; the search ends there
MAX_ATTRIBUTES = 200  # the parser compares each with all the others
_ENTRY_BYTES = 40  # counted for each entry, so that empty ones are bounded too
_POLICIES = ("content-security-policy", "referrer")
_TEXT_ONLY = ("script", "style", "title", "textarea", "noscript", "template", "iframe", "xmp", "noembed", "noframes")
_NAMES = "|".join((*_TEXT_ONLY, "meta", "link", "base", "svg", "body"))
# No part of the text is searched twice. Repeats are bounded, since the matcher needs memory for each.
_REST_OF_TAG = r"""[^>=]*+(?>(?:=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+)[^>=]*+){0,1000})"""
_NEXT = re.compile(
    rf"[^<]*+(?>(?:<(?!!--|(?:{_NAMES})[\s/>])(?:/?[a-z]{_REST_OF_TAG}|[!?/][^>]*+|)[^<]*+){{0,1000}})"  # all else
    rf"(?:<!--(?:-?>|.*?--!?>|.*)|(?P<tag><(?P<name>{_NAMES})(?=[\s/>]){_REST_OF_TAG}>))?",
    re.IGNORECASE | re.DOTALL | re.ASCII,
).match
_END_OF = {name: re.compile(rf"</{name}[\s/>]", re.IGNORECASE | re.ASCII).search for name in _TEXT_ONLY}
_ATTRIBUTES = re.compile(r"""[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?""", re.ASCII).findall


class _Tag(NamedTuple):
    name: str
    start: int
    content: int  # where its start tag ends
    end: int  # of its content, if that is text


def page_facts(url: str, body: bytes, content_type: str) -> tuple[str | None, PageFacts]:
    """The title, and the `page` of a record. That is `truncated` if a limit left an element out."""
    text = decode(body, html_encoding(content_type, body))
    tags = list(_tags(text, xhtml="xhtml+xml" in content_type.lower()))
    markup = Markup(url, "".join(_wanted(text, tags)).encode(errors="replace"), "text/html; charset=utf-8")
    metas, scripts, links = [], [], []
    for node in markup.tree.css("meta[content], script[src], link[href]"):
        given = {name: (value or "").strip() for name, value in node.attributes.items()}
        if node.tag == "link":
            links.append(given["href"][:MAX_VALUE_LENGTH])
        elif node.tag == "script":
            given["src"] = (given["src"] and markup.base != url and markup.resolve(given["src"])) or given["src"]
            cut = {name: value[:MAX_VALUE_LENGTH] for name, value in given.items()}
            scripts.append(Script(src=cut["src"], integrity=cut.get("integrity"), crossorigin=cut.get("crossorigin")))
        elif name := (given.get("http-equiv") or given.get("name") or given.get("property") or "").lower():
            metas.append([name[:100], given["content"][: None if name in _POLICIES else MAX_VALUE_LENGTH]])
    metas.sort(key=lambda meta: meta[0] not in (*_POLICIES, "generator"))  # these must not be crowded out
    script_texts = ((each["src"], each["integrity"], each["crossorigin"]) for each in scripts)
    page: PageFacts = {
        "meta": _within(MAX_META_BYTES, metas, metas),
        "scripts": _within(MAX_SCRIPT_BYTES, scripts, script_texts),
        "links": _within(MAX_LINK_BYTES, links, ([link] for link in links)),
        "html": _excerpt(text, tags),
        "truncated": len(tags) == MAX_TAGS,
        "error": None,
    }
    page["truncated"] |= (page["meta"], page["scripts"], page["links"]) != (metas, scripts, links)
    return markup.title, page


def _tags(text: str, *, xhtml: bool) -> Iterator[_Tag]:
    """The start tags that matter, outside comments, attributes and elements that hold only text."""
    at = count = 0
    while count < MAX_TAGS and (found := _NEXT(text, at)) and found.end() > at:
        at = found.end()
        if found["tag"]:
            name, count = found["name"].lower(), count + 1
            if name in _END_OF and not (xhtml and found["tag"].endswith("/>")):
                at = end.start() if (end := _END_OF[name](text, at)) else len(text)
            yield _Tag(name, found.start("tag"), found.end(), at)


def _wanted(text: str, tags: list[_Tag]) -> Iterator[str]:
    drawing_ends = 0  # a drawing has titles of its own
    for name, start, content, end in tags:
        if name == "svg" and start >= drawing_ends and text[content - 2] != "/":
            drawing_ends = text.find("</svg", start) + 1 or len(text)
        elif name == "title" and start >= drawing_ends:
            yield f"<title>{text[content:end]}</title>"
        elif name in ("meta", "link", "base", "script"):
            tag = text[start:content]
            if len(tag) < 2 * MAX_ATTRIBUTES or len(_ATTRIBUTES(tag)) <= MAX_ATTRIBUTES:
                yield f"{tag}</script>" if name == "script" else tag


def _within(room: int, entries: list[T], texts: Iterable[Iterable[str | None]]) -> list[T]:
    """The entries that fit, by the size of their texts."""
    kept = []
    for entry, parts in zip(entries, texts, strict=True):
        if (size := _ENTRY_BYTES + len("".join(filter(None, parts)).encode())) <= room:
            kept.append(entry)
            room -= size
    return kept


def _excerpt(text: str, tags: list[_Tag]) -> str:
    """A small page whole. Of a larger one, with scripts and styles cut short: its start, its body's, and its end."""
    if len(text) <= MAX_HTML_BYTES and len(text.encode(errors="replace")) <= MAX_HTML_BYTES:
        return text
    pieces: list[str] = []
    at = body_at = 0
    for name, start, content, end in tags:
        if name == "body" and not body_at:
            body_at = len("".join([*pieces, text[at:start]]).encode(errors="replace"))
        elif name in ("script", "style") and end - content > 200:
            pieces.append(text[at : content + 200])
            at = end
    data = "".join([*pieces, text[at:]]).encode(errors="replace")
    if len(data) > MAX_HTML_BYTES:
        quarter = MAX_HTML_BYTES // 4 - 1
        middle = min(max(quarter, body_at), len(data) - 3 * quarter)
        joint = b"\n" if middle > quarter else b""
        data = data[:quarter] + joint + data[middle : middle + 2 * quarter] + b"\n" + data[-quarter:]
    return data.decode(errors="ignore")  # a cut may have split a letter
