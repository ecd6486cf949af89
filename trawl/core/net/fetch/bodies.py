"""Reads the body of an HTTP response, within limits of size and time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from time import monotonic

from trawl.core.chunks import Read
from trawl.core.jobs.site_options import SiteOptions
from trawl.core.net import codings
from trawl.core.net.failures import Failure, Stage
from trawl.core.net.fetch.errors import CLOSED_EARLY, NETWORK_ERRORS, to_failure
from trawl.core.net.fetch.fetcher import Response, TooLarge
from trawl.core.net.fetch.transport import Exchange
from trawl.core.net.framing import tokens
from trawl.core.outcomes import Outcome

_CHUNK = 256 * 1024
_WORTH_DRAINING = 64 * 1024  # to keep the connection
_SHOWS_SOMETHING = re.compile(rb"(?:^|>)\s*+[^<>\s]|href", re.IGNORECASE).search


class HttpBody:
    def __init__(self, response: Response, exchange: Exchange, options: SiteOptions) -> None:
        assert exchange.response
        self._response, self._raw = response, exchange.response
        self._exchange, self._options = exchange, options
        if exchange.connection and not self._raw.framing.ended:
            with suppress(OSError):
                exchange.connection.settimeout(options.body_timeout)

    def keep(self) -> None:
        limit, framing, response = self._options.max_bytes, self._raw.framing, self._response
        if not framing.chunked and (framing.left or 0) > limit:
            raise TooLarge(limit)
        response.body = b"".join(self._unpacked(limit))
        if self._raw.broke_off:  # a browser shows a page as far as it came
            self._end_early(forgiven=response.is_html and bool(_SHOWS_SOMETHING(response.body)))

    def chunks(self, limit: int | None = None) -> Iterator[bytes]:
        yield from self._unpacked(limit)
        if self._raw.broke_off:
            self._end_early(forgiven=False)

    def drain(self, seconds: float | None = None) -> None:
        began = monotonic()
        try:
            while self._read(self._raw.read1, seconds and began + seconds - monotonic()):
                pass
        except Failure:
            if seconds and self._exchange.expired:
                raise Failure(Outcome.TIMEOUT, Stage.RESPONSE, f"the body had no end within {seconds:g} s") from None
            raise
        if self._raw.broke_off:
            raise self._fault()

    def discard(self) -> None:
        """Read a short body that nobody wanted, so that its connection can be kept."""
        framing = self._raw.framing
        if not self._response.size and not framing.chunked and 0 < (framing.left or 0) <= _WORTH_DRAINING:
            self._exchange.allow(1)
            with suppress(*NETWORK_ERRORS):
                while self._raw.read1():
                    pass

    def _end_early(self, *, forgiven: bool) -> None:
        """Take a body that ended early as truncated, or raise.

        Some servers never send the last, empty chunk, whatever they are asked for.
        """
        if not (forgiven or (self._raw.framing.is_between_chunks and self._response.size)):
            raise self._fault()
        self._response.truncated = True

    def _fault(self) -> Failure:
        if self._raw.framing.malformed:
            return Failure(Outcome.NOT_HTTP, Stage.RESPONSE, "the body's chunks are malformed")
        return Failure(Outcome.RESET, Stage.RESPONSE, CLOSED_EARLY)

    def _unpacked(self, limit: int | None) -> Iterator[bytes]:
        left = self._options.body_timeout
        read = codings.unpacking(self._raw.read1, tokens(self._raw.head, "content-encoding"), self._check_time)
        while True:
            began = monotonic()
            chunk = self._read(read, left)
            left -= monotonic() - began
            if limit is not None and self._response.size > limit:
                raise TooLarge(limit)
            if chunk:
                yield chunk
            if len(chunk) < _CHUNK:
                return

    def _read(self, read: Read, seconds: float | None) -> bytes:
        """A whole chunk, or less at the end."""
        pieces, room = [], _CHUNK
        self._exchange.allow(seconds)
        try:
            while room and (piece := read(room)):
                pieces.append(piece)
                room -= len(piece)
            self._check_time()  # the cut looks like the end
        except (*NETWORK_ERRORS, Failure) as error:
            raise to_failure(error, self._exchange, f"the body took over {self._options.body_timeout:g} s") from None
        finally:
            self._exchange.allow(None)
        self._response.size += _CHUNK - room
        return b"".join(pieces)

    def _check_time(self) -> None:
        if self._exchange.expired:
            raise TimeoutError
