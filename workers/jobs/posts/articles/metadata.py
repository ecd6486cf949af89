"""Extracts a page's metadata: every candidate for its title, date, author and categories."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import ftfy
from lxml import etree
from lxml.html import HtmlElement
from w3lib.encoding import html_to_unicode

from trawl.core.parse.dates import parse_moment
from trawl.workers.jobs.posts.articles import bodies
from trawl.workers.jobs.posts.articles.selecting import MAX_MATCHES, is_in, outside_asides, select
from trawl.workers.jobs.posts.articles.words import META, PATTERNS, SELECTORS, tidy

MAX_TITLE_LENGTH = 2000
MAX_NAMES = 1000  # of one post's categories, of its keywords and of its authors
_MAX_VALUE_LENGTH = 100_000  # of what a <meta> or JSON-LD says, which may be all its keywords
_ANCHOR_MARKS = set("#¶§🔗")
_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-](?!00:?00)\d\d:?\d\d")
Node = dict[str, Any]


@dataclass
class PageMetadata:
    """What a page says of itself. A post stores it as `clues`, to choose again when more of the site is known."""

    titles: dict[str, str] = field(default_factory=dict)  # by source
    headings: list[str] = field(default_factory=list)  # h1, and whatever is marked as a headline
    subheadings: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # of the site
    dates: dict[str, str] = field(default_factory=dict)  # by source, as written
    dateline: str | None = None  # the first date that a reader sees on its own
    authors: list[str] = field(default_factory=list)
    bylines: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    description: str | None = None
    keywords: list[str] = field(default_factory=list)
    canonical: str | None = None
    claims: str | None = None  # "post" or "page", by the blog engine's own word; else "article" or "listing"
    is_dated_article: bool = False  # by its JSON-LD


def decode(body: bytes, content_type: str = "") -> str:
    """The page as a browser reads it, with the mojibake repaired that a wrong label would leave in an archive."""
    encoding, text = html_to_unicode(content_type, body)
    return text if encoding == "utf-8" else ftfy.fix_encoding(text)


def gather(text: str, parsed: HtmlElement | None = None) -> PageMetadata:
    """A page's metadata. `parsed` is the tree of `text`, if the caller has it; it is not changed."""
    page = bodies.parse(text) if parsed is None else deepcopy(parsed)
    meta = _meta(page)
    nodes = list(_linked_data(page))
    etree.strip_elements(page, "script", "style", "template", "rt", "rp", with_tail=False)  # no part of a name
    known = {node["@id"]: node for node in nodes if isinstance(node.get("@id"), str) and "name" in node}
    articles = [node for node in nodes if any(map(PATTERNS["article"].search, _types(node)))]
    pages = [node for node in nodes if "webpage" in _types(node)]
    owners = [node for node in nodes if {"website", "blog"} & set(_types(node))]
    article = articles[0] if len({str(node.get("headline")) for node in articles}) <= 2 and articles else {}

    def in_meta(*names: str) -> list[str]:
        return [value for name in names for value in meta.get(name, [])]

    def in_json_ld(name: str, *among: Node) -> list[str]:
        return [text for node in among for text in _texts(node.get(name), known)]

    titles = {
        "json-ld": in_json_ld("headline", article) or in_json_ld("name", article),
        "open-graph": in_meta("og:title"),
        "twitter": in_meta("twitter:title"),
        "title": [tidy(tag.text_content()) for tag in select(page, "title", 5) if not is_in(tag, "svg")],
    }
    dates = {
        "json-ld": in_json_ld("datePublished", article, *pages) or in_json_ld("dateCreated", article),
        "meta": in_meta(*META["published"]),
        "markup": [_moment_in(tag) for tag in outside_asides(select(page, SELECTORS["published"]))],
        "time": [_moment_in(tag) for tag in outside_asides(select(page, "time")) if not _is_update(tag)],
    }
    keywords = [word for text in in_json_ld("keywords", article) for word in text.split(",")]
    linked = [tag.text_content() for tag in outside_asides(select(page, SELECTORS["categories"], None))]
    signed = [" ".join(tag.itertext()) for tag in outside_asides(select(page, SELECTORS["byline"]))]
    canonical = [tag.get("href", "") for tag in select(page, "link[rel~=canonical]", 1)] + in_meta("og:url")
    return PageMetadata(
        titles={source: found[0][:MAX_TITLE_LENGTH] for source, found in titles.items() if found and found[0]},
        headings=_headings([*select(page, "h1", 10), *select(page, SELECTORS["headline"], 3)]),
        subheadings=_headings(select(page, "h2, h3")),
        names=_distinct(in_meta(*META["site"]) + in_json_ld("publisher", article) + in_json_ld("name", *owners)),
        dates={source: _as_local(found[0][:64], text) for source, found in dates.items() if found and found[0]},
        dateline=next(_datelines(page), None),
        authors=people(in_json_ld("author", article)) or people(in_meta(*META["author"])),
        bylines=[name for name in people(signed) if len(name.split()) <= 4][:3],
        categories=_distinct(in_json_ld("articleSection", article) + in_meta(*META["categories"]) + keywords + linked),
        description=next(iter(in_meta(*META["description"])), None),
        keywords=_distinct(word for text in in_meta("keywords") for word in re.split("[,\uff0c\u3001]", text)),
        canonical=tidy(canonical[0]) if canonical else None,
        claims=_page_type(page, bool(article), nodes, is_dated=bool(dates["meta"])),
        is_dated_article="datePublished" in article,
    )


def _meta(page: HtmlElement) -> dict[str, list[str]]:
    found = defaultdict(list)
    for tag in page.iter("meta"):
        name = tag.get("property") or tag.get("name") or ""
        if content := _plain(tag.get("content", "")):
            found[name.strip().lower()].append(content)
    return found


def _plain(text: str) -> str:
    """Unescapes text that was escaped twice, as metadata often is. Only whole entities count: `R&D&copy` stays."""
    return tidy(
        re.sub(r"&#?\w{1,8};", lambda match: html.unescape(match[0]), text[:_MAX_VALUE_LENGTH]), _MAX_VALUE_LENGTH
    )


def _linked_data(page: HtmlElement) -> Iterator[Node]:
    scripts = (tag for tag in page.iter("script") if "ld+json" in tag.get("type", "").lower())
    for script in islice(scripts, MAX_MATCHES):
        text = script.text or ""
        start = re.search(r"\{|\[\s*\{", text)  # after any CDATA or comment
        try:
            text = re.sub(r",(?=\s*[}\]])", "", text[start.start() :]) if start else ""
            waiting = [json.JSONDecoder(strict=False).raw_decode(text)[0]]
        except (ValueError, RecursionError):
            continue
        for value in waiting:
            if isinstance(value, list):
                waiting += value
            elif isinstance(value, dict):
                waiting += [value.get("@graph"), value.get("mainEntity")]
                yield value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _types(node: Node) -> list[str]:
    return [name.lower() for name in _listed(node.get("@type")) if isinstance(name, str)]


def _texts(value: Any, known: dict[str, Node]) -> Iterator[str]:
    for item in _listed(value):
        if isinstance(item, dict):
            item = item.get("name") or item.get("@value") or known.get(str(item.get("@id")), {}).get("name")
        yield from (text for each in _listed(item) if isinstance(each, str) and (text := _plain(each)))


def _moment_in(tag: HtmlElement) -> str:
    return tidy(tag.get("datetime") or tag.get("content") or tag.get("title") or tag.text_content())


def _as_local(written: str, page: str) -> str:
    """A UTC date, as plug-ins write it, in the site's own offset if the page has that moment in one too."""
    moment = parse_moment(written)
    if moment is None or moment.utcoffset():
        return written
    local = (found[0] for found in islice(_WITH_OFFSET.finditer(page), 200))
    return next((each for each in local if parse_moment(each) == moment), written)


def _datelines(page: HtmlElement) -> Iterator[str]:
    texts = islice(filter(PATTERNS["dateline"].search, page.xpath("//text()")), MAX_MATCHES)
    for tag in outside_asides(text.getparent().getparent() if text.is_tail else text.getparent() for text in texts):
        if tag.tag not in ("option", "a", "td") and not _is_update(tag) and len(tag.text_content().strip()) < 40:
            yield tidy(tag.text_content())


def _is_update(tag: HtmlElement) -> bool:
    before = tag.xpath("string(preceding-sibling::node()[1])")[-30:]
    return bool(re.search("updat|modif|aktualis", f"{tag.get('class')} {tag.get('itemprop')} {before}".lower()))


def _headings(tags: Iterable[HtmlElement]) -> list[str]:
    texts = []
    for tag in tags:
        for link in tag.findall(".//a"):
            if link.text_content().strip() in _ANCHOR_MARKS:
                link.clear(keep_tail=True)
        for gap in tag.iterdescendants("br", "div", "p", "small"):
            gap.text = f" {gap.text or ''}"
        texts.append(tag.text_content())
        # A kicker or a subtitle is often an element of its own inside the heading.
        pieces = (part if isinstance(part, str) else part.text_content() for part in tag.xpath("*|text()"))
        parts = [piece for piece in pieces if piece.strip()]
        if len(parts) > 1 and any(child.tag in ("span", "div", "small") for child in tag):
            texts.append(max(parts, key=lambda part: len(part.strip())))
    return _distinct(texts, MAX_TITLE_LENGTH)


def people(names: list[str]) -> list[str]:
    """The names, without the words that lead up to them."""
    return _distinct(PATTERNS["byline"].sub("", tidy(name)) for name in names if "://" not in name)


def _distinct(texts: Iterable[str], longest: int = 200) -> list[str]:
    found: dict[str, str] = {}
    for text in map(tidy, texts):
        if 0 < len(text) <= longest:
            found.setdefault(text.casefold(), text)
    return list(found.values())[:MAX_NAMES]


def _page_type(page: HtmlElement, is_article: bool, nodes: list[Node], *, is_dated: bool) -> str | None:
    classes = page.xpath("string(body/@class)").split()
    for claim, pattern in (("listing", "later_page_class"), ("page", "page_class"), ("post", "post_class")):
        if any(map(PATTERNS[pattern].search, classes)) and not (claim == "page" and "single-post" in classes):
            return claim
    if "archive" in classes and {"category", "tag", "author", "date"} & set(classes):  # WordPress's
        return "listing"
    if any(PATTERNS["listing_type"].search(name) for node in nodes for name in _types(node)) and not is_article:
        return "listing"
    if is_article:
        return "article"
    # Many themes give a post's body the class "blog" too, and make each comment an <article>.
    is_styled_as_listing = not is_dated and any(map(PATTERNS["listing_class"].search, classes))
    return "listing" if is_styled_as_listing and _count_articles(page) > 1 else None


def _count_articles(page: HtmlElement) -> int:
    """How many articles the page has, less comments and teasers for related posts."""
    return sum(not is_in(tag, "article") for tag in outside_asides(select(page, "article")))
