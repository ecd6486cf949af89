"""Sends DNS queries to one server through c-ares, on the running event loop."""

import asyncio
import socket
from typing import Any, NamedTuple

import pycares
from pycares import errno as ares

_NO_SORT = 1 << 7  # ARES_AI_NOSORT: sorting opens a socket for each address
# With NOCHECKRESP, a SERVFAIL comes back to us instead of being asked again at once.
_FLAGS = (
    pycares.ARES_FLAG_NOSEARCH | pycares.ARES_FLAG_NOALIASES | pycares.ARES_FLAG_EDNS | pycares.ARES_FLAG_NOCHECKRESP
)
_TYPES = {socket.AF_INET: pycares.QUERY_TYPE_A, socket.AF_INET6: pycares.QUERY_TYPE_AAAA}
_TICK = 0.05


class Reply(NamedTuple):
    code: int  # c-ares' status; 0 for success
    found: Any = None

    @property
    def settles(self) -> bool:
        """Whether it tells what the name has, be that nothing."""
        return not self.code or self.code == ares.ARES_ENODATA or self.missing

    @property
    def missing(self) -> bool:
        return self.code in (ares.ARES_ENOTFOUND, ares.ARES_EBADNAME, ares.ARES_ENONAME)

    @property
    def timed_out(self) -> bool:
        return bool(self.code == ares.ARES_ETIMEOUT)

    @property
    def cname(self) -> str | None:
        """The name in a reply to `Channel.alias`."""
        records = self.found.answer if self.found else ()
        return next((each.data.cname.lower() for each in records if each.type == pycares.QUERY_TYPE_CNAME), None)

    @property
    def reason(self) -> str:
        return str(ares.strerror(self.code))


TIMED_OUT = Reply(ares.ARES_ETIMEOUT)


def system_servers() -> list[str]:
    """Those of /etc/resolv.conf, in its order."""
    channel = pycares.Channel(sock_state_cb=lambda *_: None)
    try:
        return list(channel.servers)
    finally:
        channel.close()


class Channel:
    """A c-ares channel. It waits `timeout` for its first few queries only; then five times their mean latency."""

    def __init__(self, server: str, *, tries: int, timeout: float) -> None:
        self.sent = 0
        self.pending = 0
        self._loop = asyncio.get_running_loop()
        self._sockets: set[int] = set()
        self._ticker: asyncio.TimerHandle | None = None
        self._closed = False
        # c-ares would rather have a thread of its own. The hand-overs to and from it cost a twentieth of a census.
        self._channel = pycares.Channel(
            servers=[server],
            tries=tries,
            timeout=timeout,
            flags=_FLAGS,
            sock_state_cb=self._register,
            socket_receive_buffer_size=1 << 20,
        )

    def addresses(self, host: str, family: socket.AddressFamily) -> "asyncio.Future[Reply]":
        """Look in /etc/hosts, and then ask the server."""
        return self._send(self._channel.getaddrinfo, host, None, family=family, flags=_NO_SORT)

    def query(self, host: str, family: socket.AddressFamily) -> "asyncio.Future[Reply]":
        """Ask the server alone."""
        return self._send(self._channel.query, host, _TYPES[family])

    def alias(self, host: str) -> "asyncio.Future[Reply]":
        """Ask for the name's own CNAME, which a resolver does not follow."""
        return self._send(self._channel.query, host, pycares.QUERY_TYPE_CNAME)

    def close(self) -> None:
        if self._closed:
            return
        self._channel.cancel()
        for descriptor in list(self._sockets):
            self._register(descriptor, False, False)
        self._closed = True  # c-ares now reports from another thread
        if self._ticker:
            self._ticker.cancel()
        self._channel.close()

    def _send(self, method: Any, *arguments: Any, **options: Any) -> "asyncio.Future[Reply]":
        future: asyncio.Future[Reply] = self._loop.create_future()

        def done(found: Any, code: int | None) -> None:
            self.pending -= 1
            if not future.done():
                future.set_result(Reply(code or 0, found))

        self.sent += 1
        self.pending += 1
        try:
            method(*arguments, callback=done, **options)
        except (UnicodeError, pycares.AresError) as error:
            if not future.done():
                done(None, error.args[0] if isinstance(error, pycares.AresError) else ares.ARES_EBADNAME)
        if self._ticker is None:
            self._ticker = self._loop.call_later(_TICK, self._tick)
        return future

    def _tick(self) -> None:
        self._channel.process_fd(pycares.ARES_SOCKET_BAD, pycares.ARES_SOCKET_BAD)
        self._ticker = self._loop.call_later(_TICK, self._tick) if self.pending else None

    def _register(self, descriptor: int, readable: bool, writable: bool) -> None:
        if self._closed:
            return
        self._loop.remove_reader(descriptor)
        self._loop.remove_writer(descriptor)
        self._sockets.discard(descriptor)
        if readable or writable:
            self._sockets.add(descriptor)
        if readable:
            self._loop.add_reader(descriptor, self._channel.process_read_fd, descriptor)
        if writable:
            self._loop.add_writer(descriptor, self._channel.process_write_fd, descriptor)


async def ask_once(server: str, host: str, family: socket.AddressFamily, timeout: float) -> Reply:
    """One query, on a channel of its own, which has no cache and keeps to its timeout."""
    try:
        channel = Channel(server, tries=1, timeout=timeout)
    except pycares.AresError:  # no descriptor is free
        return TIMED_OUT
    try:
        return await channel.query(host, family)
    finally:
        channel.close()
