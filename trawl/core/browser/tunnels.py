"""Requests that keep a connection to themselves: a WebSocket, an event stream, or one that sends data."""

import http.client
import selectors
import socket
import ssl
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from threading import Event
from urllib.parse import urlsplit

from trawl.core.browser.messages import BrowserRequest, to_head
from trawl.core.net.failures import Failure
from trawl.core.net.fetch.connector import Connector
from trawl.core.net.fetch.fetcher import Response
from trawl.core.outcomes import Outcome
from trawl.values import urls

_CHUNK = 64 * 1024  # more than a TLS record, so that none is left half read, where `select` would not see it
_MAX_LINE = 64 * 1024


class Tunnel:
    def __init__(
        self,
        connector: Connector,
        tls: Callable[[str], ssl.SSLContext],
        complete: Callable[[str, Mapping[str, str]], Mapping[str, str]],
        timeout: float,
    ) -> None:
        """`tls` gives a URL's context, and `complete` adds to its headers those that every request has."""
        self._connector, self._tls, self._complete, self._timeout = connector, tls, complete, timeout
        self._site: socket.socket | None = None
        self._head = b""

    def open(self, request: BrowserRequest, headers: Mapping[str, str]) -> Response:
        """Send a request with these headers, and read the head of its response."""
        self.close()
        try:
            with ExitStack() as unless_answered:
                site = unless_answered.enter_context(self._connect(request.url))
                site.sendall(_to_bytes(request, self._complete(request.url, headers)))
                with site.makefile("rb", buffering=0) as file:  # it must not read past the head
                    first_line = file.readline(_MAX_LINE).decode("latin-1").strip()
                    fields = http.client.parse_headers(file).items()
                response = Response(request.url, status=int(first_line.split()[1]), headers=fields)
                unless_answered.pop_all()
        except Failure as failure:
            return Response(request.url, failure.outcome, failure.reason)
        except (OSError, ValueError, IndexError, http.client.HTTPException) as error:
            return Response(request.url, Outcome.NOT_HTTP, f"no answer: {error}"[:200])
        self._site, self._head = site, to_head(first_line, fields)
        return response

    def relay(self, browser: socket.socket, until: Event, may_send: Callable[[], bool]) -> None:
        """Copy the response to the browser. What the browser sends meanwhile is dropped, unless `may_send`."""
        assert self._site
        with suppress(OSError), selectors.PollSelector() as selector:
            browser.sendall(self._head)
            selector.register(self._site, selectors.EVENT_READ, (self._site, browser))
            selector.register(browser, selectors.EVENT_READ, (browser, self._site))
            while not until.is_set():
                if isinstance(self._site, ssl.SSLSocket) and self._site.pending():  # it came with the head
                    browser.sendall(self._site.recv(_CHUNK))
                for key, _ in selector.select(0.05):
                    source, target = key.data
                    if not (data := source.recv(_CHUNK)):
                        return
                    if target is browser or may_send():
                        target.sendall(data)

    def close(self) -> None:
        if self._site:
            self._site.close()
            self._site = None

    def _connect(self, url: str) -> socket.socket:
        host, secure = urls.hostname_of(url), url.startswith("https:")
        site, _ = self._connector.connect(host, urlsplit(url).port or (443 if secure else 80))
        site.settimeout(self._timeout)
        return self._tls(url).wrap_socket(site, server_hostname=host.strip("[]").rstrip(".")) if secure else site


def _to_bytes(request: BrowserRequest, headers: Mapping[str, str]) -> bytes:
    own = {"Connection": "Upgrade", "Upgrade": "websocket"} if request.is_websocket else {"Connection": "close"}
    if request.method != "GET":
        own["Content-Length"] = str(len(request.body))
    return (
        to_head(f"{request.method} {urls.target_of(request.url)} HTTP/1.1", [*{**headers, **own}.items()])
        + request.body
    )
