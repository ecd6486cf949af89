"""Reads an article's metadata, author and body out of one page."""

import logging
import warnings
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from html import escape as html_escape

from htmldate import find_date
from lxml.html import HtmlElement

from workers.jobs.posts.articles import bodies
from workers.jobs.posts.articles.metadata import PageMetadata, decode, gather, people
from workers.jobs.posts.articles.pubdates import DECLARED
from workers.jobs.posts.articles.words import PATTERNS, key

with warnings.catch_warnings(action="ignore"):  # that its own downloader, which Trawl does not use, lacks SOCKS
    import trafilatura
    from trafilatura.metadata import extract_metadata

for _noisy in ("trafilatura", "htmldate", "bs4"):
    logging.getLogger(_noisy).setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Article:
    metadata: PageMetadata
    author: str | None
    text: str
    html: str


def read_article(body: bytes, url: str, content_type: str = "") -> Article:
    markup = decode(body, content_type)
    page = bodies.parse(markup)
    metadata = gather(markup, page)
    metadata.dates |= _date_in_text(page)
    if metadata.dateline and not metadata.dates.keys() & DECLARED:
        line = bodies.parse(f"<p class='date'>{html_escape(metadata.dateline)}</p>")
        metadata.dates |= {"dateline": day} if (day := _day_in(line)) else {}
    author = _author(metadata, page, url)
    text = trafilatura.extract(deepcopy(page), url=url, include_comments=False) or ""
    html = bodies.article_html(page, text, url) if text else ""
    return Article(metadata, author, bodies.with_code_and_tables(text, html), html)


def _day_in(page: HtmlElement, *, original_date: bool = False, extensive_search: bool = True) -> str | None:
    try:
        return find_date(page, original_date=original_date, extensive_search=extensive_search)
    except (ValueError, OverflowError):  # as for an impossible offset
        return None


def _date_in_text(page: HtmlElement) -> dict[str, str]:
    for source in ("text", "guess"):
        day = _day_in(deepcopy(page), original_date=True, extensive_search=source == "guess")
        # With only a year to go on, as in a copyright line, htmldate says the first of January.
        if day and (not day.endswith("-01-01") or PATTERNS["new_year"].search(page.text_content())):
            return {source: day}
    return {}


def _author(metadata: PageMetadata, page: HtmlElement, url: str) -> str | None:
    """The author: a declared person; else trafilatura's find; else a byline; else the site, if it signs."""
    names = {key(name) for name in metadata.names}
    declared = [name for name in metadata.authors if key(name) not in names]
    if declared and all(2 <= len(name.split()) <= 4 for name in declared):
        return "; ".join(declared)
    found: list[str] = []
    with suppress(ValueError, OverflowError):  # it reads the date too
        found = people((extract_metadata(deepcopy(page), url, extensive=False).author or "").split("; "))
    as_written = {key(name): name for name in (*metadata.bylines, *declared)}  # trafilatura changes their case
    found = [as_written.get(key(name), name) for name in found]
    return "; ".join(found or declared or metadata.bylines[:1] or metadata.authors) or None
