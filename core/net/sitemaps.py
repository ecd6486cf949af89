"""Reads sitemaps from chunks of bytes, in constant memory, and walks through their indexes."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from core.net.sitemap_bytes import MIB, OverLimit, SitemapError, as_text
from core.net.sitemap_formats import Entry, Lines, Markup, absolute
from core.text import counted

__all__ = ["LIMITS", "MIB", "Entry", "Limits", "SitemapError", "named_in_robots", "read", "usual_places", "walk"]

USUAL_NAMES = (
    "sitemap.xml",
    "sitemap_index.xml",
    "wp-sitemap.xml",
    "sitemap-index.xml",
    "sitemap.xml.gz",
    "sitemap.txt",
)

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Limits:
    size: int = 256 * MIB  # of one file, unpacked
    barren: int = 4 * MIB  # read without meeting a new URL: this is what stops a bomb early
    urls: int = 5_000_000  # in one walk
    files: int = 50_000
    depth: int = 10


LIMITS = Limits()


def usual_places(url: str) -> list[str]:
    """Where to look when robots.txt names no sitemap: beside the URL, then at the site's root."""
    folder = urlsplit(url).path.rstrip("/") + "/"
    return list(dict.fromkeys(urljoin(url, place + name) for place in (folder, "/") for name in USUAL_NAMES))


def named_in_robots(text: str, robots_url: str) -> list[str]:
    lines = re.findall(r"(?im)^[ \t\ufeff]*site-?maps?[ \t]*:[ \t]*([^\s#]+)", text.replace("\r", "\n"))
    return list(dict.fromkeys(filter(None, (absolute(line, robots_url) for line in lines))))


def walk(
    roots: Iterable[str],
    fetch: Callable[[str], Iterable[bytes]],
    warn: Warn,
    *,
    guesses: Iterable[str] = (),
    wanted: Callable[[str], bool] = lambda url: True,
    limits: Limits = LIMITS,
) -> Iterator[Entry]:
    """The pages of these sitemaps, and of all that they index, each file read once. A page may come twice.

    `fetch` raises SitemapError for a file that it cannot get. Such a file is a warning, and the walk goes on.
    If the roots list nothing, `guesses` are tried in turn until one does; those that are not there pass in silence.
    """
    tour = _Walk(fetch, warn, wanted, limits)
    yield from tour.through(roots, guessed=False)
    for guess in guesses:
        if not tour.pages:
            yield from tour.through([guess], guessed=True)


class _Walk:
    def __init__(
        self, fetch: Callable[[str], Iterable[bytes]], warn: Warn, wanted: Callable[[str], bool], limits: Limits
    ) -> None:
        self._fetch, self._warn, self._wanted, self._limits = fetch, warn, wanted, limits
        self._seen: set[str] = set()
        self._waiting: deque[tuple[str, int]] = deque()
        self._reached: set[str] = set()
        self.pages = 0

    def through(self, roots: Iterable[str], guessed: bool) -> Iterator[Entry]:
        for root in roots:
            self._add(root, 0)
        while self._waiting:
            url, depth = self._waiting.popleft()
            exists = not guessed or depth > 0
            try:
                for entry in read(self._fetch(url), url, self._warn, self._limits):
                    exists = True
                    if entry.is_sitemap:
                        self._add(entry.url, depth + 1)
                    elif self.pages < self._limits.urls:
                        self.pages += 1
                        yield entry
                    else:
                        return self._reach(f"{self._limits.urls:,} URLs", url)
            except SitemapError as error:
                if exists or isinstance(error, OverLimit):
                    self._warn(f"sitemap {url} {error}")

    def _add(self, url: str, depth: int) -> None:
        if url in self._seen or not self._wanted(url):
            return
        if depth > self._limits.depth:
            self._reach(f"{self._limits.depth} nested indexes", url)
        elif len(self._seen) >= self._limits.files:
            self._reach(f"{self._limits.files:,} files", url)
        else:
            self._seen.add(url)
            self._waiting.append((url, depth))

    def _reach(self, limit: str, url: str) -> None:
        if limit not in self._reached:
            self._reached.add(limit)
            self._warn(f"sitemap {url} is past the limit of {limit}; what lies past it is left out")


def read(chunks: Iterable[bytes], url: str, warn: Warn, limits: Limits = LIMITS) -> Iterator[Entry]:
    """One file's entries: a sitemap, an index, RSS, Atom or a list of URLs, gzipped or not. Raises SitemapError."""
    reader: Markup | Lines | None = None
    size = barren = 0
    for text in as_text(chunks):
        size, barren = size + len(text), barren + len(text)
        if size > limits.size:
            raise OverLimit(f"is over the limit of {limits.size // MIB} MiB, unpacked")
        if reader is None and text.strip():
            reader = Markup(url) if "<" in text and not _LINE_OF_URL.match(text.lstrip()) else Lines(url)
        if reader:
            entries = reader.feed(text)
            if len({entry.url for entry in entries}) * _MOST_REPEATS > len(entries):
                barren = 0
            yield from entries
        if barren > limits.barren:
            raise OverLimit(f"goes on for over {limits.barren // MIB} MiB without a new URL, as a gzip bomb does")
    if reader is None:
        raise SitemapError("is empty")
    yield from reader.close()
    if reader.unusable:
        warn(f"sitemap {url} has {counted(reader.unusable, 'entry', 'entries')} without a usable URL")


_MOST_REPEATS = 50
_LINE_OF_URL = re.compile(r"https?://[^\s<]+\s", re.IGNORECASE)
