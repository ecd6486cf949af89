"""What a page says about itself: its encoding, and every claim to a title, a date, an author or a category."""

import html
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from bs4 import BeautifulSoup, Tag, UnicodeDammit
from bs4.dammit import EncodingDetector

from core.dates import parse_moment
from workers.articles.words import META, PATTERNS, SELECTORS, tidy

LONGEST_TITLE = 500
_MOST = 30
_AS_BROWSERS_READ = {"iso-8859-1": "cp1252", "latin1": "cp1252", "us-ascii": "cp1252", "gb2312": "gb18030"}
_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-](?!00:?00)\d\d:?\d\d")
Node = dict[str, Any]


@dataclass
class Clues:
    """Stored with the post, so that it can be judged again when more of its site is known."""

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
    canonical: str | None = None
    claims: str | None = None  # "article" or "listing"


def decode(body: bytes, content_type: str = "") -> str:
    """A byte-order mark wins, then valid UTF-8, then the header, then the page's own declaration."""
    sent = re.findall(r"charset=[\"']?([\w-]+)", content_type.lower())
    declared = EncodingDetector.find_declared_encoding(body, is_html=True)
    body, marked = EncodingDetector.strip_byte_order_mark(body)
    named = [_AS_BROWSERS_READ.get(name, name) for name in (*sent, declared) if name]
    if marked or (b"\0" in body[:4] and named):
        return body.decode(marked or ("utf-16-be" if body[0] == 0 else "utf-16-le"), "replace")
    text = body.decode("utf-8", "replace")
    faults = text.count("\ufffd")
    if "iso-2022-jp" not in named and (not faults or 4 * faults < len(body) - len(text)):  # a stray byte is forgiven
        return text
    legacy = [name for name in named if not name.startswith(("utf", "unicode"))]
    return UnicodeDammit(body, [*legacy, "cp1252"], is_html=True).unicode_markup or text


def gather(text: str) -> Clues:
    with warnings.catch_warnings(action="ignore"):  # that it looks like XML, or like a URL
        soup = BeautifulSoup(text, "lxml")
    meta = _meta(soup)
    nodes = list(_linked_data(soup))
    known = {node["@id"]: node for node in nodes if isinstance(node.get("@id"), str) and "name" in node}
    articles = [node for node in nodes if any(map(PATTERNS["article"].search, _types(node)))]
    pages = [node for node in nodes if "webpage" in _types(node)]
    owners = [node for node in nodes if {"website", "blog"} & set(_types(node))]
    article = articles[0] if len({str(node.get("headline")) for node in articles}) <= 2 and articles else {}

    def said(*names: str) -> list[str]:
        return [value for name in names for value in meta.get(name, [])]

    def stated(name: str, *among: Node) -> list[str]:
        return [text for node in among for text in _texts(node.get(name), known)]

    titles = {
        "json-ld": stated("headline", article) or stated("name", article),
        "open-graph": said("og:title"),
        "twitter": said("twitter:title"),
        "title": [tidy(tag.get_text()) for tag in soup.find_all("title", limit=5) if not tag.find_parent("svg")],
    }
    dates = {
        "json-ld": stated("datePublished", article, *pages) or stated("dateCreated", article),
        "meta": said(*META["published"]),
        "markup": [_moment_in(tag) for tag in _own(soup.select(SELECTORS["published"], limit=_MOST))],
        "time": [_moment_in(tag) for tag in _own(soup.find_all("time", limit=_MOST)) if not _is_update(tag)],
    }
    keywords = [word for text in stated("keywords", article) for word in text.split(",")]
    linked = [tag.get_text() for tag in _own(soup.select(SELECTORS["categories"], limit=_MOST))]
    signed = [tag.get_text(" ") for tag in _own(soup.select(SELECTORS["byline"], limit=_MOST))]
    canonical = [str(tag.get("href", "")) for tag in soup.select("link[rel~=canonical]", limit=1)] + said("og:url")
    return Clues(
        titles={source: found[0][:LONGEST_TITLE] for source, found in titles.items() if found and found[0]},
        headings=_headings([*soup.find_all("h1", limit=10), *soup.select(SELECTORS["headline"], limit=3)]),
        subheadings=_headings(soup.find_all(["h2", "h3"], limit=_MOST)),
        names=_distinct(said(*META["site"]) + stated("publisher", article) + stated("name", *owners)),
        dates={source: _as_local(found[0][:64], text) for source, found in dates.items() if found and found[0]},
        dateline=next(_datelines(soup), None),
        authors=people(stated("author", article)) or people(said(*META["author"])),
        bylines=[name for name in people(signed) if len(name.split()) <= 4][:3],
        categories=_distinct(stated("articleSection", article) + said(*META["categories"]) + keywords + linked),
        description=next(iter(said(*META["description"])), None),
        canonical=tidy(canonical[0]) if canonical else None,
        claims=_claim(soup, bool(article), nodes, is_dated=bool(dates["meta"])),
    )


def _meta(soup: BeautifulSoup) -> dict[str, list[str]]:
    found = defaultdict(list)
    for tag in soup.find_all("meta", content=True):
        name = tag.get("property") or tag.get("name") or ""
        if content := _plain(str(tag["content"])):
            found[str(name).strip().lower()].append(content)
    return found


def _plain(text: str) -> str:
    """Metadata is often escaped once too often. Only whole entities count: `R&D&copy` stays."""
    return tidy(re.sub(r"&#?\w{1,8};", lambda match: html.unescape(match[0]), text[:5000]))


def _linked_data(soup: BeautifulSoup) -> Iterator[Node]:
    for script in soup.find_all("script", type=re.compile(r"ld\+json", re.IGNORECASE), limit=_MOST):
        text = script.get_text()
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


def _own(tags: Iterable[Tag]) -> Iterator[Tag]:
    """Those that are not in a comment, a teaser for another post, or the like."""
    for tag in tags:
        for parent in tag.parents:
            if parent.name in ("main", "body") or (parent.name == "article" and parent.find("h1")):
                yield tag
                break
            labels = " ".join([*parent.get_attribute_list("class"), str(parent.get("id", ""))]).lower()
            is_aside = PATTERNS["elsewhere"].search(labels) and not re.search("(entry|post|article)-footer", labels)
            if parent.name in ("aside", "nav") or (is_aside and not parent.find("h1")):
                break
        else:
            yield tag


def _moment_in(tag: Tag) -> str:
    return tidy(str(tag.get("datetime") or tag.get("content") or tag.get("title") or tag.get_text()))


def _as_local(written: str, page: str) -> str:
    """Plug-ins give UTC. If the page has that very moment in another offset too, that offset is the site's own."""
    moment = parse_moment(written)
    if moment is None or moment.utcoffset():
        return written
    local = (found[0] for found in islice(_WITH_OFFSET.finditer(page), 200))
    return next((each for each in local if parse_moment(each) == moment), written)


def _datelines(soup: BeautifulSoup) -> Iterator[str]:
    texts = soup.find_all(string=PATTERNS["dateline"], limit=_MOST)
    for tag in _own(text.parent for text in texts if text.parent):
        if tag.name not in ("script", "option", "a", "td") and not _is_update(tag) and len(tag.get_text().strip()) < 40:
            yield tidy(tag.get_text())


def _is_update(tag: Tag) -> bool:
    before = tag.previous_sibling.get_text()[-30:] if tag.previous_sibling else ""
    return bool(re.search("updat|modif|aktualis", f"{tag.get('class')} {tag.get('itemprop')} {before}".lower()))


def _headings(tags: Iterable[Tag]) -> list[str]:
    texts = []
    for tag in tags:
        for mark in tag.find_all("a", string=re.compile(r"^\s*[#¶§🔗]\s*$")):
            mark.extract()
        for gap in tag.find_all(["br", "div", "p", "small"]):
            gap.insert_before(" ")
        texts.append(tag.get_text())
        # A kicker or a subtitle is often an element of its own inside the heading.
        parts = [part.get_text() for part in tag.children if part.get_text().strip()]
        if len(parts) > 1 and tag.find(["span", "div", "small"], recursive=False):
            texts.append(max(parts, key=lambda part: len(part.strip())))
    return _distinct(texts, LONGEST_TITLE)


def people(names: list[str]) -> list[str]:
    """The names, without the words that lead up to them."""
    return _distinct(PATTERNS["byline"].sub("", tidy(name)) for name in names if "://" not in name)


def _distinct(texts: Iterable[str], longest: int = 200) -> list[str]:
    found: dict[str, str] = {}
    for text in map(tidy, texts):
        if 0 < len(text) <= longest:
            found.setdefault(text.casefold(), text)
    return list(found.values())[:_MOST]


def _claim(soup: BeautifulSoup, is_article: bool, nodes: list[Node], *, is_dated: bool) -> str | None:
    classes = soup.body.get_attribute_list("class") if soup.body else []
    if any(map(PATTERNS["post_class"].search, classes)):
        return "article"
    if any(PATTERNS["listing_type"].search(name) for node in nodes for name in _types(node)) and not is_article:
        return "listing"
    if is_article:
        return "article"
    # Many themes give a post's body the class "blog" too, and make each comment an <article>.
    is_styled_as_listing = not is_dated and any(map(PATTERNS["listing_class"].search, classes))
    return "listing" if is_styled_as_listing and _count_articles(soup) > 1 else None


def _count_articles(soup: BeautifulSoup) -> int:
    """Comments and teasers for related posts do not count."""
    return sum(not tag.find_parent("article") for tag in _own(soup.find_all("article", limit=_MOST)))
