"""Reads a list of blogs: OPML, or URLs as people keep them in a text file or a spreadsheet."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from core.blogs import ids
from core.errors import InputError
from core.net import urls
from core.net.names import to_domain
from core.text import counted
from producer.inputs import opml, streams
from producer.inputs.table import Row, Separator, has_data, json_keys, row_blocks, rows_by_line, without_comment

MAX_BLOGS = 20_000
MAX_CHARACTERS = 16 * 2**20
MAX_CATEGORIES, MAX_NAME_LENGTH = 100, 200  # as in the API
_HEAD = 100  # lines, in which a header is looked for
_URL = re.compile(r"(?:https?|feed)://(?:[^\s<>\"()\u201d\u200b]|\([^\s()]*\))+", re.IGNORECASE)
_BULLET = re.compile(r"^(?:[-*+\u2022]|\d+[.)])\s+")
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\u200b]")
_HEADINGS = {
    "feed": r"(.* )?(feed|rss|atom|xml) ?(url|link|address)?s?",
    "site": r"(.* )?((html)?urls?|links?|address|(web)?site|home ?page|domain)",
    "categories": r"(.* )?(categor(y|ies)|folders?|groups?|tags?|topics?)",
    "title": r"(.* )?(title|name|blog)",
}


@dataclass
class ListedBlog:
    url: str  # as it was written, if that is a whole URL: a feed's id is made from it
    address: str  # as it is to be fetched
    title: str = ""
    categories: list[str] = field(default_factory=list)


@dataclass
class BlogList:
    blogs: list[ListedBlog]  # each once, in the file's order
    notes: list[str]  # about what was left out


def read(path: str) -> BlogList:
    """The file's blogs. Raises InputError."""
    name, lines = streams.label(path), _lines(path)
    text = "\n".join(lines)
    is_opml = opml.is_opml(text)
    if not is_opml and re.match(r"\s*<(\?xml|!doctype|html|rss|feed|urlset)\b", text, re.IGNORECASE):
        raise InputError(f"{name} is XML or HTML, but not OPML. A blog's own feed or page is given by its URL")
    found: dict[str, ListedBlog] = {}
    unusable = []
    for line, written, title, categories in opml.outlines(text) if is_opml else _rows(lines):
        if (blog := _to_blog(written)) is None:
            unusable.append(line)
            continue
        blog = found.setdefault(blog.address, blog)
        blog.title = blog.title or _tidy(title)
        blog.categories = list(dict.fromkeys(filter(None, map(_tidy, blog.categories + categories))))[:MAX_CATEGORIES]
        if len(found) > MAX_BLOGS:
            raise InputError(f"{name} is over the limit of {MAX_BLOGS:,} blogs; split it")
    if not found:
        raise InputError(f"{name} holds no blog's URL, such as https://example.com/blog/")
    notes = [f"{name} is cut off, so blogs may be missing at its end"] if is_opml and opml.is_cut_off(text) else []
    if unusable:
        entries = counted(len(unusable), "entry", "entries")
        notes.append(f"{name}: left out {entries} without a usable URL, such as line {unusable[0]:,}")
    return BlogList(list(found.values()), notes)


def _lines(path: str) -> list[str]:
    lines, size = [], 0
    for block in streams.TextFile(path, MAX_CHARACTERS):  # OPML is often one line
        lines += block
        if (size := size + len(block) + sum(map(len, block))) > MAX_CHARACTERS:
            raise InputError(
                f"{streams.label(path)} is over the limit of {MAX_CHARACTERS >> 20} MiB for a list of blogs"
            )
    return lines


def _rows(lines: list[str]) -> Iterator[opml.Outline]:
    start, separator, header = _layout(lines[:_HEAD])
    columns = {role: [at for at, cell in enumerate(header) if _role(cell) == role] for role in _HEADINGS}
    numbered = chain.from_iterable(zip(*block, strict=True) for block in row_blocks([lines], separator))
    rows = [
        (number, row) for number, row in numbered if number > start and has_data(row) and re.search(r"\w", "".join(row))
    ]
    of_urls = columns["feed"] + columns["site"]
    if not any(_url_in(_cells(row, of_urls)) for _, row in rows[:_HEAD]):
        of_urls = []
    has_begun = bool(header)  # without a header, what comes before the first URL is a title
    for number, row in rows:
        url = _url_in(_cells(row, of_urls) if of_urls else row)
        if has_begun := has_begun or bool(url):
            categories = [each for cell in _cells(row, columns["categories"]) for each in re.split("[,;|\n]", cell)]
            titles = (cell for cell in _cells(row, columns["title"]) if not _URL.search(cell))
            yield opml.Outline(number, url, next(titles, ""), categories)


def _layout(head: list[str]) -> tuple[int, Separator, Row]:
    """How many lines come before the data, the separator, and the header if there is one."""
    if keys := json_keys(head):
        return 0, keys, list(keys)
    best = max("\t;,|", key=lambda each: sum(each in line for line in head if has_data([line])))
    for number, row in enumerate(rows_by_line(head, best), 1):
        if has_data(row) and _url_in(row) and not re.search(r"\w \S*://", row[0]):
            break
        if any(map(_role, row)) and (has_data(row) or any(map(_role, row[1:]))):
            return number, best, row
    return 0, best, []


def _role(heading: str) -> str | None:
    words = re.sub(r"[\s_#\ufeff-]+", " ", heading).strip().lower()
    is_heading = len(words.split()) <= 3
    return next((role for role, pattern in _HEADINGS.items() if is_heading and re.fullmatch(pattern, words)), None)


def _cells(row: Row, columns: Iterable[int]) -> Row:
    return [row[at] for at in columns if at < len(row)]


def _url_in(cells: Row) -> str:
    """The first whole URL, or else the first cell that is a domain with or without a path."""
    cells = [_BULLET.sub("", without_comment(cell)).strip(" \xa0\ufeff\u200b\"'<>\u201c\u201d") for cell in cells]
    whole = (found[0].rstrip(",;") for cell in cells if (found := _URL.search(cell)))
    bare = (cell for cell in cells if not re.search(r"\s|://|^[^/]*@|^[\d.,:/-]{0,6}$", cell) and to_domain(cell))
    return next(chain(whole, bare), "")


def _to_blog(written: str) -> ListedBlog | None:
    url = re.sub(r"(?i)^feed:(//)?(?!https?:)", "http://", written).removeprefix("feed:")
    try:
        address = urls.to_seed(url)
    except ValueError:
        return None
    return ListedBlog(ids.feed_url(url, address), address)


def _tidy(name: str) -> str:
    return _CONTROLS.sub("", " ".join(name.split()))[:MAX_NAME_LENGTH]
