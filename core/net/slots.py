"""Limits how hard one worker leans on one address."""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from time import monotonic

BURST = 3  # this many 429s, close together, slow an address
WIDEST_GAP = 1.0
LONGEST_QUEUE = 120.0  # seconds: an address that refuses everything must not hold up a whole worker
_MEMORY = 30.0


@dataclass(slots=True)
class _Strain:
    refusals: int = 0
    last: float = 0.0
    gap: float = 0.0
    widened: float = 0.0
    next_turn: float = 0.0


@dataclass(slots=True)
class _Line:
    taken: int = 0
    waiting: deque[asyncio.Future[None]] = field(default_factory=deque)


class Slots:
    def __init__(self) -> None:
        self._lines: dict[str, _Line] = {}
        self._strains: dict[str, _Strain] = {}

    async def acquire(self, address: str, limit: int, *, urgent: bool = False) -> None:
        line = self._lines.get(address)
        if line is None:
            line = self._lines[address] = _Line()
        if line.taken < limit:
            line.taken += 1
            if address not in self._strains:
                return
            handed = None
        else:
            handed = asyncio.get_running_loop().create_future()
            (line.waiting.appendleft if urgent else line.waiting.append)(handed)
        try:
            if handed:
                await handed
            if not urgent:
                await self._keep_gap(address, line)
        except asyncio.CancelledError:
            if not (handed and handed.cancelled()):
                self.release(address)
            raise

    def release(self, address: str) -> None:
        line = self._lines[address]
        while line.waiting:
            successor = line.waiting.popleft()
            if not successor.done():
                successor.set_result(None)
                return
        line.taken -= 1
        if not line.taken:
            del self._lines[address]

    def rate_limited(self, address: str) -> None:
        """The address answered 429."""
        now = monotonic()
        if address not in self._strains:
            self._strains = {key: old for key, old in self._strains.items() if now - old.last < _MEMORY}
        strain = self._strains.setdefault(address, _Strain())
        strain.refusals += 1
        strain.last = now
        if strain.refusals >= BURST and now - strain.widened > 1:
            strain.gap, strain.widened = min(WIDEST_GAP, max(0.05, 2 * strain.gap)), now

    async def _keep_gap(self, address: str, line: _Line) -> None:
        while strain := self._strains.get(address):
            now = monotonic()
            if now - strain.last > _MEMORY:
                del self._strains[address]
            elif strain.next_turn <= now:
                strain.next_turn = now + min(strain.gap, LONGEST_QUEUE / (len(line.waiting) + 1))
                return
            else:
                await asyncio.sleep(strain.next_turn - now)
