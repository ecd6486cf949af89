"""Finds the rate that a resolver can keep up with."""

import asyncio
from collections import deque
from time import monotonic

MIN_RATE = 20.0
LIFTED_AFTER = 30.0  # seconds without a cut, by when the rate has grown twentyfold
_SPAN = 3.0  # seconds over which answers are counted


class Throttle:
    """Sets no limit until it is cut. Then it starts just under what was answered, and rises ever faster."""

    def __init__(self) -> None:
        self.cut_at = float("-inf")
        self.waiting = 0
        self._base = 0.0
        self._began = monotonic()
        self._answers: deque[float] = deque()
        self._next_turn = 0.0
        self._turns = asyncio.Lock()

    @property
    def rate(self) -> float | None:
        """Queries a second; None for no limit."""
        age = monotonic() - self.cut_at
        return None if age > LIFTED_AFTER else self._base * (1 + age / 50 + (age / 11) ** 3)

    @property
    def backlog(self) -> float:
        """Seconds until all who wait have had their turn."""
        return self.waiting / rate if self.waiting and (rate := self.rate) else 0.0

    async def turn(self) -> None:
        self.waiting += 1
        try:
            async with self._turns:
                now = monotonic()
                # Sleeps are coarse, so a late one may catch up a little.
                self._next_turn = max(self._next_turn, now - 0.05) + 1 / (self.rate or float("inf"))
                if self._next_turn > now:
                    await asyncio.sleep(self._next_turn - now)
        finally:
            self.waiting -= 1

    def answered(self, now: float) -> None:
        self._answers.append(now)
        while self._answers[0] < now - _SPAN:
            self._answers.popleft()

    def cut(self) -> None:
        """The resolver is dropping queries."""
        now, before = monotonic(), self.rate
        answered = sum(moment >= now - _SPAN for moment in self._answers) / max(1, min(_SPAN, now - self._began))
        self._base = max(MIN_RATE, 0.9 * min(before, max(answered, before / 2)) if before else 0.9 * answered)
        self.cut_at = now
