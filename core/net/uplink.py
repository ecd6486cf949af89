"""Opens guarded connections for threads, with the census's resolver and its way of telling an outage."""

import asyncio
import errno
import socket
import threading
from collections.abc import Coroutine, Mapping
from time import monotonic, sleep
from typing import Any, TypeVar

from core.net import outages
from core.net.candidates import FAMILIES, MOST_ADDRESSES, Candidates
from core.net.dns import Resolver
from core.net.failures import Failure, Stage
from core.net.guard import Guard
from core.net.names import is_address
from core.net.outages import Reply, Watch
from core.options import Options
from core.outcomes import Outcome
from core.text import duration

T = TypeVar("T")

_SHORTAGES = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM}


class Uplink:
    def __init__(self, options: Options, guard: Guard, witnesses: Mapping[str, Any]) -> None:
        """`witnesses` is what the property of that name gave earlier in the run, on any worker."""
        self._timeout = options.timeout
        self._guard = guard
        self._shortage = "", 0.0
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="uplink", daemon=True).start()
        self._resolver, self._watch = self._await(self._begin(options.resolver, witnesses))

    @property
    def witnesses(self) -> dict[str, Any]:
        async def read() -> dict[str, Any]:
            return {"names": list(self._resolver.watch.witnesses), "hosts": list(self._watch.witnesses)}

        return self._await(read())

    @property
    def trouble(self) -> str | None:
        """Why work is waiting, for the operator."""
        shortage, noticed = self._shortage
        if shortage and monotonic() - noticed < 5:
            return f"this machine cannot open more connections ({shortage}), so work waits"
        if self._watch.down and (hosts := self._few_hosts()):
            return f"no answer from {hosts}: the site or the network is down, so work waits"
        if self._watch.down:
            return "no network: nothing answers, so work waits"
        return self._resolver.trouble

    @property
    def silence(self) -> str | None:
        """Why waiting should end: too few sites have been silent too long to blame the network, or to blame them."""
        patience = outages.SILENCE_PATIENCE
        if self._watch.down_for > patience and (hosts := self._few_hosts()):
            causes = "it is down or shuts Trawl out, or the network is gone"
            return f"{hosts} has not answered for {duration(patience)}: {causes}"
        return None

    def give_up(self) -> None:
        self._loop.call_soon_threadsafe(self._watch.give_up)

    def was_our_fault(self, began: float, outcome: Outcome) -> bool:
        """For an attempt that has just failed. Waits until our side is known to work."""
        if outcome is Outcome.REFUSED and not self._watch.witnesses:
            return False  # there is nobody to ask, and a refusal is itself an answer
        return self._await(self._watch.was_our_fault(began))

    def connect(self, host: str, port: int) -> tuple[socket.socket, float]:
        """A socket, and when the attempt that opened it began. Raises Failure."""
        candidates = Candidates(host, self._guard)
        for family in FAMILIES:
            try:
                addresses = self._addresses(host, family)
            except Failure:
                if not candidates.failures:
                    raise
                break
            for address in filter(candidates.admits, addresses):
                try:
                    return self._open(host, address, port)
                except Failure as failure:
                    candidates.failures.append(failure)
        raise candidates.verdict()

    def close(self) -> None:
        async def end() -> None:
            self._watch.close()
            await self._resolver.close()

        self._await(end())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _few_hosts(self) -> str | None:
        hosts = sorted({host.removeprefix("www.") for host, _, _ in self._watch.witnesses.copy()})
        return " or ".join(hosts) if len(hosts) < outages.FEW else None

    def _await(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _begin(self, server: str | None, seen: Mapping[str, Any]) -> tuple[Resolver, Watch[tuple[str, str, int]]]:
        known = [(host, address, port) for host, address, port in seen.get("hosts", ())]
        allowed = [each for each in known if not self._guard.refuses_address(*each[:2])]
        return Resolver(server, seen.get("names", ())), Watch(self._knock, allowed)

    def _addresses(self, host: str, family: socket.AddressFamily) -> list[str]:
        if is_address(host):
            return [host.strip("[]")] if family == socket.AF_INET else []
        return self._await(self._resolver.lookup(host, family))[:MOST_ADDRESSES]

    def _open(self, host: str, address: str, port: int) -> tuple[socket.socket, float]:
        while True:
            began = monotonic()
            try:
                connection = socket.create_connection((address, port), self._timeout)
            except TimeoutError:
                raise Failure(Outcome.TIMEOUT, Stage.CONNECT, f"no connection within {self._timeout:g} s") from None
            except OSError as error:
                if error.errno in _SHORTAGES or (error.errno == errno.EADDRNOTAVAIL and ":" not in address):
                    self._shortage = str(error.strerror), monotonic()
                    sleep(0.5)
                    continue
                outcome = Outcome.REFUSED if isinstance(error, ConnectionError) else Outcome.UNREACHABLE
                raise Failure(outcome, Stage.CONNECT, f"{address} port {port}: {error.strerror}") from None
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._loop.call_soon_threadsafe(self._reached, (host, address, port), began)
            return connection, began

    def _reached(self, witness: tuple[str, str, int], began: float) -> None:
        self._watch.remember(witness)
        self._watch.succeeded(began)

    async def _knock(self, witness: tuple[str, str, int]) -> Reply:
        """Connect and hang up: the site sees no request."""
        try:
            _, writer = await asyncio.wait_for(asyncio.open_connection(*witness[1:]), 2)
        except OSError as error:
            return Reply.REFUSED if isinstance(error, ConnectionRefusedError) else Reply.SILENT
        writer.close()
        return Reply.ANSWERED
