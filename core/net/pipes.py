"""Many connections at once on one event loop, each used for one request and its response head."""

import asyncio
import errno
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from pathlib import Path
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector
from time import monotonic

from OpenSSL import SSL

from core.net import tls
from core.net.failures import Failure, Stage, Starved, not_connected
from core.net.heads import Head, HeadReader
from core.outcomes import Outcome

STALL = 1.0
_TICK = 0.05
_CONNECTED = (0, errno.ECONNRESET, errno.EPIPE)  # a server that has hung up already may have left a head


class Security(Enum):
    NONE, STRICT, LEGACY = range(3)


class _Pipe:
    """One connection. `step` does what can be done now, and raises if it has to wait."""

    __slots__ = (
        "address",
        "alarm",
        "awaited",
        "complaint",
        "context",
        "deadline",
        "future",
        "host",
        "on_stall",
        "reader",
        "socket",
        "stage",
        "stream",
        "unsent",
    )

    def __init__(self, host: str, address: str, port: int, context: SSL.Context | None, request: bytes) -> None:
        self.host, self.address, self.context, self.unsent = host, address, context, request
        self.socket = _dial(address, port)
        self.stream: socket.socket | tls.Session = self.socket
        self.stage = Stage.CONNECT
        self.awaited = 0
        self.reader = HeadReader()
        self.complaint: str | None = None
        self.deadline = self.alarm = 0.0
        self.on_stall: Callable[[], None] | None = None
        self.future: asyncio.Future[Head] = asyncio.get_running_loop().create_future()

    def step(self) -> Head | int:
        """The head, or else the event to wait for. Raises Failure or Starved."""
        try:
            if self.stage is Stage.CONNECT:
                number = self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
                if number not in _CONNECTED:
                    raise not_connected(self.address, number)
                if not self.unsent:
                    return Head(0)
                self.stage = Stage.HANDSHAKE if self.context else Stage.REQUEST
                if self.context:
                    self.stream = tls.Session(self.context, self.socket, self.host)
            if self.stage is Stage.HANDSHAKE and isinstance(self.stream, tls.Session):
                self.stream.do_handshake()
                self.complaint, self.stage = self.stream.complaint(), Stage.REQUEST
                if self.stream.server_spoke_last:  # it may have answered and gone; after a failed send, no read works
                    with suppress(SSL.WantReadError):
                        return self._read()
            if self.unsent and self._send():
                return EVENT_WRITE if self.unsent else EVENT_READ
            return self._read()
        except (BlockingIOError, SSL.WantReadError):
            return EVENT_READ
        except SSL.WantWriteError:
            return EVENT_WRITE
        except (OSError, SSL.Error) as error:
            return self._broken(error)

    def timed_out(self) -> Failure:
        if self.reader.began:
            return Failure(Outcome.TIMEOUT, Stage.RESPONSE, "the head did not end in time")
        reasons = {
            Stage.CONNECT: f"{self.address} did not accept a connection in time",
            Stage.HANDSHAKE: "the TLS handshake did not end in time",
            Stage.REQUEST: "connected, but no answer came in time",
        }
        return Failure(Outcome.TIMEOUT, self.stage, reasons[self.stage])

    def _read(self) -> Head:
        while data := self.stream.recv(16384):
            if head := self.reader.feed(data):
                return head
        return self.reader.close()

    def _send(self) -> bool:
        """False if the server has hung up. It may have answered first, and left a head to read."""
        try:
            with suppress(BlockingIOError):
                self.unsent = self.unsent[self.stream.send(self.unsent) :]
        except (OSError, SSL.SysCallError, SSL.ZeroReturnError):
            tls.forget_errors()
            self.unsent = b""
            return False
        return True

    def _broken(self, error: OSError | SSL.Error) -> Head:
        tls.forget_errors()
        stage = Stage.RESPONSE if self.reader.began else self.stage
        if not isinstance(error, OSError | SSL.SysCallError | SSL.ZeroReturnError):
            words = tls.reason(error)
            outcome = Outcome.TLS_ERROR if stage is Stage.HANDSHAKE or "alert" in words else Outcome.RESET
            raise Failure(outcome, stage, f"TLS failed: {words}") from None
        number = error.args[0] if error.args else -1  # TLS without a goodbye is still an ordinary close
        if number == -1 and stage is not Stage.HANDSHAKE:
            return self.reader.close()
        cause = os.strerror(number) if number > 0 else "the connection closed"
        raise Failure(Outcome.RESET, stage, cause + " in the TLS handshake" * (stage is Stage.HANDSHAKE)) from None


class Pipes:
    def __init__(self, ca_file: Path) -> None:
        self._loop = asyncio.get_running_loop()
        self._ca_file = ca_file
        self._contexts: dict[Security, SSL.Context | None] = {Security.NONE: None}
        self._open: set[_Pipe] = set()
        self._selector = DefaultSelector()  # one of its own wakes the loop once for many sockets
        self._loop.add_reader(self._selector.fileno(), self._on_ready)
        self._ticker = self._loop.call_later(_TICK, self._tick)

    def __len__(self) -> int:
        return len(self._open)

    async def exchange(
        self,
        host: str,
        address: str,
        port: int,
        security: Security,
        request: bytes,
        timeout: float,
        on_stall: Callable[[], None] | None = None,
    ) -> tuple[Head, str | None]:
        """Send `request` to this very address; with no request, only connect. Raises Failure or Starved.

        Returns the head, and what is wrong with the certificate. `on_stall` is called if the address has
        neither accepted nor refused after STALL seconds.
        """
        if security not in self._contexts:
            self._load(security)
        pipe = _Pipe(host, address, port, self._contexts[security], request)
        pipe.deadline = pipe.alarm = monotonic() + timeout
        if on_stall and timeout > 2 * STALL:
            pipe.on_stall, pipe.alarm = on_stall, monotonic() + STALL
        self._open.add(pipe)
        self._watch(pipe, EVENT_WRITE)
        try:
            return await pipe.future, pipe.complaint
        finally:
            self._release(pipe)

    def close(self) -> None:
        for pipe in list(self._open):
            pipe.future.cancel()
            self._release(pipe)
        self._ticker.cancel()
        self._loop.remove_reader(self._selector.fileno())
        self._selector.close()

    def _load(self, security: Security) -> None:
        try:
            self._contexts[security] = tls.context(self._ca_file, legacy=security is Security.LEGACY)
        except SSL.Error as error:  # as a rule, no descriptor is free
            raise Starved(f"cannot read {self._ca_file}: {tls.reason(error)}") from None

    def _on_ready(self) -> None:
        for key, _ in self._selector.select(0):
            pipe = key.data
            try:
                result = pipe.step()
            except Exception as error:  # a Failure, or a bug that must reach the caller
                result = error.with_traceback(None) if isinstance(error, Failure) else error
            if not isinstance(result, int):
                self._finish(pipe, result)
            elif result != pipe.awaited:
                self._watch(pipe, result)

    def _watch(self, pipe: _Pipe, event: int) -> None:
        change = self._selector.modify if pipe.awaited else self._selector.register
        try:
            change(pipe.socket.fileno(), event, pipe)
            pipe.awaited = event
        except OSError as error:  # the kernel is out of watches, and the selector has dropped this one
            pipe.awaited = 0
            self._finish(pipe, Starved(str(error.strerror)))

    def _tick(self) -> None:
        self._ticker = self._loop.call_later(_TICK, self._tick)
        now = monotonic()
        if late := [pipe for pipe in self._open if pipe.alarm < now]:
            self._on_ready()  # an answer that has arrived is not late
            for pipe in self._open.intersection(late):
                if pipe.deadline < now:
                    self._finish(pipe, pipe.timed_out())
                elif pipe.on_stall and pipe.stage is Stage.CONNECT:
                    pipe.on_stall()
                pipe.alarm = pipe.deadline

    def _finish(self, pipe: _Pipe, result: Head | Exception) -> None:
        self._release(pipe)
        if pipe.future.done():
            return
        if isinstance(result, Head):
            pipe.future.set_result(result)
        else:
            pipe.future.set_exception(result)

    def _release(self, pipe: _Pipe) -> None:
        if pipe in self._open:
            self._open.remove(pipe)
            if pipe.awaited:
                self._selector.unregister(pipe.socket.fileno())
            pipe.socket.close()
            pipe.stream = pipe.socket  # frees OpenSSL's memory now, whoever still holds the pipe


def _dial(address: str, port: int) -> socket.socket:
    try:
        dialled = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        raise not_connected(address, error.errno or errno.EMFILE) from None
    dialled.setblocking(False)
    dialled.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    number = dialled.connect_ex((address, port))
    if number not in (0, errno.EINPROGRESS):
        dialled.close()
        raise not_connected(address, number)
    return dialled
