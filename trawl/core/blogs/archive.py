"""The Wayback Machine: where it is, what to ask its CDX server, and how to read the answer."""

import json
import re
from typing import NamedTuple
from urllib.parse import quote, unquote_plus, urlencode

from trawl.core.errors import InputError
from trawl.values import urls

PUBLIC = "https://web.archive.org"
OFF = "off"
PAGE_SIZE = 5000
_FIELDS = ["timestamp", "original"]


class Capture(NamedTuple):
    timestamp: str
    url: str


def address(setting: str | None) -> str | None:
    """The archive's base URL, or None if it is turned off."""
    if setting and setting.lower() == OFF:
        return None
    try:
        return urls.to_seed(setting or PUBLIC).partition("?")[0].rstrip("/")
    except ValueError as error:
        raise InputError(f"the Wayback Machine's address is unusable: {error}") from None


def pages_under(archive: str, prefix: str, resume: str | None = None) -> str:
    wanted = [("matchType", "prefix"), ("filter", "mimetype:text/html"), ("collapse", "urlkey")]
    return _query(archive, prefix, *wanted, *_paging(resume))


def versions_of(archive: str, url: str, resume: str | None = None) -> str:
    return _query(archive, url, ("collapse", "digest"), *_paging(resume))


def latest_of(archive: str, url: str) -> str:
    return _query(archive, url, ("limit", "-1"))


def copy_of(archive: str, capture: Capture) -> str:
    """A capture's URL. `id_` asks for the page as it was, without the archive's toolbar and rewritten links."""
    return f"{archive}/web/{capture.timestamp}id_/{capture.url}"


def captures(body: bytes) -> tuple[list[Capture], str | None]:
    """A CDX answer's captures, and the key that resumes the query, if there is more. Raises ValueError."""
    try:
        rows = json.loads(body.strip() or b"[]")
        if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
            raise ValueError
        resume = str(rows.pop()[0]) if len(rows) > 2 and not rows[-2] else None
        places = [rows[0].index(name) for name in _FIELDS] if rows else []
        found = [(str(row[places[0]]), urls.resolve(str(row[places[1]]))) for row in rows[1:] if row]
    except (ValueError, IndexError, RecursionError):
        raise ValueError("its answer is not a CDX index") from None
    return [Capture(stamp, url) for stamp, url in found if url and re.fullmatch(r"[0-9]{4,14}", stamp)], resume


def _paging(resume: str | None) -> list[tuple[str, str]]:
    # The key comes already encoded.
    resuming = [("resumeKey", unquote_plus(resume))] if resume else []
    return [("limit", str(PAGE_SIZE)), ("showResumeKey", "true"), *resuming]


def _query(archive: str, url: str, *more: tuple[str, str]) -> str:
    always = [("url", url), ("output", "json"), ("fl", ",".join(_FIELDS)), ("filter", "statuscode:200")]
    return f"{archive}/cdx/search/cdx?{urlencode([*always, *more], quote_via=quote, errors='replace')}"
