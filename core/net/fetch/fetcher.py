"""Fetches one URL. A bad site is a result, never an exception."""

import http.client
import logging
import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any

import urllib3
from urllib3 import BaseHTTPResponse

from core.jobs.options import SiteOptions
from core.net import ca, urls
from core.net.browser_headers import browser_headers
from core.net.challenges import is_challenge
from core.net.failures import Failure, Stage
from core.net.fetch.connector import Connector
from core.net.fetch.transport import Exchange, Transport
from core.net.guard import Guard
from core.outcomes import Outcome

HTML_TYPES = ("text/html", "application/xhtml+xml")
REDIRECTS = (301, 302, 303, 307, 308)
_CHUNK = 256 * 1024
_WORTH_DRAINING = 64 * 1024  # to keep the connection
_UNTYPED = ("", "unknown/unknown", "application/unknown")
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p)[\s>])",  # noqa: E501
    re.IGNORECASE,
).match
_MEDIA_TYPES = re.compile(r"(?:^|,)\s*([\w.+-]+/[\w.+-]+)").findall
_NETWORK_ERRORS = (OSError, urllib3.exceptions.HTTPError, http.client.HTTPException)
_MAY_BE_OURS = {Outcome.TIMEOUT, Outcome.RESET, Outcome.UNREACHABLE, Outcome.REFUSED}

logging.getLogger("urllib3").setLevel(logging.ERROR)  # it quotes whatever a site got wrong
http.client._MAXHEADERS = 1000  # type: ignore[attr-defined]  # real pages set more than a hundred cookies and hints


@dataclass(slots=True)
class Response:
    """`status` and `headers` stand even if the body then failed; `outcome` is `ok` only if nothing did."""

    url: str
    outcome: Outcome = Outcome.OK
    error: str | None = None
    status: int | None = None
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes | None = None  # if it was kept
    size: int = 0  # the bytes that were read
    head_ms: int = 0  # from the connect or the request to the end of the head
    elapsed_ms: int = 0  # to the end of what was read
    fetched_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    challenged: bool = False
    stale: bool = False  # a kept connection was closed under the request
    ours: bool = False  # it failed in an outage of our own, and says nothing about the site
    hops: list["Response"] = field(default_factory=list)  # redirects that were followed to get here
    consumed: Any = None  # what the consumer returned

    def header(self, name: str) -> str | None:
        """The first value; `name` is in lower case."""
        return next((value for key, value in self.headers if key.lower() == name), None)

    @property
    def content_type(self) -> str:
        """All its values, since a proxy may add one to the server's."""
        return ", ".join(value for name, value in self.headers if name.lower() == "content-type")

    @property
    def media_type(self) -> str:
        """As in a browser, the last valid one stands."""
        types = _MEDIA_TYPES(self.content_type.lower())
        return str(types[-1]) if types else ""

    @property
    def is_html(self) -> bool:
        """Like a browser, it looks at a kept body only where the server names no type."""
        kind = self.media_type
        return kind in HTML_TYPES or (kind in _UNTYPED and bool(_LOOKS_LIKE_HTML(self.body or b"")))

    @property
    def succeeded(self) -> bool:
        return self.outcome is Outcome.OK and 200 <= (self.status or 0) < 300 and not self.challenged

    @property
    def location(self) -> str | None:
        """Where a redirect leads, if that is an HTTP URL."""
        value = self.header("location") if self.status in REDIRECTS and not self.challenged else None
        return None if value is None else urls.resolve(urls.as_sent(value.encode("latin-1", "replace")), self.url)


class Body:
    """Each way of reading raises Failure, which the consumer should let pass: it becomes the page's outcome."""

    def __init__(self, page: Response, response: BaseHTTPResponse, exchange: Exchange, options: SiteOptions) -> None:
        self._page = page
        self._response = response
        self._exchange = exchange
        self._options = options

    def keep(self) -> None:
        """Into `page.body`, within --max-bytes and --body-timeout."""
        limit = self._options.max_bytes
        if (getattr(self._response, "length_remaining", None) or 0) > limit:
            raise _too_large(limit)
        self._page.body = b"".join(self.chunks(limit))

    def chunks(self, limit: int | None = None) -> Iterator[bytes]:
        """Unpacked. Only time spent waiting for the site counts toward --body-timeout."""
        left = self._options.body_timeout
        while True:
            began = monotonic()
            chunk = self._read(left, unpack=True)
            left -= monotonic() - began
            if not chunk:
                return
            if limit is not None and self._page.size > limit:
                raise _too_large(limit)
            yield chunk

    def drain(self, seconds: float | None = None) -> None:
        """Read to the end and hold nothing. Without `seconds` it may take any time, so long as it keeps arriving."""
        began = monotonic()
        try:
            while self._read(seconds and began + seconds - monotonic(), unpack=False):
                pass
        except Failure:
            if seconds and self._exchange.expired:
                raise Failure(Outcome.TIMEOUT, Stage.RESPONSE, f"the body had no end within {seconds:g} s") from None
            raise

    def _read(self, seconds: float | None, *, unpack: bool) -> bytes:
        exchange, patience = self._exchange, self._options.body_timeout
        if exchange.connection and not self._response.closed:
            with suppress(OSError):
                exchange.connection.settimeout(patience)
        exchange.allow(seconds)
        try:
            chunk = self._response.read(_CHUNK, decode_content=unpack)
            if exchange.expired:  # without a stated length, the cut looks like the end
                raise TimeoutError
        except _NETWORK_ERRORS as error:
            raise _failure(error, exchange, f"the body took over {patience:g} s") from None
        finally:
            exchange.allow(None)
        self._page.size += len(chunk)
        return chunk


Consumer = Callable[[Response, Body], Any]


def keep_html(page: Response, body: Body) -> None:
    if page.succeeded and (page.media_type in HTML_TYPES):
        body.keep()
    elif page.succeeded and page.media_type in _UNTYPED:
        with suppress(_TooLarge):
            body.keep()
        if not page.is_html:
            page.body = None


class Fetcher:
    """Any number of threads may share one. It follows no redirect and keeps no cookie."""

    def __init__(self, options: SiteOptions, cache_folder: Path, witnesses: Mapping[str, Any]) -> None:
        self._options = options
        self._guard = Guard(allow_private=options.allow_private, trusted=options.trusted)
        self.connector = Connector(options, self._guard, witnesses)
        ca_file = cache(lambda: ca.bundle(options.ca_pem, cache_folder))
        self._transport = Transport(self.connector, ca_file, options.per_host)

    def fetch(
        self,
        url: str,
        consume: Consumer = keep_html,
        headers: Mapping[str, str] | None = None,
        method: str = "GET",
        *,
        fresh: bool = False,
    ) -> Response:
        """`consume` is called at the end of the head. A body that it leaves unread is dropped.

        `fresh` asks for a new connection: where one kept connection was stale, the others may be too.
        """
        page = Response(url)
        timeout = self._options.timeout
        with self._transport.exchange(url, timeout) as exchange:
            exchange.fresh = fresh
            try:
                try:
                    response = self._transport.ask(exchange, method, self._headers(url, headers or {}))
                except (*_NETWORK_ERRORS, UnicodeError) as error:
                    raise _failure(error, exchange, f"no response within {timeout:g} s") from None
                self._receive(page, response, exchange, consume)
            except Failure as failure:
                page.outcome, page.error, page.body = failure.outcome, failure.reason, None
                page.stale = failure.outcome is Outcome.RESET and exchange.reused and page.status is None
        page.elapsed_ms = round((monotonic() - exchange.began) * 1000)
        if page.outcome in _MAY_BE_OURS and not page.stale:
            page.ours = self.connector.was_our_fault(exchange.began, page.outcome)
        return page

    def opt_out(self, entries: list[str]) -> None:
        """Leave these alone from now on. The guard sees only new connections, so the kept ones go."""
        self._guard.opt_out(entries)
        self._transport.drop_connections()

    def close(self) -> None:
        self._transport.close()
        self.connector.close()

    def _headers(self, url: str, extra: Mapping[str, str]) -> dict[str, str]:
        usual = {"Host": urls.host_of(url), **browser_headers(self._options.agent, secure=url.startswith("https:"))}
        merged = {name.lower(): (name, value) for name, value in usual.items()}
        merged |= {name.lower(): (name, value) for name, value in extra.items()}
        return {name: value.encode(errors="replace").decode("latin-1") for name, value in merged.values()}

    def _receive(self, page: Response, response: BaseHTTPResponse, exchange: Exchange, consume: Consumer) -> None:
        try:
            if exchange.expired:  # a head that was cut looks whole
                raise Failure(Outcome.TIMEOUT, Stage.RESPONSE, f"no response within {exchange.timeout:g} s")
            page.head_ms = round((monotonic() - exchange.began) * 1000)
            page.status, page.headers = response.status, list(response.headers.items())
            page.challenged = is_challenge(response.status, page.headers)
            page.consumed = consume(page, Body(page, response, exchange, self._options))
            left = getattr(response, "length_remaining", None)
            if not response.closed and not page.size and left is not None and left <= _WORTH_DRAINING:
                exchange.allow(1)
                with suppress(*_NETWORK_ERRORS):
                    response.read(decode_content=False)
        finally:
            exchange.allow(None)
            response.close()
            response.release_conn()


class _TooLarge(Failure):
    pass


def _too_large(limit: int) -> Failure:
    return _TooLarge(Outcome.TOO_LARGE, Stage.RESPONSE, f"the body is over the limit of {limit:,} bytes")


def _failure(error: BaseException, exchange: Exchange, late: str) -> Failure:
    causes = [error]
    for each in causes:
        inner = (*each.args, getattr(each, "reason", None), each.__cause__)
        causes += [cause for cause in inner if isinstance(cause, BaseException) and cause not in causes]

    def among(*kinds: type[BaseException]) -> Any:
        return next((cause for cause in causes if isinstance(cause, kinds)), None)

    if exchange.expired or among(TimeoutError, urllib3.exceptions.ReadTimeoutError):
        outcome, reason = Outcome.TIMEOUT, late
    elif found := among(ssl.SSLCertVerificationError):
        outcome, reason = Outcome.TLS_ERROR, f"bad certificate: {found.verify_message} (--ca-file adds a root)"
    elif among(urllib3.exceptions.DecodeError):
        outcome, reason = Outcome.NOT_HTTP, "the body does not match its Content-Encoding"
    elif among(ConnectionResetError, BrokenPipeError, ssl.SSLEOFError, http.client.IncompleteRead):
        outcome, reason = Outcome.RESET, "the connection was closed before the response was whole"
    elif (found := among(ssl.SSLError)) and not exchange.connection:
        outcome, reason = Outcome.TLS_ERROR, f"no TLS handshake: {str(found.reason).lower().replace('_', ' ')}"
    elif among(http.client.LineTooLong):
        outcome, reason = Outcome.TOO_LARGE, "a line of the head is over 64 KiB"
    elif among(http.client.HTTPException, urllib3.exceptions.InvalidHeader, ValueError):
        outcome, reason = Outcome.NOT_HTTP, f"not valid HTTP: {causes[-1]!r}"[:200]
    else:
        outcome, reason = Outcome.RESET, str(causes[-1])[:200]
    return Failure(outcome, Stage.RESPONSE, reason)
