"""Reads an answer to its end, and says what it shows of the cache."""

from collections.abc import Collection

from core.jobs.options import SiteOptions
from core.net.fetch.fetcher import HTML_TYPES, Body, Response
from core.outcomes import Outcome
from core.parse import caches
from core.parse.assets import Kind
from core.parse.caches import Cache, Reading
from core.store.connections import Document

_STREAMS = ("text/event-stream", "multipart/x-mixed-replace")
_UNSIZED = 20  # times --body-timeout, for an asset of no stated length: a live stream need not say that it is one


def read_body(page: Response, body: Body, kind: str | None, options: SiteOptions, *, wanted: bool) -> bool:
    """A cache may drop what its client leaves unread. `kind` is an asset's; returns whether `page.body` is cut."""
    limit = options.max_bytes
    if kind is None and page.succeeded and page.media_type in HTML_TYPES:
        body.keep()
    elif wanted and page.succeeded and (is_style_sheet(page, kind) or (kind is None and not page.media_type)):
        kept = bytearray()
        for chunk in body.chunks():
            kept += chunk[: limit - len(kept)]
        page.body = bytes(kept)
        return page.size > limit
    elif (kind or page.succeeded) and page.header("content-length"):
        body.drain()
    elif kind and not _may_be_endless(page):
        body.drain(_UNSIZED * options.body_timeout)
    else:
        for _ in body.chunks():  # within --body-timeout
            pass
    return False


def is_style_sheet(page: Response, kind: str | None) -> bool:
    return page.media_type == "text/css" or (kind == Kind.STYLE and page.media_type not in HTML_TYPES)


def reading_of(page: Response) -> Reading:
    """A bot wall, or half a body, is no warmed page, whatever its headers say."""
    return caches.read(page.headers) if page.outcome is Outcome.OK and not page.challenged else Reading(Cache.UNKNOWN)


def describe(page: Response, sent: Collection[str]) -> Document:
    """The fields that a first answer and a second one share."""
    cache, signal = reading_of(page)
    if page.outcome is not Outcome.OK or page.challenged:
        causes = ["bot wall" if page.challenged else page.outcome.value]
    else:
        causes = [] if cache is Cache.HIT else caches.causes(page.status or 0, page.headers, sent)
    return {
        "outcome": page.outcome.value,
        "status": page.status,
        "error": page.error,
        "challenged": page.challenged,
        "cache": cache.value,
        "signal": signal,
        "causes": causes,
        "head_ms": page.head_ms if page.status else None,
        "elapsed_ms": page.elapsed_ms,
        "fetched_at": page.fetched_at,
    }


def failure_of(page: Response) -> str | None:
    if page.outcome is not Outcome.OK:
        return f"could not be fetched ({page.outcome}: {page.error})"
    if page.challenged:
        return "is behind a bot wall"
    return f"answered with status {page.status}" if (page.status or 0) >= 400 else None


def _may_be_endless(page: Response) -> bool:
    """Live radio, a camera or an event stream."""
    live = page.media_type in _STREAMS or any(name.lower().startswith("icy-") for name, _ in page.headers)
    return live or bool({"no-store", "no-cache"} & set(caches.causes(200, page.headers)))
