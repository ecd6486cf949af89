"""The outage policy of every job: which failures may be ours, what workers tell each other, and when waiting ends."""

import secrets
from collections.abc import Awaitable, Callable, Mapping
from operator import itemgetter
from time import monotonic
from typing import Any, NamedTuple

from trawl.core.net.canaries import CanaryCheck, CanaryResult
from trawl.core.net.dns import Resolver
from trawl.core.net.failures import Failure, Starved
from trawl.core.net.guard import Guard
from trawl.core.outcomes import TRANSIENT, Outcome

Host = tuple[str, str, int]  # a name, an address and a port that have answered

MAY_BE_OURS = TRANSIENT | {Outcome.REFUSED, Outcome.UNREACHABLE}
MAX_OUTAGES = 10  # that excuse one domain or URL, so that a flapping network cannot keep it for ever
CANARY_TIMEOUT = 2.0
SHARE_EVERY = 10.0
UNPROVEN = (
    "many domains failed while no other site answered, so the fault may have been this network's or its resolver's; "
    "`trawl requeue --outcome` fetches them again"
)


class News(NamedTuple):
    """What a worker has to store in its run."""

    canaries: dict[str, Any] | None  # the run's new `witnesses`
    warnings: set[str]
    lost: str | None  # a host among the last canaries, if they have just been given up


class ConnectivityMonitor:
    """Checks our own side of every connection: the resolver, the network, and this machine's descriptors."""

    def __init__(
        self,
        server: str | None,
        guard: Guard,
        shared: Mapping[str, Any],
        hang_up: Callable[[Host, float], Awaitable[None]],
        *,
        for_list: bool,
        busy: Callable[[], bool] = lambda: False,
    ) -> None:
        """`shared` is the run's `witnesses`. `hang_up` connects within a timeout and closes, sending no request.

        When a few canaries stay silent, a list goes on without them. A crawl's canaries are its subject, so it stops.
        """
        self.guard, self._hang_up, self._for_list = guard, hang_up, for_list
        self.resolver = Resolver(server)
        self.network = CanaryCheck[Host](self._probe, busy, identity=itemgetter(1, 2), count=_count_sites)
        self.network.forgets_silent_canaries = self.resolver.check.forgets_silent_canaries = for_list
        self._shortage = "", 0.0
        self._stamp = shared.get("stamp")  # changes whenever a worker tells that it has had answers
        self.others_answered_at = float("-inf")
        self.learn(shared)
        self._shared_hosts, self._shared_at = self.network.canaries, 0.0
        self._warned: set[str] = set()

    @property
    def down_for(self) -> float:
        """Seconds since the network or the resolver was found to be gone; 0 if neither is."""
        return max(self.network.down_for, self.resolver.check.down_for)

    @property
    def trouble(self) -> str | None:
        """Why work is waiting, for the operator."""
        shortage, noticed = self._shortage
        if shortage and monotonic() - noticed < 5:
            return f"this machine cannot open more connections ({shortage}), so work waits"
        if not self.network.down:
            return self.resolver.trouble
        if self.network.few and not self._for_list:
            return f"no answer from {self._sites}: the site or the network is down, so work waits"
        return "no network: nothing answers, so work waits"

    @property
    def silence(self) -> str | None:
        """Why a crawl should stop: its canaries have long been silent, and are too few to tell whose fault it is."""
        if waited := self.network.waited_in_vain:
            return f"{self._sites} has not answered for {waited}: it is down or shuts Trawl out, or the network is gone"
        if waited := self.resolver.check.waited_in_vain:
            names = " or ".join(self.resolver.check.canaries)
            return f"lookups under {names} have failed for {waited}: its name servers or the resolver are down"
        return None

    def learn(self, shared: Mapping[str, Any]) -> None:
        """Take in what the run's other workers have stored."""
        if shared.get("hosts") == []:
            self.network.give_up()
        self.network.learn(tuple(host) for host in shared.get("hosts", ()) if not self.guard.refuses(*host[:2]))
        self.resolver.check.learn(name for name in shared.get("names", ()) if not self.guard.refuses_name(name))
        if (stamp := shared.get("stamp")) != self._stamp:
            self._stamp, self.others_answered_at = stamp, monotonic()

    def news(self) -> News:
        """What has not yet been told. The loss of the canaries is news too, or each later job would wait for them."""
        hosts, before, shared = self.network.canaries, self._shared_hosts, None
        answered = self.network.heard_since(self._shared_at) and not self.down_for
        if len(hosts) != len(before) or (answered and monotonic() - self._shared_at > SHARE_EVERY):
            self._stamp = secrets.token_hex(4) if answered else self._stamp
            self._shared_hosts, self._shared_at = hosts, monotonic()
            shared = {"names": self.resolver.check.canaries, "hosts": hosts, "stamp": self._stamp}
        lost_servers = self.resolver.lost_servers()
        warnings = {f"the resolver {each} stopped answering, and lookups went to the others" for each in lost_servers}
        if self.network.unproven or self.resolver.check.unproven:
            warnings.add(UNPROVEN)
        warnings -= self._warned
        self._warned |= warnings
        return News(shared, warnings, min(before)[0] if before and not hosts else None)

    def starved(self, shortage: Starved) -> None:
        self._shortage = str(shortage), monotonic()

    def disable(self) -> None:
        """Let every failure stand at once."""
        self.network.disable()
        self.resolver.check.disable()

    async def close(self) -> None:
        self.network.close()
        await self.resolver.close()

    @property
    def _sites(self) -> str:
        return " or ".join(sorted(_names(self.network.canaries)))

    async def _probe(self, canary: Host) -> CanaryResult:
        try:
            self.guard.check(*canary[:2])
            await self._hang_up(canary, CANARY_TIMEOUT)
        except Failure as failure:
            refused = failure.outcome in (Outcome.REFUSED, Outcome.BLOCKED)
            return CanaryResult.REFUSED if refused else CanaryResult.SILENT
        except Starved as shortage:
            self.starved(shortage)
            return CanaryResult.SILENT
        return CanaryResult.ANSWERED


def _names(hosts: list[Host]) -> set[str]:
    return {name.removeprefix("www.") for name, _, _ in hosts}


def _count_sites(hosts: list[Host]) -> int:
    """How many could fail apart. Many names on one server fall silent together, and so do one name's addresses."""
    return min(len(_names(hosts)), len({address for _, address, _ in hosts}))
