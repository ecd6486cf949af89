"""Name lookups that never blame a name for the resolver's own trouble."""

import asyncio
import random
import socket
from time import monotonic
from typing import Any

import aiodns
import pycares
from aiodns import error as dns

from core.net.failures import Failure, Stage
from core.net.outages import Reply, Watch
from core.net.throttle import Throttle
from core.outcomes import Outcome

STRIKES = 3  # unanswered rounds, while the resolver is known to work, before a name is given up
MOST_ROUNDS = 30
_NO_SORT = 1 << 7  # ARES_AI_NOSORT: sorting opens a socket for each address
_QUERIES_A_CHANNEL = 5000  # c-ares caches every answer, and offers no limit
_VERDICTS = (dns.ARES_ENOTFOUND, dns.ARES_ENODATA, dns.ARES_EBADNAME, dns.ARES_ENONAME)


class _OnTheLoop(aiodns.DNSResolver):
    """aiodns prefers a thread of c-ares' own. The hand-overs to and from it cost a twentieth of a census."""

    def _make_channel(self, **options: Any) -> tuple[bool, pycares.Channel]:
        return False, pycares.Channel(sock_state_cb=self._sock_state_cb, timeout=self._timeout, **options)


def channel(server: str | None, *, tries: int = 3, timeout: float = 0.6) -> aiodns.DNSResolver:
    return _OnTheLoop(
        nameservers=[server] if server else None,
        timeout=timeout,
        tries=tries,
        flags=pycares.ARES_FLAG_NOSEARCH | pycares.ARES_FLAG_NOALIASES | pycares.ARES_FLAG_EDNS,
        socket_receive_buffer_size=1 << 20,
    )


class Resolver:
    def __init__(self, server: str | None) -> None:
        """`server` is IP[:PORT], or None for the system's."""
        self._server = server
        self._channel = channel(server)
        self._pending: dict[aiodns.DNSResolver, int] = {self._channel: 0}
        self._queries = 0
        self._throttle = Throttle()
        self.watch = Watch(self._ask_again)

    @property
    def busy(self) -> bool:
        return any(self._pending.values())

    @property
    def trouble(self) -> str | None:
        """Why lookups are waiting, for the operator."""
        where = f"resolver {self._server}" if self._server else "system's resolver"
        if self.watch.down:
            return f"no resolver: the {where} does not answer, so work waits for it"
        if self._throttle.limiting:
            return f"the {where} drops queries, so lookups are slowed; a local caching resolver would help"
        return None

    async def lookup(self, host: str, family: socket.AddressFamily = socket.AF_INET) -> list[str]:
        """The addresses of one family, which may be none. Raises Failure for a missing or broken name."""
        strikes, lost, reason = 0, False, ""
        for _ in range(MOST_ROUNDS):
            if self._throttle.rate:
                await self._throttle.turn()
            sent = monotonic()
            code, reason, addresses = await self._query(host, family)
            if not code or code in _VERDICTS:
                self._throttle.answered(after_loss=lost)
                if addresses or not self.watch.witnesses:
                    self.watch.remember(host)
                if code and code != dns.ARES_ENODATA:
                    raise Failure(Outcome.DNS_NOT_FOUND, Stage.NAME, f"{host} does not exist")
                return addresses
            if code != dns.ARES_ESERVFAIL:
                lost = True
                self._throttle.lost(sent)
            if await self.watch.was_our_fault(sent) or (lost and self._throttle.lossy):
                continue
            strikes += 1
            if strikes == STRIKES or (self.watch.unproven and not self.watch.witnesses):
                break
            await asyncio.sleep(random.uniform(0.2, 0.6) * strikes)
        raise Failure(Outcome.DNS_ERROR, Stage.NAME, f"{host}: {reason}")

    async def close(self) -> None:
        self.watch.close()
        for each in list(self._pending):
            await each.close()

    async def _query(self, host: str, family: socket.AddressFamily) -> tuple[int, str, list[str]]:
        self._queries += 1
        if self._queries % _QUERIES_A_CHANNEL == 0:
            await self._renew_channel()
        used = self._channel
        self._pending[used] += 1
        try:
            answer = await used.getaddrinfo(host, family=family, flags=_NO_SORT)
        except dns.DNSError as error:
            return error.args[0], str(error.args[1]), []
        except UnicodeError:
            return dns.ARES_EBADNAME, "", []
        finally:
            self._pending[used] -= 1
        return 0, "", list(dict.fromkeys(node.addr[0].decode() for node in answer.nodes))

    async def _renew_channel(self) -> None:
        idle = [old for old, pending in self._pending.items() if not pending]
        self._channel = channel(self._server)
        self._pending[self._channel] = 0
        for old in idle:
            del self._pending[old]
            await old.close()

    async def _ask_again(self, name: str) -> Reply:
        """About a made-up name below it: a resolver that has lost its upstream would answer the old one from cache."""
        question = f"trawl-{random.getrandbits(32):08x}.{name}" if len(name) < 235 else name
        try:
            fresh = channel(self._server, tries=1, timeout=2)  # the usual one may be swamped
        except pycares.AresError:  # no descriptor is free
            return Reply.SILENT
        try:
            await fresh.query_dns(question, "A")
        except dns.DNSError as error:
            if error.args[0] not in _VERDICTS:
                return Reply.SILENT
        finally:
            await fresh.close()
        return Reply.ANSWERED
