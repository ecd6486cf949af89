"""Gets one response head from one URL: its addresses, the guard, and TLS from strict to lenient."""

import asyncio
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from time import monotonic
from typing import Any

from core.net.candidates import FAMILIES, Candidates
from core.net.failures import Failure, Stage, Starved
from core.net.guard import Guard
from core.net.heads import Head
from core.net.lookout import SHORTAGE_PAUSE, Host, Lookout
from core.net.outages import Reply, Watch
from core.net.pipes import Pipes, Security
from core.net.redirects import Target
from core.net.slots import Slots
from core.options import CensusOptions
from core.outcomes import Outcome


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
        self._options = options
        self._guard = guard
        self._slots = slots
        self._pipes = Pipes(ca_file)
        self._dialling = 0
        network = Watch[Host](self._knock, busy=lambda: len(self._pipes) > 0, place=itemgetter(1))
        self.lookout = Lookout(options.resolver, guard, network, witnesses)
        network.doubts_the_few = self.lookout.resolver.watch.doubts_the_few = True

    @property
    def busy(self) -> bool:
        return self._dialling > 0 or self.lookout.resolver.busy

    async def close(self) -> None:
        self._pipes.close()
        await self.lookout.close()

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
                if (addresses := known.addresses.get((host, family))) is None:
                    addresses = known.addresses[host, family] = await self.lookout.addresses(host, family)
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

    async def _at_address(
        self, target: Target, address: str, message: bytes, on_stall: Callable[[], None] | None
    ) -> Response:
        options = self._options
        port = target.port or (options.https_port if target.secure else options.http_port)
        security = Security.STRICT if target.secure else Security.NONE
        hung_up_on = False
        await self._slots.acquire(address, options.per_address)
        try:
            while True:
                began = monotonic()
                try:
                    head, complaint = await self._pipes.exchange(
                        target.host, address, port, security, message, options.timeout, on_stall
                    )
                    break
                except Starved as shortage:
                    self.lookout.starved(shortage)
                    await asyncio.sleep(SHORTAGE_PAUSE)
                except Failure as failure:
                    if failure.stage > Stage.CONNECT:
                        self.lookout.reached((target.host, address, port), began)
                    if failure.stage is not Stage.HANDSHAKE or failure.outcome is Outcome.TIMEOUT:
                        raise
                    if failure.outcome is Outcome.RESET and not hung_up_on:
                        hung_up_on = True  # once may be chance, and is no sign of old TLS
                    elif security is Security.STRICT:
                        security = Security.LEGACY
                    else:
                        raise
        finally:
            self._slots.release(address)
        self.lookout.reached((target.host, address, port), began)
        if head.status == 429:
            self._slots.rate_limited(address)
        return Response(target, address, _marks(security, complaint), head)

    def _send_scout(self, host: str, address: str, known: Findings) -> None:
        async def scout() -> Failure | None:
            with suppress(Starved):
                failure = await self._connect(host, address, self._options.http_port, self._options.timeout)
                return failure if failure and failure.outcome is Outcome.TIMEOUT else None
            return None

        if address not in known.scouts:
            known.scouts[address] = asyncio.create_task(scout())

    async def _knock(self, witness: Host) -> Reply:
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
            await self._pipes.exchange(host, address, port, Security.NONE, b"", timeout)
        except Failure as failure:
            return failure.with_traceback(None)
        finally:
            self._slots.release(address)
        return None


def _marks(security: Security, complaint: str | None) -> dict[str, Any] | None:
    if security is Security.NONE:
        return None
    marks: dict[str, Any] = {"verified": False, "error": complaint} if complaint else {"verified": True}
    return marks | {"legacy": True} if security is Security.LEGACY else marks
