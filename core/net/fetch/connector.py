"""Opens guarded connections for threads, with the census's resolver and its way of telling an outage."""

import asyncio
import errno
import socket
import threading
from collections.abc import Coroutine, Mapping
from time import monotonic, sleep
from typing import Any, TypeVar

from core.jobs.options import Options
from core.net import canaries
from core.net.canaries import CanaryCheck, Reply
from core.net.candidates import FAMILIES, Candidates
from core.net.connectivity import SHORTAGE_PAUSE, ConnectivityMonitor, Host
from core.net.failures import Failure, Stage, Starved, not_connected
from core.net.guard import Guard
from core.outcomes import Outcome
from core.text import duration

T = TypeVar("T")


class Connector:
    def __init__(self, options: Options, guard: Guard, witnesses: Mapping[str, Any]) -> None:
        self._timeout = options.timeout
        self._guard = guard
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="connector", daemon=True).start()

        async def begin() -> ConnectivityMonitor:
            return ConnectivityMonitor(options.resolver, guard, CanaryCheck(self._knock), witnesses)

        self._monitor = self._await(begin())
        self._watch = self._monitor.network

    @property
    def witnesses(self) -> dict[str, Any]:
        async def read() -> dict[str, Any]:
            return self._monitor.witnesses

        return self._await(read())

    @property
    def trouble(self) -> str | None:
        return self._monitor.trouble(self._few_hosts())

    @property
    def silence(self) -> str | None:
        """Why waiting should end: too few sites have been silent too long to blame the network, or to blame them."""
        patience = canaries.SILENCE_PATIENCE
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
        if reason := self._guard.refuses_name(host):
            raise Failure(Outcome.BLOCKED, Stage.GUARD, reason)
        candidates = Candidates(host, self._guard)
        for family in FAMILIES:
            try:
                addresses = self._await(self._monitor.resolve(host, family)).addresses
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
        self._await(self._monitor.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _few_hosts(self) -> str | None:
        hosts = sorted({host.removeprefix("www.") for host, _, _ in self._watch.witnesses.copy()})
        return " or ".join(hosts) if len(hosts) < canaries.FEW else None

    def _await(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _open(self, host: str, address: str, port: int) -> tuple[socket.socket, float]:
        while True:
            began = monotonic()
            try:
                connection = socket.create_connection((address, port), self._timeout)
            except TimeoutError:
                raise Failure(Outcome.TIMEOUT, Stage.CONNECT, f"no connection within {self._timeout:g} s") from None
            except OSError as error:
                fault = not_connected(address, error.errno or errno.EHOSTUNREACH)
                if isinstance(fault, Starved):
                    self._monitor.starved(fault)
                    sleep(SHORTAGE_PAUSE)
                    continue
                raise Failure(fault.outcome, Stage.CONNECT, f"{address} port {port}: {error.strerror}") from None
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._loop.call_soon_threadsafe(self._monitor.reached, (host, address, port), began)
            return connection, began

    async def _knock(self, witness: Host) -> Reply:
        """Connect and hang up: the site sees no request."""
        if self._guard.refuses(*witness[:2]):
            return Reply.REFUSED
        try:
            _, writer = await asyncio.wait_for(asyncio.open_connection(*witness[1:]), 2)
        except OSError as error:
            return Reply.REFUSED if isinstance(error, ConnectionRefusedError) else Reply.SILENT
        writer.close()
        return Reply.ANSWERED
