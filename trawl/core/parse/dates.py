"""Parses dates and times as sitemaps, feeds and pages write them."""

import re
import tomllib
from datetime import UTC, datetime, timedelta, timezone
from importlib.resources import files

from dateutil import parser

_ZONES = tomllib.loads(files(__package__).joinpath("zones.toml").read_text("utf-8"))
_HOURS = {name: float(hours) for hours, names in _ZONES.items() for name in names.split()}
_EPOCH = re.compile(r"1\d{9}(?:\d{3})?", re.ASCII)
_YEARS = range(1971, 3000)  # 1970 and year 1 are how programs spell "no date"
_MONTH = "(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)"
# The year first, or a day beside a month's name. dateutil would guess at 03/04/2024.
_UNAMBIGUOUS = re.compile(rf"^\d{{4}}(?!\d)|(?<![\d:])\d\d?\D{{0,6}}{_MONTH}|{_MONTH}\D{{1,8}}\d\d?(?![\d:])").search
# dateutil refuses a foreign weekday, and a zone's name after an offset. It reads GMT+2 as two hours behind.
_SUPERFLUOUS = re.compile(r"^[^\W\d]+\.?,|(?<=[\d ])[A-Z]{3,4}(?= ?[+-]\d[\d:]*(?: \D*)?$)|([+-]\d\d:?\d\d)\D+$").sub


def parse_moment(text: str) -> datetime | None:
    """ISO 8601 however abridged, a date in English, or Unix time. The zone is kept; where there is none, it is UTC."""
    text = text.strip().upper()
    try:
        moment = _parse(text) if 4 <= len(text) <= 64 else None
    except (ValueError, ArithmeticError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC) if moment and moment.year in _YEARS else None


def _parse(text: str) -> datetime | None:
    if _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(int(text[:10]), UTC)
    try:
        return datetime.fromisoformat(text)  # nearly all of a sitemap's dates, and far quicker
    except ValueError:
        plain = _SUPERFLUOUS(r"\1", text)
        return parser.parse(plain, default=datetime.min, tzinfos=_zone) if _UNAMBIGUOUS(plain) else None


def _zone(name: str | None, offset: int | None) -> timezone:
    return timezone(timedelta(seconds=offset) if offset else timedelta(hours=_HOURS.get(name or "", 0)))
