"""Finds the links by which a site can make up URLs without end, and what a page at such a URL has to show.

No URL proves a trap: a calendar's next month looks like an archive's. So a link of that kind only joins a *family*,
which a crawl follows for as long as its pages keep showing something new.
"""

import re
from calendar import month_abbr, month_name
from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from trawl.values import urls

MIN_STEPS = 20  # from one numbered page to the next; no tree of numbered pages is this deep
MIN_DEPTH = 4  # folders, below which any longer path may be a relative link that every page repeats
MIN_FIGURES = 10  # different large numbers that make a page's data; fewer are its clock, its counter or its range
FIRST_YEAR, YEARS_AHEAD = 1990, 5  # a date outside these is a far one


class Growth(StrEnum):
    """How a link's URL is made from that of its page."""

    STAMP = "stamp"  # another session id, time or random value
    DATE = "date"
    FAR_DATE = "far-date"
    FUTURE = "future"  # a far date ahead, in what calls itself a calendar; its events may repeat for ever
    QUERY = "query"
    NUMBER = "number"
    PATH = "path"  # one more folder


# How many pages of a family may show nothing new, one after another.
PATIENCE = {
    Growth.STAMP: 30,
    Growth.DATE: 1000,
    Growth.FAR_DATE: 100,
    Growth.FUTURE: 100,
    Growth.QUERY: 1000,
    Growth.NUMBER: 1000,
    Growth.PATH: 200,
}

_MONTHS = "|".join(name.lower() for name in [*month_name, *month_abbr] if name)
_STAMP = re.compile(
    r"(?:(?<=sid=)|(?<=sessid=)|(?<=sessionid=)|(?<=session_id=)|(?<=session=))[\w.-]{6,}"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<![a-z\d])(?:\d{9,}|(?=[a-z\d]{8})(?:[a-z]*+\d++[a-z]){2}[a-z\d]*+|[0-9a-f]{16,})"
)
_VARIABLE = re.compile(rf"(?<![a-z])[a-z]*+\d[a-z\d]*+|\b(?:{_MONTHS})\b")
_MONTH = rf"(?:0?[1-9]|1[0-2]|{_MONTHS}|w\d\d?)"
_DATE = re.compile(
    rf"(?<![a-z\d])(?:([12]\d{{3}})[-/_.]{_MONTH}(?:[-/_.]\d\d?)?|((?:19|2[01])\d\d)(?:0[1-9]|1[0-2])(?:[0-3]\d)?"
    rf"|(?:\d\d?[-.])?{_MONTH}[-.]([12]\d{{3}}))(?![a-z\d])|(?:year|[?&]yr?)\]?=(\d{{1,4}})(?!\d)"
)
_AFTER_A_BARE_DATE = re.compile(r"(?:\.[a-z]+|/[a-z]+)?/?").fullmatch
_CALENDAR = re.compile(r"[ck]alend|agenda|event|month|date=").search
_NUMBER, _FIGURE, _WORD = re.compile(r"\d+"), re.compile(r"\d[\d.,]{2,}"), re.compile(r"\w+")


class UrlFamily(NamedTuple):
    growth: Growth
    pattern: str

    @property
    def name(self) -> str:
        return f"{self.growth} {crc32(self.pattern.encode())}"


class _Form(NamedTuple):
    """What is compared of a URL."""

    path: str
    shape: str  # the path, without its numbers
    parameters: frozenset[str]
    unstamped: str | None  # the URL without its stamps, if it has any
    is_dated: bool
    date: UrlFamily | None  # if it is known by a date alone


def family_of(page: str, link: str) -> UrlFamily | None:
    """The family that a link joins, if following links of its kind might never end."""
    here, there = _form(page), _form(link)
    if here.unstamped and there.unstamped:
        return UrlFamily(Growth.STAMP, there.unstamped)
    if here.is_dated and there.date:
        return there.date
    if here.shape == there.shape and here.parameters & there.parameters:
        return UrlFamily(Growth.QUERY, there.shape)
    if here.shape == there.shape and here.path != there.path:
        return UrlFamily(Growth.NUMBER, there.shape)
    folder = here.path[: here.path.rindex("/") + 1]
    if there.path.startswith(folder) and "/" in (added := there.path.removeprefix(folder)):
        folders = folder.split("/")[1:-1]
        if len(folders) >= MIN_DEPTH or added.partition("/")[0] in folders:
            return UrlFamily(Growth.PATH, folders[0])
    return None


def growth_of(name: str) -> Growth:
    """How the family of this name grows."""
    return Growth(name.partition(" ")[0])


def contents(page: str, texts: Iterable[str], links: Iterable[str]) -> set[int]:
    """A hash of each thing that a page shows: its pieces of text and its links, less all that only echoes its URL."""
    if (date := _form(page).date) and date.growth is Growth.FUTURE:
        return set()
    own = unquote(urls.target_of(page)).lower()
    echoes, numbers = set(_WORD.findall(own)), set(_NUMBER.findall(own))
    shown, figures = set(), set()
    for link in links:
        target = unquote(unquote(urls.target_of(link))).lower()
        if family_of(page, link):
            echoes.update(_WORD.findall(target.partition("?")[2]))
        else:
            target = _DATE.sub("", _STAMP.sub("", target.replace(own, "")))
            shown.add(_NUMBER.sub(lambda number: "" if number[0] in numbers else number[0], target))
    for text in texts:
        figures.update(_FIGURE.findall(text))
        shown.add(" ".join(word for word in _WORD.findall(text.lower()) if word.isalpha() and word not in echoes))
    if len(data := sorted(figures - echoes)) >= MIN_FIGURES:
        shown.add(" ".join(data))
    return {crc32(each.encode(errors="replace")) for each in shown}


@lru_cache(maxsize=20_000)
def _form(url: str) -> _Form:
    target = unquote(urls.target_of(url)).lower()
    path, _, query = target.partition("?")
    shape = _VARIABLE.sub("#", path)
    unstamped, stamps = _STAMP.subn("#", target)
    parameters = frozenset(_VARIABLE.sub("#", pair.partition("=")[0]) for pair in query.split("&") if pair)
    return _Form(
        path, shape, parameters, unstamped if stamps else None, bool(_DATE.search(target)), _date(target, path)
    )


def _date(target: str, path: str) -> UrlFamily | None:
    """The family of a calendar's URL, if it is one.

    A post's URL has a title after its date, and a calendar's has at most a word such as `list`.
    """
    date = _DATE.search(target)
    if not date or not _AFTER_A_BARE_DATE(path[date.end() :]):
        return None
    year, pattern = int(next(filter(None, date.groups()))), _VARIABLE.sub("#", path[: date.start()])
    is_ahead = year > datetime.now(UTC).year + YEARS_AHEAD
    if is_ahead and _CALENDAR(target):
        return UrlFamily(Growth.FUTURE, pattern)
    return UrlFamily(Growth.FAR_DATE if is_ahead or year < FIRST_YEAR else Growth.DATE, pattern)
