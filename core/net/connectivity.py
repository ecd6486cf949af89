"""Keeps an eye on our own side of every connection: the resolver, the network, and this machine's descriptors."""

import socket
from collections.abc import Mapping
from time import monotonic
from typing import Any

from core.net.canaries import CanaryCheck
from core.net.candidates import MAX_ADDRESSES
from core.net.dns import Answer, Resolver
from core.net.failures import Starved
from core.net.guard import Guard
from core.net.names import is_address

Host = tuple[str, str, int]  # a name, an address and a port that have answered
SHORTAGE_PAUSE = 0.5


class ConnectivityMonitor:
    def __init__(
        self, server: str | None, guard: Guard, network: CanaryCheck[Host], witnesses: Mapping[str, Any]
    ) -> None:
        """`witnesses` is what the property of that name gave earlier in the run, on any worker."""
        self.resolver = Resolver(server)
        self.network = network
        self._guard = guard
        self._shortage = "", 0.0
        self.learn(witnesses)

    @property
    def witnesses(self) -> dict[str, Any]:
        return {"names": list(self.resolver.watch.witnesses), "hosts": list(self.network.witnesses)}

    @property
    def down_for(self) -> float:
        """Seconds since the network or the resolver was found to be gone; 0 if neither is."""
        return max(self.network.down_for, self.resolver.watch.down_for)

    @property
    def unproven(self) -> bool:
        return self.network.unproven or self.resolver.watch.unproven

    def trouble(self, silent: str | None = None) -> str | None:
        """Why work is waiting, for the operator. `silent` names the hosts, if they are too few to blame the network."""
        shortage, noticed = self._shortage
        if shortage and monotonic() - noticed < 5:
            return f"this machine cannot open more connections ({shortage}), so work waits"
        if self.network.down and silent:
            return f"no answer from {silent}: the site or the network is down, so work waits"
        if self.network.down:
            return "no network: nothing answers, so work waits"
        return self.resolver.trouble

    def learn(self, witnesses: Mapping[str, Any]) -> None:
        guard = self._guard
        self.network.learn(
            (host, address, port)
            for host, address, port in witnesses.get("hosts", ())
            if not guard.refuses(host, address)
        )
        self.resolver.watch.learn(name for name in witnesses.get("names", ()) if not guard.refuses_name(name))

    def reached(self, host: Host, began: float) -> None:
        self.network.remember(host)
        self.network.succeeded(began)

    def starved(self, shortage: Starved) -> None:
        self._shortage = str(shortage), monotonic()

    def disable(self) -> None:
        """Let every failure stand at once."""
        self.network.disable()
        self.resolver.watch.disable()

    async def resolve(self, host: str, family: socket.AddressFamily) -> Answer:
        """Raises Failure."""
        if is_address(host):
            return Answer([host.strip("[]")] if family == socket.AF_INET else [], [])
        answer = await self.resolver.resolve(host, family)
        del answer.addresses[MAX_ADDRESSES:]
        return answer

    async def close(self) -> None:
        self.network.close()
        await self.resolver.close()
