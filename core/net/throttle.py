"""Finds the rate that a resolver can keep up with."""

import asyncio
from collections import Counter, deque
from time import monotonic

SLOWEST = 20.0
_WINDOW = 5  # seconds


class Throttle:
    """No limit until queries get lost; then it backs off, and creeps up again.

    A name whose own servers are dead never answers. A name that timed out and then answers
    shows that the resolver dropped it, so only that counts as evidence of overload.
    """

    def __init__(self) -> None:
        self.rate: float | None = None
        self._seconds: deque[tuple[int, Counter[str]]] = deque(maxlen=_WINDOW)
        self._next_turn = 0.0
        self._slowed = 0.0
        self._turns = asyncio.Lock()

    @property
    def lossy(self) -> bool:
        recovered = self._recent("recovered")
        return recovered >= 3 and recovered > 0.03 * self._recent("answered")

    @property
    def limiting(self) -> bool:
        return self.rate is not None and monotonic() - self._slowed < 30

    async def turn(self) -> None:
        async with self._turns:
            now = monotonic()
            # Sleeps are coarse, so a late one may catch up a little.
            self._next_turn = max(self._next_turn, now - 0.05) + 1 / (self.rate or float("inf"))
            if self._next_turn > now:
                await asyncio.sleep(self._next_turn - now)

    def answered(self, *, after_loss: bool) -> None:
        counts = self._current()
        counts["answered"] += 1
        counts["recovered"] += after_loss
        if self.rate is not None:
            self.rate = self.rate + 0.05 if self.rate < 10_000 else None  # 5% a second at full use

    def lost(self, sent: float) -> None:
        self._current()["lost"] += 1
        answered = self._recent("answered")
        if sent > self._slowed and self.lossy and self._recent("lost") > 0.1 * answered:
            self._slowed = monotonic()
            self.rate = max(SLOWEST, 0.8 * min(self.rate or float("inf"), answered / len(self._seconds)))

    def _current(self) -> Counter[str]:
        second = int(monotonic())
        if not self._seconds or self._seconds[-1][0] != second:
            self._seconds.append((second, Counter()))
        return self._seconds[-1][1]

    def _recent(self, what: str) -> int:
        oldest = monotonic() - _WINDOW - 1
        return sum(counts[what] for second, counts in self._seconds if second >= oldest)
