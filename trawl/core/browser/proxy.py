"""The browser's only way out: a proxy on loopback that opens no connection, but reads each request and hands it on.

It ends the browser's TLS itself, so it sees the method and URL of every request. Each tab has a password. Without
one, neither Chromium's own services nor another user of the machine gets anything.
"""

import base64
import hashlib
import secrets
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from trawl.core.browser.messages import HOP_BY_HOP, REFUSED, BrowserRequest, BrowserResponse
from trawl.values import urls

MAX_SENT_BYTES = 2**20  # of a request's body
USER = "tab"
_TLS_HANDSHAKE = b"\x16"

# Gives the answer to a request; or None, if it has used the browser's connection itself.
Handler = Callable[[BrowserRequest, socket.socket], BrowserResponse | None]


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port: int = self.server_address[1]
        self.handlers: dict[str, Handler] = {}  # by Proxy-Authorization
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        leaf = trustme.CA().issue_cert("trawl.invalid")
        leaf.configure_cert(self.tls)
        self.key_hash = hash_of_key(leaf.cert_chain_pems[0].bytes())
        threading.Thread(target=self.serve_forever, args=(0.05,), name="proxy", daemon=True).start()

    def admit(self, handler: Handler) -> str:
        """Register a handler, and return the password whose requests go to it."""
        password = secrets.token_hex(16)
        self.handlers["Basic " + base64.b64encode(f"{USER}:{password}".encode()).decode()] = handler
        return password

    def close(self) -> None:
        self.shutdown()
        self.server_close()


def hash_of_key(certificate_pem: bytes) -> str:
    """How Chromium is told to trust a certificate."""
    key = x509.load_pem_x509_certificate(certificate_pem).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return base64.b64encode(digest).decode()


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy
    _origin = ""  # within a tunnel, whose CONNECT gave the password
    _handler: Handler | None = None

    def handle(self) -> None:
        with suppress(OSError):  # the browser hangs up on whatever it no longer wants
            super().handle()

    def finish(self) -> None:
        super().finish()
        self.connection.close()

    def do_CONNECT(self) -> None:
        if self._origin or not self._is_admitted():
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        secure = self.connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE  # a ws: URL is tunnelled too
        self._origin = f"{'https' if secure else 'http'}://{self.path}"
        if secure:
            super().finish()
            self.request = self.server.tls.wrap_socket(self.connection, server_side=True)
            self.setup()
        self.close_connection = False

    def __getattr__(self, name: str) -> Callable[[], None]:
        """Every other method, since a script may make one up."""
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def _serve(self) -> None:
        if not (self._origin or self._is_admitted()):
            return
        assert self._handler
        url, length = urls.resolve(self._origin + self.path), int(self.headers.get("Content-Length", 0))
        answer: BrowserResponse | None = REFUSED
        is_read = length <= MAX_SENT_BYTES
        if url and is_read:
            headers = {name: value for name, value in self.headers.items() if name.lower() not in HOP_BY_HOP}
            upgrade = self.headers.get("Upgrade", "").lower() == "websocket"
            request = BrowserRequest(self.command, url, headers, self.rfile.read(length), upgrade)
            answer = self._handler(request, self.connection)
        if answer:
            self.wfile.write(answer.to_bytes(with_body=self.command != "HEAD"))
        self.close_connection = not (answer and is_read)

    def _is_admitted(self) -> bool:
        self._handler = self.server.handlers.get(self.headers.get("Proxy-Authorization", ""))
        if self._handler is None:
            self.wfile.write(
                BrowserResponse(407, [("Proxy-Authenticate", "Basic"), ("Connection", "close")]).to_bytes()
            )
            self.close_connection = True
        return self._handler is not None

    def log_message(self, format: str, *args: Any) -> None:
        pass
