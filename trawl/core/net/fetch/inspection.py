"""Looks into a failed TLS connection with a second handshake, since `ssl` tells too little. No request is sent."""

import asyncio
import selectors
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from time import monotonic

from cryptography import x509
from OpenSSL import SSL, crypto

from trawl.core.net.failures import Failure, Stage
from trawl.core.net.fetch.connector import Connector
from trawl.core.net.fetch.fetcher import Body, Consumer, Response
from trawl.core.net.fetch.transport import Exchange
from trawl.core.net.probe import tls
from trawl.core.net.probe.issuers import MAX_ISSUER_BYTES, Download, Issuers, Untrusted
from trawl.core.outcomes import TRANSIENT, Outcome
from trawl.values import urls


class Inspector:
    """Any thread may use it. `fetch` must pass the guard, and add no cookie or credential."""

    def __init__(
        self, connector: Connector, fetch: Callable[[str, Consumer], Response], ca_file: Callable[[], Path]
    ) -> None:
        self._connector, self._fetch, self._ca_file = connector, fetch, ca_file
        self._issuers = Issuers(self._download)
        self._wants: dict[tuple[str, bool], bool] = {}  # by origin, and whether a response came

    def intermediates(self, exchange: Exchange) -> str | None:
        """What leads from the server's certificate to a trusted root, in PEM; None if it names no issuer.

        Raises Failure if they are not to be had.
        """
        with exchange.connect() as plain:
            session = _session(exchange, plain)
            _run(session.do_handshake, plain, exchange)
            sent = session.chain()
        try:
            return self._connector.run(self._issuers.complete(sent, self._verified))
        except Untrusted as why:
            reason = f"bad certificate: the chain is incomplete, and {why}"
            raise Failure(Outcome.TLS_ERROR, Stage.HANDSHAKE, reason) from None

    def wants_certificate(self, exchange: Exchange) -> bool:
        """Whether the server refused this request, in TLS or with a status, for want of a client certificate."""
        key = urls.origin_of(exchange.url), exchange.response is not None
        if key not in self._wants:
            with suppress(Failure):
                self._wants[key] = _wants_certificate(replace(exchange))
        return self._wants.get(key, False)

    async def _download(self, url: str) -> Download:
        response = await asyncio.to_thread(self._fetch, url, _read)
        may_pass = response.ours or response.outcome in TRANSIENT
        remark = response.error or f"status {response.status}"
        return Download(remark, response.consumed or b"", response.location, may_pass)

    def _verified(self, chain: list[x509.Certificate]) -> str:
        """The intermediates that lead from the leaf to a root, in PEM.

        Only what this returns may join the trusted certificates: anything else that was fetched could be a root.
        """
        try:
            leaf, *others = map(crypto.X509.from_cryptography, chain)
            built = crypto.X509StoreContext(_roots(self._ca_file()), leaf, others).get_verified_chain()
        except (crypto.Error, crypto.X509StoreContextError) as error:
            raise Untrusted(f"{error} (--ca-file adds a root)") from None
        return "".join(crypto.dump_certificate(crypto.FILETYPE_PEM, each).decode() for each in built[1:-1])


def _wants_certificate(exchange: Exchange) -> bool:
    with exchange.connect() as plain:
        session = _session(exchange, plain)
        failed = _run(session.do_handshake, plain, exchange)
        if session.asked_for_certificate and not (failed or exchange.response):
            # In TLS 1.3 an alert follows the handshake. A mere close, which is a subclass, says nothing.
            return type(_run(lambda: session.recv(1), plain, exchange)) is SSL.Error
        return session.asked_for_certificate


def _session(exchange: Exchange, connected: socket.socket) -> tls.TlsSession:
    return tls.TlsSession(urls.hostname_of(exchange.url), legacy=True, connected=connected)


def _run(step: Callable[[], object], connected: socket.socket, exchange: Exchange) -> SSL.Error | None:
    """Repeat a step of TLS until it is done or the exchange's time is up. Returns the error that ended it, if any."""
    with selectors.PollSelector() as selector:
        selector.register(connected, selectors.EVENT_READ)
        while True:
            try:
                step()
                return None
            except SSL.WantReadError:
                if not selector.select(exchange.began + exchange.timeout - monotonic()):
                    return None
            except SSL.Error as error:
                tls.forget_errors()
                return error


def _read(response: Response, body: Body) -> bytes:
    return b"".join(body.chunks(MAX_ISSUER_BYTES)) if response.succeeded else b""


@cache
def _roots(ca_file: Path) -> crypto.X509Store:
    store = crypto.X509Store()
    store.load_locations(str(ca_file))
    return store
