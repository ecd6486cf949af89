"""A small web on loopback, with real DNS, TLS and HTTP, on ports that need no privilege."""

import socket
import socketserver
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from time import monotonic
from typing import Any, Self

import dns.flags
import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset
import trustme

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Request:
    method: str
    host: str
    path: str  # with its query
    headers: Message
    secure: bool
    connection: socket.socket = field(repr=False)
    at: float = field(default_factory=monotonic)

    @property
    def origin(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self.headers['Host']}"


@dataclass(frozen=True)
class Response:
    status: int = 200
    headers: Sequence[tuple[str, str]] = ()
    body: bytes = b""


# Bytes are sent as they are; None means that the site has used the connection itself. Both then close it.
Site = Callable[[Request], Response | bytes | None]


class Web:
    """Sites share one pair of ports, and are told apart by name."""

    def __init__(self, folder: Path, https_port: int = 0) -> None:
        self.sites: dict[str, Site] = {}
        self.addresses: dict[str, list[str]] = {}  # a name that is missing does not exist
        self.certificates: dict[str, ssl.SSLContext | None] = {}  # None refuses TLS; by default, a good one is issued
        self.authority = trustme.CA()
        self.ca_file = folder / "ca.pem"
        self.authority.cert_pem.write_to_path(self.ca_file)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.sni_callback = self._choose_certificate
        self._servers: list[socketserver.BaseServer] = []
        self.resolver = f"{LOOPBACK}:{self._serve(_Names(self))}"
        self.https_port = self.listen(LOOPBACK, https_port, secure=True)
        self.http_port = self.listen(LOOPBACK, 0, secure=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers:
            server.shutdown()
            server.server_close()

    @property
    def flags(self) -> list[str]:
        """What points any job at this web."""
        return ["--resolver", self.resolver, "--ca-file", str(self.ca_file), "--allow-private"]

    @property
    def census_flags(self) -> list[str]:
        return [*self.flags, "--https-port", str(self.https_port), "--http-port", str(self.http_port)]

    def add(self, host: str, site: Site) -> None:
        self.sites[host] = site
        self.addresses.setdefault(host, [LOOPBACK])

    def url(self, host: str, path: str = "/", *, secure: bool = True) -> str:
        return f"https://{host}:{self.https_port}{path}" if secure else f"http://{host}:{self.http_port}{path}"

    def listen(self, address: str, port: int, *, secure: bool) -> int:
        return self._serve(_Listener(self, address, port, secure))

    def context(self, certificate: trustme.LeafCert) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(context)
        return context

    def respond(self, request: Request) -> Response | bytes | None:
        site = self.sites.get(request.host)
        return site(request) if site else Response(421)

    def resolve(self, query: dns.message.Message) -> dns.message.Message | None:
        """None drops the query."""
        question = query.question[0]
        answer = dns.message.make_response(query, recursion_available=True)
        addresses = self.addresses.get(question.name.to_text(omit_final_dot=True).lower())
        if addresses is None:
            answer.set_rcode(dns.rcode.NXDOMAIN)
        for address in addresses or ():
            if question.rdtype == (dns.rdatatype.AAAA if ":" in address else dns.rdatatype.A):
                answer.answer.append(dns.rrset.from_text(question.name, 0, "IN", question.rdtype, address))
        return answer

    def _choose_certificate(self, connection: Any, name: str | None, _context: Any) -> int | None:
        name = name or LOOPBACK
        if name not in self.certificates:
            self.certificates[name] = self.context(self.authority.issue_cert(name))
        if (context := self.certificates[name]) is None:
            return ssl.ALERT_DESCRIPTION_HANDSHAKE_FAILURE
        connection.context = context
        return None

    def _serve(self, server: socketserver.TCPServer) -> int:
        self._servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return server.server_address[1]


class _Names(socketserver.UDPServer):
    def __init__(self, web: Web) -> None:
        super().__init__((LOOPBACK, 0), socketserver.BaseRequestHandler)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self._web = web

    def finish_request(self, request: Any, client_address: Any) -> None:
        if answer := self._web.resolve(dns.message.from_wire(request[0])):
            self.socket.sendto(answer.to_wire(), client_address)


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 1024

    def __init__(self, web: Web, address: str, port: int, secure: bool) -> None:
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), _Exchange)
        self.web = web
        self.secure = secure

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):  # clients hang up whenever they have seen enough
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.web.tls.wrap_socket(request, server_side=True) if self.secure else request as connection:
                _Exchange(connection, client_address, self)


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Listener

    def do_GET(self) -> None:
        host = self.headers.get("Host", "").lower().rsplit(":", 1)[0]
        request = Request(self.command, host, self.path, self.headers, self.server.secure, self.connection)
        response = self.server.web.respond(request)
        if not isinstance(response, Response):
            self.close_connection = True
            self.wfile.write(response or b"")
            return
        phrase = next((each.phrase for each in HTTPStatus if each == response.status), "Unknown")
        headers = [*response.headers, ("Content-Length", str(len(response.body)))]
        head = f"HTTP/1.1 {response.status} {phrase}\r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers)
        self.wfile.write(f"{head}\r\n".encode() + (b"" if self.command == "HEAD" else response.body))

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass
