"""Reads a file of URLs: one a line, or the first column of URLs in a table."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from core.errors import InputError
from core.net import urls
from core.net.names import to_domain
from core.text import counted
from producer.inputs import streams

MAX_URLS = 1_000_000
_DELIMITERS = "\t;,|"
_PADDING = ' \t\xa0\ufeff\u200b"<>\u201c\u201d'
_IS_ABSOLUTE = re.compile(r"https?://", re.IGNORECASE).match
_HEADING = re.compile(r"(?:[\w ]* )?(?:urls?|pages?|paths?|address|links?|loc)", re.IGNORECASE).fullmatch


@dataclass
class UrlList:
    urls: list[str] = field(default_factory=list)  # each once, in the file's order
    note: str | None = None  # about lines that were left out


def read(path: str, seeds: Sequence[str]) -> UrlList:
    """A line that begins with / is a path on each of `seeds`. Raises InputError."""
    name = streams.label(path)
    lines = list(islice(streams.entries(path), MAX_URLS + 1))
    if len(lines) > MAX_URLS:
        raise InputError(f"{name} is over the limit of {MAX_URLS:,} lines; a sitemap may be larger")
    if lines and lines[0][1].startswith(("<?xml", "<urlset", "<sitemapindex")):
        raise InputError(f"{name} is XML, not a URL a line. For a sitemap, give its address to --sitemap")
    start, delimiter, column = _layout([text for _, text in lines[:100]], name)
    found: dict[str, None] = {}
    unusable = []
    for number, text in lines[start:]:
        cell = "".join(_cells(text, delimiter)[column : column + 1])
        if cell.startswith("/") and not cell.startswith("//") and not seeds:
            raise InputError(f"line {number:,} of {name} is a path, '{cell[:100]}'; --seed says of which site")
        addresses = _to_urls(cell, seeds)
        found |= dict.fromkeys(addresses)
        if not addresses:
            unusable.append(number)
    if not found:
        raise InputError(f"{name} holds no URL, such as https://example.com/about")
    note = f"{name}: left out {counted(len(unusable), 'line')} without a URL, such as line " if unusable else None
    return UrlList(list(found), note and f"{note}{unusable[0]:,}")


def _cells(text: str, delimiter: str | None) -> list[str]:
    return [cell.strip(_PADDING) for cell in (next(csv.reader([text], delimiter=delimiter)) if delimiter else [text])]


def _looks_like_url(cell: str) -> bool:
    if _IS_ABSOLUTE(cell) or cell.startswith("/"):
        return True
    return not re.search(r"[\s;,|]", cell.partition("/")[0]) and "://" not in cell and bool(to_domain(cell))


def _to_urls(cell: str, seeds: Sequence[str]) -> list[str]:
    if not _looks_like_url(cell):
        return []
    if cell.startswith("/") and seeds:
        return list(filter(None, (urls.resolve(cell, seed) for seed in seeds)))
    try:
        return [urls.to_seed(cell)]
    except ValueError:
        return []


def _layout(lines: list[str], name: str) -> tuple[int, str | None, int]:
    """The first line of data, the delimiter if it is a table, and the column.

    A comma or a semicolon may be part of a URL, so it separates columns only where something shows that.
    """
    for at, line in enumerate(lines):
        above = lines[at - 1] if at else ""
        for delimiter in sorted(_DELIMITERS, key=above.count, reverse=True):  # a header knows best
            cells = _cells(line, delimiter)
            column = next((place for place, cell in enumerate(cells) if _looks_like_url(cell)), None)
            if column is None or len(cells) == 1 or (column and _looks_like_url(line)):
                continue
            headed = len(_cells(above, delimiter)) == len(cells)
            if headed or column or delimiter == "\t" or line.startswith('"') or not any(cells[1:]):
                return at, delimiter, column
            if not _HEADING(above) and len(lines) > at + 1 and all(delimiter in each for each in lines[at:]):
                raise InputError(
                    f"every line of {name} has a '{delimiter}', which may or may not be part of its URL. "
                    f"Put a first line above them: 'url' if it is, or 'url{delimiter}...' to name each column"
                )
        if _looks_like_url(line.strip(_PADDING)):
            return at, None, 0
    return 0, None, 0
