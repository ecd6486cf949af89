"""Reads moments as sitemaps, feeds and pages write them."""

import re
from datetime import UTC, datetime, timedelta, timezone
from email.utils import parsedate_to_datetime

_NUMERIC = re.compile(
    r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?"
    r"(?:[T ,]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([AP]M)?)?"
    r" ?(?:Z|UTC|GMT|[A-Z]{3,4})? ?(?:([+-])(\d\d?):?(\d\d)?)?(?:Z| [A-Z]{3,4})?",
    re.ASCII | re.IGNORECASE,
)
_EPOCH = re.compile(r"1\d{9}(?:\d{3})?", re.ASCII)
_YEARS = range(1971, 3000)  # 1970 and year 1 are how programs spell "no date"


def parse_moment(text: str) -> datetime | None:
    """ISO 8601 however abridged, RFC 822, or Unix time. The offset is kept; where there is none, it is UTC."""
    text = text.strip()
    if not 4 <= len(text) <= 64:
        return None
    for reader in (_from_epoch, datetime.fromisoformat, _from_numbers, _from_words):
        try:
            moment = reader(text)
        except (ValueError, OverflowError, IndexError):
            continue
        if moment and moment.year in _YEARS:
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def _from_epoch(text: str) -> datetime | None:
    return datetime.fromtimestamp(int(text[:10]), UTC) if _EPOCH.fullmatch(text) else None


def _from_numbers(text: str) -> datetime | None:
    if not (match := _NUMERIC.fullmatch(text)):
        return None
    year, month, day, hour, minute, second, half, sign, zone_hours, zone_minutes = match.groups()
    hours = int(hour or 0)
    if half:
        hours = hours % 12 + (12 if half.upper() == "PM" else 0)
    offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
    zone = timezone(-offset if sign == "-" else offset)
    return datetime(int(year), int(month or 1), int(day or 1), hours, int(minute or 0), int(second or 0), tzinfo=zone)


def _from_words(text: str) -> datetime:
    return parsedate_to_datetime(text if ":" in text else f"{text} 00:00")
