"""Many connections at once through libcurl, each used for one request and its response head.

libcurl only connects and speaks TLS here. Its own HTTP parser refuses or rewrites odd heads,
which are what a census is looking for.
"""

import asyncio
import ctypes
import errno
import os
import re
import selectors
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any

import pycurl

from core.net.failures import Failure, Stage, Starved
from core.net.heads import Head, HeadReader
from core.outcomes import Outcome

STALL = 1.0
_TICK = 0.05
_CHEAPEST_FIRST = "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
_SHORTAGES = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EAGAIN}
_HUNG_UP = re.compile(r"reset|eof|closed|broken pipe|SSL_ERROR_SYSCALL", re.IGNORECASE).search
_EVENTS = {
    pycurl.POLL_IN: selectors.EVENT_READ,
    pycurl.POLL_OUT: selectors.EVENT_WRITE,
    pycurl.POLL_INOUT: selectors.EVENT_READ | selectors.EVENT_WRITE,
}


@dataclass(frozen=True, slots=True)
class Tls:
    verify: bool = True
    legacy: bool = False


class BadCertificate(Failure):
    """The handshake would succeed without verification."""


class _Pipe:
    __slots__ = (
        "address",
        "alarm",
        "connected",
        "curl",
        "deadline",
        "fd",
        "future",
        "on_stall",
        "reader",
        "secure",
        "unsent",
    )

    def __init__(self, curl: pycurl.Curl, address: str, request: bytes, deadline: float, secure: bool) -> None:
        self.curl = curl
        self.address = address
        self.unsent = request
        self.deadline = self.alarm = deadline
        self.on_stall: Callable[[], None] | None = None
        self.secure = secure
        self.future: asyncio.Future[Head] = asyncio.get_running_loop().create_future()
        self.reader = HeadReader()
        self.connected = False
        self.fd = -1  # set while this class, and not libcurl, watches the socket


class Pipes:
    """One libcurl multi handle, which parses the CA file once, on the running event loop."""

    def __init__(self, ca_file: Path) -> None:
        _configure_openssl()
        self._loop = asyncio.get_running_loop()
        self._open: dict[pycurl.Curl, _Pipe] = {}
        self._templates = {
            tls: _template(tls, ca_file) for tls in (None, Tls(), Tls(False), Tls(True, True), Tls(False, True))
        }
        # A selector of its own gives one wake-up, and one look at libcurl's messages, for many sockets.
        self._selector = selectors.DefaultSelector()
        self._watched: set[int] = set()
        self._loop.add_reader(self._selector.fileno(), self._on_ready)
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._on_socket)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._on_timer)
        self._kick: asyncio.Handle | None = None
        self._ticker = self._loop.call_later(_TICK, self._tick)

    def __len__(self) -> int:
        return len(self._open)

    async def exchange(
        self,
        host: str,
        address: str,
        port: int,
        tls: Tls | None,
        request: bytes,
        timeout: float,
        on_stall: Callable[[], None] | None = None,
    ) -> Head:
        """Send `request` to this very address, and read a head. With no request, only connect.

        `on_stall` is called if the address has neither accepted nor refused after STALL seconds.
        """
        curl = self._templates[tls].duphandle()
        literal = f"[{address}]" if ":" in address else address
        if tls:
            curl.setopt(pycurl.URL, f"https://{host}:{port}")
            curl.setopt(pycurl.CONNECT_TO, [f"::{literal}:"])
        else:
            curl.setopt(pycurl.URL, f"http://{literal}:{port}")
        pipe = self._open[curl] = _Pipe(curl, address, request, monotonic() + timeout, tls is not None)
        if on_stall and timeout > 2 * STALL:
            pipe.on_stall, pipe.alarm = on_stall, monotonic() + STALL
        self._multi.add_handle(curl)
        try:
            return await pipe.future
        finally:
            self._release(pipe)

    def close(self) -> None:
        for pipe in list(self._open.values()):
            pipe.future.cancel()
            self._release(pipe)
        self._multi.close()
        self._ticker.cancel()
        if self._kick:
            self._kick.cancel()
        self._loop.remove_reader(self._selector.fileno())
        self._selector.close()

    def _on_socket(self, what: int, fd: int, _multi: Any, _data: Any) -> None:
        self._watch(fd, _EVENTS.get(what, 0), None)

    def _watch(self, fd: int, events: int, pipe: _Pipe | None) -> None:
        if fd not in self._watched:
            if events:
                self._watched.add(fd)
                self._selector.register(fd, events, pipe)
        elif events:
            self._selector.modify(fd, events, pipe)
        else:
            self._watched.remove(fd)
            self._selector.unregister(fd)

    def _on_timer(self, milliseconds: int) -> None:
        if milliseconds == 0 and not self._kick:  # later timers can wait for the tick
            self._kick = self._loop.call_soon(self._on_kick)

    def _on_kick(self) -> None:
        self._kick = None
        self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        self._collect()

    def _on_ready(self) -> None:
        for key, _ in self._selector.select(0):
            if key.data is None:
                self._multi.socket_action(key.fd, 0)
            else:
                self._advance(key.data)
        self._collect()

    def _tick(self) -> None:
        self._ticker = self._loop.call_later(_TICK, self._tick)
        if not self._open:
            return
        now = monotonic()
        self._on_timer(0)
        if late := [pipe for pipe in self._open.values() if pipe.alarm < now]:
            self._on_ready()  # an answer that has arrived is not late
            for pipe in late:
                if pipe.curl not in self._open:
                    continue
                if pipe.deadline < now:
                    self._finish(pipe, _timed_out(pipe))
                elif pipe.on_stall and not pipe.curl.getinfo(pycurl.CONNECT_TIME):
                    pipe.on_stall()
                pipe.alarm = pipe.deadline

    def _collect(self) -> None:
        _, connected, failed = self._multi.info_read()
        for curl in connected:
            pipe = self._open[curl]
            pipe.connected = True
            if pipe.unsent:
                pipe.fd = curl.getinfo(pycurl.ACTIVESOCKET)
                self._advance(pipe)
            else:
                self._finish(pipe, Head(0))
        for curl, code, message in failed:
            pipe = self._open[curl]
            self._finish(pipe, _not_connected(pipe, code, message))

    def _advance(self, pipe: _Pipe) -> None:
        try:
            if pipe.unsent:
                with suppress(BlockingIOError):
                    pipe.unsent = pipe.unsent[pipe.curl.send(pipe.unsent) :]
                self._watch(pipe.fd, selectors.EVENT_WRITE if pipe.unsent else selectors.EVENT_READ, pipe)
                return
            head = None
            while head is None:
                data = pipe.curl.recv(16384)
                head = pipe.reader.feed(data) if data else pipe.reader.close()
            self._finish(pipe, head)
        except BlockingIOError:
            pass
        except pycurl.error as error:
            self._broken(pipe, str(error.args[1]))
        except Exception as error:  # a Failure, or a bug that must reach the caller
            self._finish(pipe, error.with_traceback(None) if isinstance(error, Failure) else error)

    def _broken(self, pipe: _Pipe, message: str) -> None:
        if pipe.unsent:  # a server that answers and hangs up at once may have left a head to read
            pipe.unsent = b""
            self._advance(pipe)
            if pipe.curl not in self._open:
                return
        result: Head | Failure
        if re.search(r"(?i)unexpected.*eof", message):  # TLS without a goodbye is still an ordinary close
            try:
                result = pipe.reader.close()
            except Failure as failure:
                result = failure
        else:
            outcome = Outcome.TLS_ERROR if "alert" in message else Outcome.RESET
            result = Failure(outcome, Stage.RESPONSE if pipe.reader.began else Stage.REQUEST, message)
        self._finish(pipe, result)

    def _finish(self, pipe: _Pipe, result: Head | Exception) -> None:
        self._release(pipe)
        if pipe.future.done():
            return
        if isinstance(result, Head):
            pipe.future.set_result(result)
        else:
            pipe.future.set_exception(result)

    def _release(self, pipe: _Pipe) -> None:
        if self._open.pop(pipe.curl, None):
            self._watch(pipe.fd, 0, None)
            self._multi.remove_handle(pipe.curl)
            pipe.curl.close()


@cache
def _configure_openssl() -> None:
    """pycurl's wheel has an OpenSSL of its own, which reads no configuration unless it is told to."""
    with suppress(OSError, AttributeError):  # a libcurl that was built with another TLS library
        extension = ctypes.CDLL(getattr(pycurl, "_pycurl", pycurl).__file__)
        extension.CONF_modules_load_file(os.fsencode(Path(__file__).with_name("openssl.cnf")), None, ctypes.c_ulong(0))


def _template(tls: Tls | None, ca_file: Path) -> pycurl.Curl:
    curl = pycurl.Curl()
    curl.setopt(pycurl.CONNECT_ONLY, 1)
    curl.setopt(pycurl.PROXY, "")  # a proxy from the environment would get round the address guard
    curl.setopt(pycurl.DNS_CACHE_TIMEOUT, 0)
    if tls is None:
        return curl
    curl.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)  # HTTP/2 lower-cases header names
    curl.setopt(pycurl.SSL_SESSIONID_CACHE, 0)
    curl.setopt(pycurl.CAINFO, os.fsencode(ca_file))
    curl.unsetopt(pycurl.CAPATH)  # with a folder set, libcurl reloads the roots for every connection
    curl.setopt(pycurl.SSL_VERIFYPEER, int(tls.verify))
    curl.setopt(pycurl.SSL_VERIFYHOST, 2 * tls.verify)
    curl.setopt(pycurl.TLS13_CIPHERS, _CHEAPEST_FIRST)
    if tls.legacy:
        curl.setopt(pycurl.SSLVERSION, pycurl.SSLVERSION_TLSv1_0)
        curl.setopt(pycurl.SSL_CIPHER_LIST, "ALL:!aNULL:@SECLEVEL=0")
    else:
        curl.setopt(pycurl.SSL_EC_CURVES, "X25519:P-256:P-384:P-521")  # a post-quantum share costs a tenth more
    return curl


def _timed_out(pipe: _Pipe) -> Failure:
    if pipe.reader.began:
        return Failure(Outcome.TIMEOUT, Stage.RESPONSE, "the head did not end in time")
    if pipe.connected:
        return Failure(Outcome.TIMEOUT, Stage.REQUEST, "connected, but no answer came in time")
    if pipe.secure and pipe.curl.getinfo(pycurl.CONNECT_TIME):
        return Failure(Outcome.TIMEOUT, Stage.HANDSHAKE, "the TLS handshake did not end in time")
    return Failure(Outcome.TIMEOUT, Stage.CONNECT, f"{pipe.address} did not accept a connection in time")


def _not_connected(pipe: _Pipe, code: int, message: str) -> Exception:
    if code == pycurl.E_PEER_FAILED_VERIFICATION:
        return BadCertificate(Outcome.TLS_ERROR, Stage.HANDSHAKE, message)
    if code in (pycurl.E_OUT_OF_MEMORY, pycurl.E_SSL_CACERT_BADFILE):
        return Starved(message)
    if code == pycurl.E_URL_MALFORMAT:
        return Failure(Outcome.DNS_NOT_FOUND, Stage.NAME, "that is not a valid host name")
    if code != pycurl.E_COULDNT_CONNECT:
        return Failure(Outcome.RESET if _HUNG_UP(message) else Outcome.TLS_ERROR, Stage.HANDSHAKE, message)
    number = pipe.curl.getinfo(pycurl.OS_ERRNO) or _why_no_socket(pipe.address)
    if number in _SHORTAGES or (number == errno.EADDRNOTAVAIL and ":" not in pipe.address):
        return Starved(os.strerror(number))
    outcome = {errno.ECONNREFUSED: Outcome.REFUSED, errno.ECONNRESET: Outcome.RESET, errno.ETIMEDOUT: Outcome.TIMEOUT}
    reason = f"{pipe.address}: {os.strerror(number)}"
    if ":" in pipe.address and number not in outcome:
        reason += " (this machine may have no IPv6)"
    return Failure(outcome.get(number, Outcome.UNREACHABLE), Stage.CONNECT, reason)


def _why_no_socket(address: str) -> int:
    """libcurl reports no errno when socket() itself fails."""
    try:
        socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError as error:
        return error.errno or errno.EMFILE
    return errno.EMFILE  # one has come free since
