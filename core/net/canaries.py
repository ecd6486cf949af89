"""Tells our own outage from a dead site, by asking again what answered before."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Iterable
from enum import Enum
from time import monotonic
from typing import Generic, TypeVar

Canary = TypeVar("Canary", bound=Hashable)

WITNESSES = 8
QUIET = 3.0  # this long without an answer, while we wait for some, is worth a check
FROZEN = 3.0  # a pause of our own process that could have timed others out
SHORT_WAIT, LONG_WAIT, MANY = 1.5, 15.0, 20  # with none to ask: for a few failures, and for MANY
REFUSAL_PATIENCE = 120.0  # witnesses that actively refuse may simply have closed down
FEW, SILENCE_PATIENCE = 3, 180.0  # fewer witnesses than that may simply have banned us
_TICK = 0.1
_BETWEEN_INQUIRIES = 0.3


class Reply(Enum):
    ANSWERED = "answered"
    REFUSED = "refused"
    SILENT = "silent"


class CanaryCheck(Generic[Canary]):
    """Watches one thing that can fail under us: the network, or the resolver."""

    def __init__(
        self,
        ask: Callable[[Canary], Awaitable[Reply]],
        busy: Callable[[], bool] = lambda: False,
        place: Callable[[Canary], Hashable] = lambda witness: witness,
    ) -> None:
        """Witnesses at one `place` count as one."""
        self.doubts_the_few = False  # for a list; the crawl of one site stops instead, and records nothing
        self._place = place
        self._forgotten: set[Canary] = set()
        self._unchecked = 0  # failures let through with nobody to ask
        self.witnesses: deque[Canary] = deque(maxlen=WITNESSES)
        self.down = False
        self.unproven = False  # many failures were let through with no proof that our side works
        self._ask = ask
        self._busy = busy
        self._proven = 0.0  # something begun at this time succeeded
        self._heard = monotonic()
        self._recovered = 0.0
        self._down_since = 0.0
        self._blind = False
        self._disabled = False
        self._doubts: deque[tuple[float, asyncio.Future[None]]] = deque()
        self._inquiry: asyncio.Task[None] | None = None
        self._ticked = monotonic()
        self._ticker = asyncio.get_running_loop().call_later(_TICK, self._tick)

    def disable(self) -> None:
        """Let every failure stand at once."""
        self._disabled = True
        self.close()

    def remember(self, witness: Canary) -> None:
        if self._place(witness) not in map(self._place, self.witnesses):
            self.witnesses.append(witness)
        self._blind = False

    def learn(self, witnesses: Iterable[Canary]) -> None:
        """With nobody to ask, take those that have answered another worker."""
        if not self.witnesses:
            for witness in set(witnesses) - self._forgotten:
                self.remember(witness)

    def give_up(self) -> None:
        """Another worker has already waited for these witnesses in vain."""
        if self.down:
            self._forget(list(self.witnesses))

    @property
    def down_for(self) -> float:
        return monotonic() - self._down_since if self.down else 0.0

    def succeeded(self, began: float) -> None:
        """Something that was begun at `began` has had an answer."""
        self._heard = monotonic()
        self._proven = max(self._proven, began)
        if self.down and began > self._down_since:
            self.down, self._recovered = False, self._heard
        if not self.down:
            self._settle(began)

    def heard_since(self, moment: float) -> bool:
        return self._proven > moment

    def interrupted(self, began: float) -> bool:
        """Whether an outage is known to have fallen between `began` and now."""
        return self.down or self._recovered > began

    async def was_our_fault(self, began: float) -> bool:
        """For an attempt that has just failed. Waits until our side is known to work."""
        if not self._blind and not self._disabled:
            verdict = asyncio.get_running_loop().create_future()
            self._doubts.append((monotonic(), verdict))
            await verdict
        return self._recovered > began

    def close(self) -> None:
        self._ticker.cancel()
        if self._inquiry:
            self._inquiry.cancel()

    def _settle(self, before: float) -> None:
        while self._doubts and self._doubts[0][0] <= before:
            _, verdict = self._doubts.popleft()
            if not verdict.done():
                verdict.set_result(None)

    def _tick(self) -> None:
        self._ticker = asyncio.get_running_loop().call_later(_TICK, self._tick)
        now = monotonic()
        if now - self._ticked > FROZEN:
            self._recovered = now
        self._ticked = now
        if self._inquiry and not self._inquiry.done():
            return
        doubted = now - self._doubts[0][0] if self._doubts else 0.0
        if self.witnesses:
            if self.down or doubted > _TICK or (now - self._heard > QUIET and self._busy()):
                self._inquiry = asyncio.create_task(self._inquire())
        elif len(self._doubts) < MANY:
            self.down = False
            waiting = len(self._doubts)
            self._settle(now - SHORT_WAIT)
            self._unchecked += waiting - len(self._doubts)
            self.unproven |= self._unchecked >= MANY
        elif doubted < LONG_WAIT:
            self.down, self._down_since = True, self._doubts[0][0]
        else:  # each of them gets one more try, and that one stands
            self.down, self._blind, self.unproven, self._recovered = False, True, True, now
            self._settle(now)

    async def _inquire(self) -> None:
        began = monotonic()
        replies: dict[Canary, Reply] = {}
        self.witnesses.rotate()  # spread the questions
        if not self.witnesses:
            return
        first, *others = self.witnesses
        for group in ([first], others[:3]):
            replies |= zip(group, await asyncio.gather(*map(self._ask, group)), strict=True)
            if Reply.ANSWERED in replies.values():
                self.succeeded(began)
                await asyncio.sleep(_BETWEEN_INQUIRIES)
                return
        if self._proven > began:  # ordinary traffic got through, so it is the witnesses that died
            self._forget(replies)
            return
        if not self.down:
            self.down, self._down_since = True, began
        elif Reply.REFUSED in replies.values() and began - self._down_since > REFUSAL_PATIENCE:
            self._forget(replies)
        elif self.doubts_the_few and len(self.witnesses) < FEW and began - self._down_since > SILENCE_PATIENCE:
            self._forget(replies)
            self.unproven = True
        await asyncio.sleep(1)

    def _forget(self, dead: Iterable[Canary]) -> None:
        for witness in dead:
            self._forgotten.add(witness)
            if witness in self.witnesses:
                self.witnesses.remove(witness)
