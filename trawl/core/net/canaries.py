"""Tells our own outage from a dead site, by probing canaries: hosts or names that have answered before."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Iterable
from enum import Enum
from time import monotonic
from typing import Generic, TypeVar

from trawl.core.text import duration

Canary = TypeVar("Canary", bound=Hashable)

MAX_CANARIES = 8
QUIET_SECONDS = 3.0  # this long without an answer, while we wait for some, is worth a probe
FROZEN_SECONDS = 3.0  # a pause of our own process that could have timed others out
SHORT_WAIT, LONG_WAIT = 1.5, 15.0  # seconds for which a failure is held with no canary: alone, or among many
MANY_FAILURES = 20
REFUSAL_PATIENCE = 120.0  # canaries that actively refuse may simply have closed down
FEW_CANARIES, SILENCE_PATIENCE = 3, 180.0  # fewer canaries than that may simply have banned us
_TICK = 0.1
_BETWEEN_PROBES = 0.3


class CanaryResult(Enum):
    ANSWERED = "answered"
    REFUSED = "refused"
    SILENT = "silent"


class CanaryCheck(Generic[Canary]):
    """Holds failures back until one thing that can fail under us, the network or the resolver, is known to work."""

    def __init__(
        self,
        probe: Callable[[Canary], Awaitable[CanaryResult]],
        busy: Callable[[], bool] = lambda: False,
        identity: Callable[[Canary], Hashable] = lambda canary: canary,
        count: Callable[[list[Canary]], int] = len,
    ) -> None:
        """Only one canary of each `identity` is kept. `count` says how many of them could fail apart."""
        self._probe, self._busy, self._identity, self._count = probe, busy, identity, count
        self.forgets_silent_canaries = False  # once it has `waited_in_vain`, so that failures stand again
        self.down = False
        self.unproven = False  # many failures were let through with no proof that our side works
        self._canaries: dict[Hashable, Canary] = {}  # the next to be probed comes first
        self._forgotten: set[Canary] = set()
        self._unchecked = 0  # failures let through with no canary to probe
        self._proven = 0.0  # something begun at this time succeeded
        self._recovered = self._down_since = 0.0
        self._blind = self._disabled = False
        self._held: deque[tuple[float, asyncio.Future[None]]] = deque()  # failures, and since when
        self._probing: asyncio.Task[None] | None = None
        self._heard = self._ticked = monotonic()
        self._ticker = asyncio.get_running_loop().call_later(_TICK, self._tick)

    @property
    def canaries(self) -> list[Canary]:
        return list(self._canaries.values())

    @property
    def few(self) -> bool:
        """Whether the canaries are too few for their silence to prove an outage."""
        return 0 < self._count(self.canaries) < FEW_CANARIES

    @property
    def down_for(self) -> float:
        return monotonic() - self._down_since if self.down else 0.0

    @property
    def waited_in_vain(self) -> str | None:
        """How long a few canaries have been silent, in words, once that is too long to go on waiting."""
        return duration(SILENCE_PATIENCE) if self.down_for > SILENCE_PATIENCE and self.few else None

    def disable(self) -> None:
        """Let every failure stand at once."""
        self._disabled = True
        self.close()

    def remember(self, canary: Canary) -> None:
        self._canaries.setdefault(self._identity(canary), canary)
        if len(self._canaries) > MAX_CANARIES:
            del self._canaries[next(iter(self._canaries))]
        self._blind = False

    def learn(self, canaries: Iterable[Canary]) -> None:
        """Take those that have answered another worker, if there is none yet."""
        if not self._canaries:
            for canary in set(canaries) - self._forgotten:
                self.remember(canary)

    def give_up(self) -> None:
        """Stop waiting for a few canaries, since another worker has already waited in vain."""
        if self.down and self.few:
            self._forget(self.canaries)

    def reached(self, canary: Canary, began: float) -> None:
        """Note that an attempt that was begun at `began` has had an answer from `canary`."""
        self.remember(canary)
        self._heard = monotonic()
        self._proven = max(self._proven, began)
        if self.down and began > self._down_since:
            self.down, self._recovered = False, self._heard
        if not self.down:
            self._release(began)

    def heard_since(self, moment: float) -> bool:
        return self._proven > moment

    def interrupted(self, began: float) -> bool:
        """Whether an outage is known to have fallen between `began` and now."""
        return self.down or self._recovered > began

    async def was_our_fault(self, began: float) -> bool:
        """Whether an outage spoiled the attempt that has just failed. Waits until our side is known to work."""
        if not self._blind and not self._disabled:
            verdict = asyncio.get_running_loop().create_future()
            self._held.append((monotonic(), verdict))
            await verdict
        return self._recovered > began

    def close(self) -> None:
        self._ticker.cancel()
        if self._probing:
            self._probing.cancel()

    def _release(self, before: float) -> None:
        while self._held and self._held[0][0] <= before:
            _, verdict = self._held.popleft()
            if not verdict.done():
                verdict.set_result(None)

    def _tick(self) -> None:
        self._ticker = asyncio.get_running_loop().call_later(_TICK, self._tick)
        now = monotonic()
        if now - self._ticked > FROZEN_SECONDS:
            self._recovered = now
        self._ticked = now
        if self._probing and not self._probing.done():
            return
        held_for = now - self._held[0][0] if self._held else 0.0
        if self._canaries:
            if self.down or held_for > _TICK or (now - self._heard > QUIET_SECONDS and self._busy()):
                self._probing = asyncio.create_task(self._probe_canaries())
        elif len(self._held) < MANY_FAILURES:
            self.down = False
            waiting = len(self._held)
            self._release(now - SHORT_WAIT)
            self._unchecked += waiting - len(self._held)
            self.unproven |= self._unchecked >= MANY_FAILURES
        elif held_for < LONG_WAIT:
            self.down, self._down_since = True, self._held[0][0]
        else:  # each of them gets one more try, and that one stands
            self.down, self._blind, self.unproven, self._recovered = False, True, True, now
            self._release(now)

    async def _probe_canaries(self) -> None:
        began = monotonic()
        results: dict[Canary, CanaryResult] = {}
        if not self._canaries:
            return
        first, *others = self.canaries
        self._canaries[self._identity(first)] = self._canaries.pop(self._identity(first))  # they take turns
        for group in ([first], others[:3]):
            results |= zip(group, await asyncio.gather(*map(self._probe, group)), strict=True)
            if answered := [canary for canary in group if results[canary] is CanaryResult.ANSWERED]:
                self.reached(answered[0], began)
                await asyncio.sleep(_BETWEEN_PROBES)
                return
        if self._proven > began:  # ordinary traffic got through, so it is the canaries that died
            self._forget(results)
            return
        if not self.down:
            self.down, self._down_since = True, began
        elif CanaryResult.REFUSED in results.values() and began - self._down_since > REFUSAL_PATIENCE:
            self._forget(results)
        elif self.forgets_silent_canaries and self.waited_in_vain:
            self._forget(results)
            self.unproven = True
        await asyncio.sleep(1)

    def _forget(self, dead: Iterable[Canary]) -> None:
        for canary in dead:
            self._forgotten.add(canary)
            self._canaries.pop(self._identity(canary), None)
