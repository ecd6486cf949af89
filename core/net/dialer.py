"""Gets one response head from one URL: its addresses, the guard, and TLS from strict to lenient."""

import asyncio
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from core.net.candidates import FAMILIES, MOST_ADDRESSES, Candidates
from core.net.dns import Resolver
from core.net.failures import Failure, Stage, Starved
from core.net.guard import Guard
from core.net.heads import Head
from core.net.names import is_address
from core.net.outages import Reply, Watch
from core.net.pipes import BadCertificate, Pipes, Tls
from core.net.redirects import Target
from core.net.slots import Slots
from core.options import CensusOptions
from core.outcomes import Outcome

_STRICT = Tls()


class Findings:
    """What one visit has learnt, and need not ask twice."""

    __slots__ = ("addresses", "scouts")

    def __init__(self) -> None:
        self.addresses: dict[tuple[str, socket.AddressFamily], list[str]] = {}
        self.scouts: dict[str, asyncio.Task[Failure | None]] = {}  # by address, each trying its HTTP port

    def close(self) -> None:
        for scout in self.scouts.values():
            scout.cancel()
        self.scouts.clear()


@dataclass(slots=True)
class Response:
    target: Target
    address: str
    tls: dict[str, Any] | None
    head: Head


class Dialer:
    def __init__(
        self, options: CensusOptions, guard: Guard, ca_file: Path, slots: Slots, witnesses: Mapping[str, Any]
    ) -> None:
        """`witnesses` is what the property of that name gave earlier in the run, on any worker."""
        self._options = options
        self._guard = guard
        self._slots = slots
        self._pipes = Pipes(ca_file)
        self._shortage = "", 0.0
        self._dialling = 0
        self.resolver = Resolver(options.resolver)
        self.watch = Watch(self._knock, busy=lambda: len(self._pipes) > 0, place=lambda witness: witness[1])
        self.watch.doubts_the_few = self.resolver.watch.doubts_the_few = True
        self.learn(witnesses)

    def learn(self, witnesses: Mapping[str, Any]) -> None:
        guard = self._guard
        hosts = [(host, address, port) for host, address, port in witnesses.get("hosts", ())]
        self.watch.learn(
            each for each in hosts if not (guard.refuses_name(each[0]) or guard.refuses_address(*each[:2]))
        )
        self.resolver.watch.learn(name for name in witnesses.get("names", ()) if not guard.refuses_name(name))

    @property
    def down_for(self) -> float:
        """Seconds since the network or the resolver was found to be gone; 0 if neither is."""
        return max(self.watch.down_for, self.resolver.watch.down_for)

    @property
    def witnesses(self) -> dict[str, Any]:
        return {"names": list(self.resolver.watch.witnesses), "hosts": list(self.watch.witnesses)}

    @property
    def busy(self) -> bool:
        return self._dialling > 0 or self.resolver.busy

    @property
    def trouble(self) -> str | None:
        """Why work is waiting, for the operator."""
        shortage, noticed = self._shortage
        if shortage and monotonic() - noticed < 5:
            return f"this machine cannot open more connections ({shortage}), so work waits"
        if self.watch.down:
            return "no network: nothing answers, so work waits"
        return self.resolver.trouble

    async def close(self) -> None:
        self.watch.close()
        self._pipes.close()
        await self.resolver.close()

    async def request(self, target: Target, message: bytes, known: Findings, *, scouting: bool = False) -> Response:
        """Raises Failure. `scouting` says that HTTP would be tried next.

        If HTTPS then stalls, the HTTP port is tried alongside, so a silent host costs one timeout and not two.
        """
        host = target.host
        if reason := self._guard.refuses_name(host):
            raise Failure(Outcome.BLOCKED, Stage.GUARD, reason)
        candidates = Candidates(host, self._guard)
        for family in FAMILIES:
            try:
                addresses = await self._addresses(host, family, known)
            except Failure:
                if not candidates.failures:
                    raise
                break
            for address in filter(candidates.admits, addresses):
                self._dialling += 1
                try:
                    if not target.secure and (scout := known.scouts.pop(address, None)) and (silence := await scout):
                        raise silence
                    on_stall = partial(self._send_scout, host, address, known) if scouting else None
                    return await self._at_address(target, address, message, on_stall)
                except Failure as failure:
                    if failure.stage > Stage.CONNECT:
                        raise
                    candidates.failures.append(failure.with_traceback(None))
                finally:
                    self._dialling -= 1
        raise candidates.verdict()

    async def _addresses(self, host: str, family: socket.AddressFamily, known: Findings) -> list[str]:
        if is_address(host):
            return [host.strip("[]")] if family == socket.AF_INET else []
        if (host, family) not in known.addresses:
            known.addresses[host, family] = (await self.resolver.lookup(host, family))[:MOST_ADDRESSES]
        return known.addresses[host, family]

    async def _at_address(
        self, target: Target, address: str, message: bytes, on_stall: Callable[[], None] | None
    ) -> Response:
        options = self._options
        port = target.port or (options.https_port if target.secure else options.http_port)
        tls = _STRICT if target.secure else None
        marks: dict[str, Any] = {"verified": True}
        hung_up_on = False
        await self._slots.acquire(address, options.per_address)
        try:
            while True:
                began = monotonic()
                try:
                    head = await self._pipes.exchange(
                        target.host, address, port, tls, message, options.timeout, on_stall
                    )
                    break
                except Starved as shortage:
                    self._shortage = str(shortage), monotonic()
                    await asyncio.sleep(0.5)
                except Failure as failure:
                    if failure.stage > Stage.CONNECT:
                        self._reached(target.host, address, port, began)
                    if failure.stage is Stage.HANDSHAKE and failure.outcome is Outcome.RESET and not hung_up_on:
                        hung_up_on = True  # once may be chance, and is no sign of old TLS
                        continue
                    tls = _more_lenient(tls, failure, marks)
                    if tls is None:
                        raise
        finally:
            self._slots.release(address)
        self._reached(target.host, address, port, began)
        if head.status == 429:
            self._slots.rate_limited(address)
        return Response(target, address, marks if tls else None, head)

    def _send_scout(self, host: str, address: str, known: Findings) -> None:
        async def scout() -> Failure | None:
            with suppress(Starved):
                failure = await self._connect(host, address, self._options.http_port, self._options.timeout)
                return failure if failure and failure.outcome is Outcome.TIMEOUT else None
            return None

        if address not in known.scouts:
            known.scouts[address] = asyncio.create_task(scout())

    def _reached(self, host: str, address: str, port: int, began: float) -> None:
        self.watch.remember((host, address, port))
        self.watch.succeeded(began)

    async def _knock(self, witness: tuple[str, str, int]) -> Reply:
        """A site that is finished gets no second request."""
        try:
            failure = await self._connect(*witness, timeout=2, urgent=True)
        except Starved:
            return Reply.SILENT
        if failure is None:
            return Reply.ANSWERED
        return Reply.REFUSED if failure.outcome is Outcome.REFUSED else Reply.SILENT

    async def _connect(
        self, host: str, address: str, port: int, timeout: float, urgent: bool = False
    ) -> Failure | None:
        """Connect and hang up."""
        await self._slots.acquire(address, self._options.per_address, urgent=urgent)
        try:
            await self._pipes.exchange(host, address, port, None, b"", timeout)
        except Failure as failure:
            return failure.with_traceback(None)
        finally:
            self._slots.release(address)
        return None


def _more_lenient(tls: Tls | None, failure: Failure, marks: dict[str, Any]) -> Tls | None:
    """The settings to try after a failed handshake, if any are left. `marks` notes the concession."""
    if tls is None or failure.stage is not Stage.HANDSHAKE or failure.outcome is Outcome.TIMEOUT:
        return None
    if isinstance(failure, BadCertificate) and tls.verify:
        marks.update(verified=False, error=failure.reason)
        return Tls(verify=False, legacy=tls.legacy)
    if not tls.legacy:
        marks["legacy"] = True
        return Tls(verify=tls.verify, legacy=True)
    return None
