"""Finds the entries in a sitemap's text.

An XML parser either stops at the first fault or, when told to recover, cuts a URL at a bare `&`. So this scans for the
few tags that matter and ignores the rest. It knows no entities but XML's own, and so can expand or fetch none.
"""

import html
import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from trawl.core.parse import endings
from trawl.core.parse.dates import parse_moment
from trawl.core.parse.sitemap_bytes import CUT_OFF, SitemapError
from trawl.values.urls import MAX_URL_LENGTH


class SitemapEntry(NamedTuple):
    url: str  # absolute, and otherwise as it was written
    sitemap: str
    lastmod: datetime | None = None
    is_sitemap: bool = False
    title: str | None = None  # news sitemaps and feeds have these two
    published: datetime | None = None
    alternates: tuple[str, ...] = ()  # its `hreflang` translations, and other versions of the page


MAX_ALTERNATES = 1000  # of one page
_WEB_URL = re.compile(r"https?://[^\s/?#<>]+(?:[/?#][^<>]*)?", re.IGNORECASE)
_BLANKS = re.compile(r"\s*[\t\r\n]\s*")
_CONTROLS = re.compile("[\x00-\x1f\x7f\ufffd]")


def absolute(text: str, base: str) -> str | None:
    if len(text := text.strip().strip("\ufeff\u200b\"'")) > MAX_URL_LENGTH:
        return None
    if not text.isprintable():
        text = _BLANKS.sub("", text)
    if not text or _CONTROLS.search(text):
        return None
    if not _WEB_URL.fullmatch(text):
        try:
            host = urlsplit(base).netloc.removeprefix("www.")
            has_host = text.removeprefix("www.").partition("/")[0] == host
            if not has_host and not re.search(r"[/.?]", text):
                return None  # "None", "undefined" and the like
            text = urljoin(base, f"//{text}" if has_host else text)
        except ValueError:
            return None
    return text if _WEB_URL.fullmatch(text) else None


class TextScanner:
    """Reads the text format: a URL a line."""

    def __init__(self, url: str) -> None:
        self._url, self._rest, self._found = url, "", False
        self.unusable = 0

    def feed(self, text: str) -> list[SitemapEntry]:
        *lines, self._rest = (self._rest + text).replace("\r", "\n").split("\n")
        lines = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
        urls = [absolute(line.split("\t")[0], self._url) for line in lines if line[:4].lower() == "http"]
        entries = [SitemapEntry(url, self._url) for url in urls if url]
        self.unusable += len(lines) - len(entries)
        self._found |= bool(entries)
        return entries

    def close(self) -> Iterator[SitemapEntry]:
        if self._rest.endswith(CUT_OFF.decode()):
            raise SitemapError("is cut off; its complete entries were read")
        yield from self.feed("\n")
        if not self._found:
            raise SitemapError("is not a sitemap")


_ROOTS = {"urlset", "sitemapindex", "rss", "rdf", "feed"}
_RECORDS = {"url", "sitemap", "item", "entry"}
_FIELDS = {"loc", "lastmod", "link", "guid", "id", "title", "pubdate", "published", "updated", "publication_date"}
_ASIDES = {"image", "video", "source", "author", "content"}  # these have a loc, link or title of their own
_NAMES = "|".join(sorted(_ROOTS | _RECORDS | _FIELDS | _ASIDES | {"html"}))
_TOKEN = re.compile(
    rf"<(?:(/?)\s?(?:([\w.-]{{1,40}}):)?({_NAMES})(?![\w:.-])([^<>]*)>"
    r"|!\[CDATA\[(.*?)(\]\]>|\Z)|!--.*?(-->|\Z)"
    r"""|!ENTITY\s+([\w.-]+)(?:[^"'<>]++|"[^"]*+(?:"|\Z)|'[^']*+(?:'|\Z))*+(>|\Z)?)""",
    re.DOTALL | re.IGNORECASE | re.ASCII,
)
_ATTRIBUTE = re.compile(r"""\b(href|rel)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_REFERENCE = re.compile(r"&(?:amp;)*(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|(?:lt|gt|quot|apos);)?")


def _unescaped(text: str) -> str:
    """Undoes XML's escapes, and `&amp;amp;`. HTML's entities are left alone: `&copy=1` is part of a query."""
    return _REFERENCE.sub(lambda match: html.unescape(f"&{match[1] or ''}"), text) if "&" in text else text


def _attributes(text: str) -> dict[str, str]:
    return {key: double or single for key, double, single in _ATTRIBUTE.findall(text)} if text else {}


class XmlScanner:
    """Reads sitemaps, indexes and feeds. A missing end tag is supplied by whatever begins next."""

    def __init__(self, url: str) -> None:
        self._url, self._rest = url, ""
        self._root = self._record = self._prefix = self._aside = ""
        self._field: str | None = None  # whose text is being gathered; "" is the record's own
        self._fields: dict[str, str] = {}
        self._alternates: list[str] = []
        self._entities: set[str] = set()
        self._entries: list[SitemapEntry] = []
        self._is_html = self._is_closed = False
        self.unusable = 0

    def feed(self, text: str) -> list[SitemapEntry]:
        text, place = self._rest + text, 0
        for token in _TOKEN.finditer(text):
            slash, prefix, name, attributes, cdata, cdata_end, comment_end, entity, entity_end = token.groups()
            if "" in (cdata_end, comment_end, entity_end):
                break  # its end is yet to come
            if self._field is not None:
                self._fields[self._field] += text[place : token.start()] + (cdata or "")
            place = token.end()
            if name:
                self._tag(bool(slash), (prefix or "").lower(), name.lower(), attributes)
            elif entity and len(self._entities) < 1000:
                self._entities.add(entity)
        self._rest = text[place:]
        entries, self._entries = self._entries, []
        return entries

    def close(self) -> Iterator[SitemapEntry]:
        if not self._root:
            kind = "is an HTML page, not a sitemap" if self._is_html else "is not a sitemap"
            raise SitemapError(endings.php_error(self._rest) or kind)
        if not self._is_closed:
            raise SitemapError(f"{endings.cut_off(self._rest)}; its complete entries were read")
        return iter(())

    def _tag(self, closes: bool, prefix: str, name: str, attributes: str) -> None:
        self._field = None
        is_feed = self._root in ("rss", "rdf", "feed")
        if name in _RECORDS and is_feed == (name in ("item", "entry")) and prefix not in _ASIDES:
            self._finish()
            if not closes:
                self._record, self._prefix, self._field, self._fields = name, prefix, "", {"": ""}
        elif name in _FIELDS:
            if not closes and not self._aside:
                self._begin(prefix, name, attributes, is_feed)
        elif name in _ASIDES:
            if closes and name == self._aside:
                self._aside = ""
            elif not (closes or self._aside or attributes.endswith("/")):
                self._aside = name
        elif name in _ROOTS and not (self._is_html and name in ("rss", "rdf", "feed")):
            self._finish()
            self._root, self._prefix = name, "" if name == "rdf" else prefix
            self._is_closed = closes or attributes.endswith("/")
        elif name == "html":
            self._is_html = True

    def _begin(self, prefix: str, name: str, attributes: str, is_feed: bool) -> None:
        if name == "link" and self._record == "url":
            self._note_alternate(_attributes(attributes))
            return
        if prefix not in ("", self._prefix, "news", "n") or (is_feed and not self._record):
            return
        if name == "loc" and name in self._fields:
            self._finish()
        if name in self._fields:
            return
        given = _attributes(attributes)
        if name == "link" and "href" in given:
            if is_feed and given.get("rel", "alternate") == "alternate":
                self._fields[name] = given["href"]
        else:
            self._field, self._fields[name] = name, ""

    def _note_alternate(self, link: dict[str, str]) -> None:
        wanted = link.get("rel", "").lower() == "alternate" and len(self._alternates) < MAX_ALTERNATES
        if wanted and (url := absolute(_unescaped(link.get("href", "")), self._url)):
            self._alternates.append(url)

    def _finish(self) -> None:
        fields, record, alternates = self._fields, self._record, tuple(self._alternates)
        self._fields, self._record, self._aside, self._alternates = {}, "", "", []
        if record in ("item", "entry"):
            permalink = fields.get("guid") or fields.get("id") or ""
            text = fields.get("link", "").strip() or (permalink if "://" in permalink else "")
        elif "loc" in fields:
            text, self._root = fields["loc"], self._root or "urlset"
        elif record and self._root:
            text = fields[""]
        else:
            return
        url = absolute(_unescaped(text), self._url)
        if not url or (self._entities and self._entities.intersection(re.findall(r"&([\w.-]+);", url))):
            self.unusable += 1
            return
        published = parse_moment(fields.get("publication_date") or fields.get("pubdate") or fields.get("published", ""))
        lastmod = parse_moment(fields.get("lastmod") or fields.get("updated", ""))
        title = " ".join(_unescaped(fields.get("title", "")[:1000]).split()) or None
        is_sitemap = record == "sitemap" or self._root == "sitemapindex" or _is_named_as_sitemap(url)
        self._entries.append(SitemapEntry(url, self._url, lastmod, is_sitemap, title, published, alternates))


def _is_named_as_sitemap(url: str) -> bool:
    """Whether a URL looks like a sitemap's. Some indexes are written as a `urlset`."""
    return url.endswith((".xml", ".xml.gz")) and "sitemap" in url.partition("//")[2].partition("/")[2].lower()
