"""Name lookups that never blame a name for the resolver's own trouble."""

import asyncio
import random
import socket
from collections import Counter
from time import monotonic
from typing import NamedTuple

from trawl.core.net import concurrency
from trawl.core.net.canaries import CanaryCheck, CanaryResult
from trawl.core.net.dns import channels
from trawl.core.net.dns.nameserver import PATIENCE, NameServer
from trawl.core.net.failures import Failure, Stage
from trawl.core.outcomes import Outcome

STRIKES = 3  # failures, while the resolver is known to work, before a name is given up; a long wait counts as several
QUICK_ROUNDS = 3  # single queries, which the throttle can pace, before a name is taken to be slow
MAX_ROUNDS = 30
MAX_ALIASES = 16
_RETRY_DOWN_EVERY = 1.0  # seconds


class Resolution(NamedTuple):
    addresses: list[str]
    cname: list[str]  # the names that it is an alias for, in order


class Resolver:
    """Looks up names, and tells a name that fails from a DNS server that does."""

    def __init__(self, server: str | None) -> None:
        """`server` is IP[:PORT], or several with commas between, or None for the system's."""
        self._given = server
        self._servers = [NameServer(each) for each in (server.split(",") if server else channels.system_servers())]
        self.lookups = 0  # under way
        self._overdue = 0
        self.check = CanaryCheck(self._probe)

    @property
    def busy(self) -> bool:
        return self.lookups > 0

    @property
    def on_first_query(self) -> int:
        """How many lookups wait for an answer that is not yet overdue."""
        return self.lookups - self._overdue

    @property
    def backlog(self) -> float:
        """Seconds of lookups that wait because a resolver cannot take more."""
        return max(server.throttle.backlog for server in self._servers)

    @property
    def trouble(self) -> str | None:
        """Why lookups are waiting, for the operator."""
        if self.check.down:
            return f"no resolver: the {self._label(self._given)} does not answer, so work waits for it"
        if slowed := ",".join(server.address for server in self._servers if server.slowed):
            return (
                f"the {self._label(slowed)} drops queries, so lookups are slowed; a local caching resolver would help"
            )
        return None

    def lost_servers(self) -> list[str]:
        """Those that have long answered nothing, while another has."""
        latest = max(server.answered_at for server in self._servers)
        return [each.address for each in self._servers if each.down and latest - each.answered_at > PATIENCE]

    async def lookup(self, host: str, family: socket.AddressFamily = socket.AF_INET) -> list[str]:
        """The addresses of one family, which may be none. Raises Failure for a missing or broken name."""
        addresses = (await self.resolve(host, family)).addresses
        await concurrency.resume()
        return addresses

    async def resolve(self, host: str, family: socket.AddressFamily) -> Resolution:
        """As `lookup`, with the aliases. A visit whose name is slow comes back without its slot."""
        failed: list[NameServer] = []
        self.lookups += 1
        try:
            reply = await self._persist(host, family, failed)
        finally:
            self.lookups -= 1
            if failed:
                self._overdue -= 1
        if reply.found or not self.check.canaries:
            self.check.remember(host)
        if reply.missing:
            raise Failure(Outcome.DNS_NOT_FOUND, Stage.NAME, f"{host} does not exist")
        if not reply.found:
            return Resolution([], [])
        addresses = dict.fromkeys([node.addr[0].decode() for node in reply.found.nodes])
        return Resolution(list(addresses), [alias.name.lower() for alias in reply.found.cnames])

    async def aliases(self, host: str) -> list[str] | None:
        """The aliases of a name that led to no address, as far as they can be read; None if even the first cannot.

        c-ares drops the records of such an answer, so each link is asked for. The resolver has just cached them.
        """
        chain = [host]
        self.lookups += 1
        try:
            while len(chain) <= MAX_ALIASES:
                reply = await self._ask_alias(chain[-1])
                if not reply.settles:
                    return chain[1:] or None
                if not reply.cname or reply.cname in chain[1:]:
                    break
                chain.append(reply.cname)
        finally:
            self.lookups -= 1
        return chain[1:]

    async def close(self) -> None:
        self.check.close()
        for server in self._servers:
            server.close()

    async def _persist(self, host: str, family: socket.AddressFamily, failed: list[NameServer]) -> channels.Reply:
        """Ask until a reply settles the name, or every resolver that is up has failed it."""
        strikes: dict[NameServer, float] = {}
        for round_number in range(MAX_ROUNDS):
            server = self._choose(failed)
            if server.throttle.rate:
                await server.throttle.turn()
            patient, sent = round_number >= QUICK_ROUNDS and not server.dropping, monotonic()
            reply = await server.ask(host, family, patient=patient)
            if reply.settles:
                return reply
            waited = monotonic() - sent
            if not failed:
                self._overdue += 1
            failed.append(server)
            concurrency.step_aside()
            if any(each not in failed for each in self._usable()):
                continue
            ours = await self.check.was_our_fault(sent) or server.dropping
            if not ours and (patient or not reply.timed_out):
                weight = 1 / 3 if reply.timed_out and server.lossy else 1
                strikes[server] = strikes.get(server, 0) + weight * max(1, STRIKES * waited / PATIENCE)
                enough = sum(strikes.values()) >= STRIKES * (1 + server.slowed) and strikes.keys() >= {*self._usable()}
                if enough or (self.check.unproven and not self.check.canaries):
                    break
            await asyncio.sleep(random.uniform(0, 1 if ours else 0.4))
        raise Failure(Outcome.DNS_ERROR, Stage.NAME, f"{host}: {reply.reason}")

    async def _ask_alias(self, host: str) -> channels.Reply:
        failed: list[NameServer] = []
        while True:
            server = self._choose(failed)
            if server.throttle.rate:
                await server.throttle.turn()
            reply = await server.ask_alias(host)
            failed.append(server)
            if reply.settles or len(failed) == QUICK_ROUNDS:
                return reply
            concurrency.step_aside()

    def _usable(self) -> list[NameServer]:
        return [server for server in self._servers if not server.down] or self._servers

    def _choose(self, failed: list[NameServer]) -> NameServer:
        """The user's resolvers take turns. The system's are asked in their order, as other programs do."""
        if len(self._servers) == 1:
            return self._servers[0]
        now, usable, failures = monotonic(), self._usable(), Counter(failed)
        due = [each for each in self._servers if each in usable or now - each.asked_at > _RETRY_DOWN_EVERY]
        chosen = min(
            usable if failed else due,
            key=lambda each: (failures[each], each.throttle.backlog, each.asked_at if self._given else 0),
        )
        chosen.asked_at = now
        return chosen

    def _label(self, addresses: str | None) -> str:
        return f"resolver {addresses}" if self._given else "system's resolver"

    async def _probe(self, name: str) -> CanaryResult:
        """Ask for a made-up name below a canary, which a resolver without its upstream cannot answer from cache."""
        question = f"trawl-{random.getrandbits(32):08x}.{name}" if len(name) < 235 else name
        asking = [
            asyncio.create_task(channels.ask_once(server.address, question, socket.AF_INET, timeout=2))
            for server in self._servers
        ]
        try:
            for reply in asyncio.as_completed(asking):
                if (await reply).settles:
                    return CanaryResult.ANSWERED
            return CanaryResult.SILENT
        finally:
            for task in asking:
                task.cancel()
