"""Reads sitemaps from chunks of bytes, in constant memory."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from trawl.core.parse.sitemap_bytes import MIB, OverLimit, SitemapError, as_text
from trawl.core.parse.sitemap_formats import SitemapEntry, TextScanner, XmlScanner
from trawl.core.text import counted

__all__ = ["LIMITS", "MIB", "SitemapEntry", "SitemapError", "SitemapLimits", "read", "usual_places"]

USUAL_NAMES = (
    "sitemap.xml",
    "sitemap_index.xml",
    "wp-sitemap.xml",
    "sitemap-index.xml",
    "sitemap.xml.gz",
    "sitemap.txt",
)
_MAX_REPEATS = 50
_LINE_OF_URL = re.compile(r"https?://[^\s<]+\s", re.IGNORECASE)

Warn = Callable[[str], None]


@dataclass(frozen=True)
class SitemapLimits:
    size: int = 256 * MIB  # of one file, unpacked
    barren: int = 4 * MIB  # read without meeting a new URL: this is what stops a bomb early
    urls: int = 5_000_000  # in one run
    files: int = 50_000
    depth: int = 10


LIMITS = SitemapLimits()


def usual_places(url: str) -> list[str]:
    """Where to look when robots.txt names no sitemap: beside the URL, then at the site's root."""
    folder = urlsplit(url).path.rstrip("/") + "/"
    return list(dict.fromkeys(urljoin(url, place + name) for place in (folder, "/") for name in USUAL_NAMES))


def read(chunks: Iterable[bytes], url: str, warn: Warn, limits: SitemapLimits = LIMITS) -> Iterator[SitemapEntry]:
    """One file's entries: a sitemap, an index, RSS, Atom or a list of URLs, gzipped or not. Raises SitemapError."""
    reader: XmlScanner | TextScanner | None = None
    size = barren = 0
    for text in as_text(chunks):
        size, barren = size + len(text), barren + len(text)
        if size > limits.size:
            raise OverLimit(f"is over the limit of {limits.size // MIB} MiB, unpacked")
        if reader is None and text.strip():
            reader = XmlScanner(url) if "<" in text and not _LINE_OF_URL.match(text.lstrip()) else TextScanner(url)
        if reader:
            entries = reader.feed(text)
            if len({entry.url for entry in entries}) * _MAX_REPEATS > len(entries):
                barren = 0
            yield from entries
        if barren > limits.barren:
            raise OverLimit(f"goes on for over {limits.barren // MIB} MiB without a new URL, as a gzip bomb does")
    if reader is None:
        raise SitemapError("is empty")
    yield from reader.close()
    if reader.unusable:
        warn(f"sitemap {url} has {counted(reader.unusable, 'entry', 'entries')} without a usable URL")
