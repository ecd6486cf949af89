"""The fetcher that speaks HTTP itself, through requests and urllib3."""

import http.client
import logging
import ssl
from collections.abc import Iterator, Mapping
from contextlib import suppress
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
from core.net.fetch.fetcher import Consumer, Response, TooLarge, keep_html
from core.net.fetch.transport import Exchange, Transport
from core.net.guard import Guard
from core.outcomes import Outcome

_CHUNK = 256 * 1024
_WORTH_DRAINING = 64 * 1024  # to keep the connection
_NETWORK_ERRORS = (OSError, urllib3.exceptions.HTTPError, http.client.HTTPException)

logging.getLogger("urllib3").setLevel(logging.ERROR)  # it quotes whatever a site got wrong
http.client._MAXHEADERS = 1000  # type: ignore[attr-defined]  # real pages set more than a hundred cookies and hints


class _Body:
    def __init__(self, response: Response, raw: BaseHTTPResponse, exchange: Exchange, options: SiteOptions) -> None:
        self._response = response
        self._raw = raw
        self._exchange = exchange
        self._options = options

    def keep(self) -> None:
        limit = self._options.max_bytes
        if (getattr(self._raw, "length_remaining", None) or 0) > limit:
            raise TooLarge(limit)
        self._response.body = b"".join(self.chunks(limit))

    def chunks(self, limit: int | None = None) -> Iterator[bytes]:
        left = self._options.body_timeout
        while True:
            began = monotonic()
            chunk = self._read(left, unpack=True)
            left -= monotonic() - began
            if not chunk:
                return
            if limit is not None and self._response.size > limit:
                raise TooLarge(limit)
            yield chunk

    def drain(self, seconds: float | None = None) -> None:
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
        if exchange.connection and not self._raw.closed:
            with suppress(OSError):
                exchange.connection.settimeout(patience)
        exchange.allow(seconds)
        try:
            chunk = self._raw.read(_CHUNK, decode_content=unpack)
            if exchange.expired:  # without a stated length, the cut looks like the end
                raise TimeoutError
        except _NETWORK_ERRORS as error:
            raise _failure(error, exchange, f"the body took over {patience:g} s") from None
        finally:
            exchange.allow(None)
        self._response.size += len(chunk)
        return chunk


class HttpFetcher:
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
        response = Response(url)
        timeout = self._options.timeout
        with self._transport.exchange(url, timeout) as exchange:
            exchange.fresh = fresh
            try:
                try:
                    raw = self._transport.ask(exchange, method, self._headers(url, headers or {}))
                except (*_NETWORK_ERRORS, UnicodeError) as error:
                    raise _failure(error, exchange, f"no response within {timeout:g} s") from None
                self._receive(response, raw, exchange, consume)
            except Failure as failure:
                response.outcome, response.error, response.body = failure.outcome, failure.reason, None
                response.connected = failure.stage > Stage.CONNECT
                response.stale = failure.outcome is Outcome.RESET and exchange.reused and response.status is None
        response.elapsed_ms = round((monotonic() - exchange.began) * 1000)
        if response.outcome is not Outcome.OK and not response.stale:
            response.ours = self.connector.was_our_fault(exchange.began, response.outcome)
        return response

    def opt_out(self, entries: list[str]) -> None:
        self._guard.opt_out(entries)
        self._transport.drop_connections()  # the guard sees only new ones

    def close(self) -> None:
        self._transport.close()
        self.connector.close()

    def _headers(self, url: str, extra: Mapping[str, str]) -> dict[str, str]:
        usual = {"Host": urls.host_of(url), **browser_headers(self._options.agent, secure=url.startswith("https:"))}
        merged = {name.lower(): (name, value) for name, value in usual.items()}
        merged |= {name.lower(): (name, value) for name, value in extra.items()}
        return {name: value.encode(errors="surrogateescape").decode("latin-1") for name, value in merged.values()}

    def _receive(self, response: Response, raw: BaseHTTPResponse, exchange: Exchange, consume: Consumer) -> None:
        try:
            if exchange.expired:  # a head that was cut looks whole
                raise Failure(Outcome.TIMEOUT, Stage.RESPONSE, f"no response within {exchange.timeout:g} s")
            response.head_ms = round((monotonic() - exchange.began) * 1000)
            response.status, response.headers = raw.status, list(raw.headers.items())
            response.challenged = is_challenge(raw.status, response.headers)
            response.consumed = consume(response, _Body(response, raw, exchange, self._options))
            left = getattr(raw, "length_remaining", None)
            if not raw.closed and not response.size and left is not None and left <= _WORTH_DRAINING:
                exchange.allow(1)
                with suppress(*_NETWORK_ERRORS):
                    raw.read(decode_content=False)
        finally:
            exchange.allow(None)
            raw.close()
            raw.release_conn()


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
