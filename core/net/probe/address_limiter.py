"""Holds one worker to --per-address connections at each address that accepts any.

A port that neither accepts nor refuses is silent. Attempts at it go outside the limit, since they burden nobody;
its first answer puts everyone back in the queue.
"""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from core.net import concurrency

SILENT_AFTER = 1.9  # seconds, in which a connection has been asked for twice
BURST = 3  # this many 429s, close together, slow an address
MAX_GAP = 1.0
MAX_QUEUE_SECONDS = 120.0  # an address that answers only 429 must not hold up a whole worker
_MEMORY = 30.0


@dataclass(slots=True)
class _Backoff:
    refusals: int = 0
    last: float = 0.0
    gap: float = 0.0
    widened: float = 0.0
    next_turn: float = 0.0


@dataclass(slots=True)
class _Address:
    """What is known of an address while anyone has business there."""

    tickets: int = 0
    taken: int = 0
    limit: int = 1
    mean_seconds: float = 0.0  # for which a connection is open
    queue: deque["Ticket"] = field(default_factory=deque)
    answered: dict[int, float] = field(default_factory=dict)  # by port: when it last accepted or refused
    silent: set[int] = field(default_factory=set)
    revived: bool = False  # a silent port has answered, so the server may only be overloaded


class Crowd(NamedTuple):
    address: str
    waiting: int
    seconds: float  # until the last of them has had its turn


class AddressLimiter:
    def __init__(self) -> None:
        self._addresses: dict[str, _Address] = {}
        self._backoffs: dict[str, _Backoff] = {}

    def ticket(self, address: str, port: int, limit: int) -> "Ticket":
        """For one connection at a time. Close it after the last."""
        state = self._addresses.get(address)
        if state is None:
            state = self._addresses[address] = _Address()
        state.tickets += 1
        state.limit = limit
        return Ticket(self, state, address, port, limit)

    def crowds(self) -> list[Crowd]:
        """The addresses that have a queue, the longest wait first."""
        found = (
            Crowd(address, len(state.queue), len(state.queue) * state.mean_seconds / state.limit)
            for address, state in self._addresses.items()
            if state.queue
        )
        return sorted(found, key=lambda crowd: (crowd.seconds, crowd.waiting), reverse=True)

    def rate_limited(self, address: str) -> None:
        """Note that the address answered 429. A burst of those puts a gap between its connections."""
        now = monotonic()
        if address not in self._backoffs:
            self._backoffs = {key: old for key, old in self._backoffs.items() if now - old.last < _MEMORY}
        backoff = self._backoffs.setdefault(address, _Backoff())
        backoff.refusals += 1
        backoff.last = now
        if backoff.refusals >= BURST and now - backoff.widened > 1:
            backoff.gap, backoff.widened = min(MAX_GAP, max(0.05, 2 * backoff.gap)), now

    async def _keep_gap(self, address: str, waiting: int) -> None:
        while backoff := self._backoffs.get(address):
            now = monotonic()
            if now - backoff.last > _MEMORY:
                del self._backoffs[address]
            elif backoff.next_turn <= now:
                backoff.next_turn = now + min(backoff.gap, MAX_QUEUE_SECONDS / (waiting + 1))
                return
            else:
                concurrency.step_aside()
                await asyncio.sleep(backoff.next_turn - now)


class Ticket:
    """The right to connect to one port of an address."""

    __slots__ = ("_called", "_limit", "_limiter", "_since", "_state", "address", "counted", "port")

    def __init__(self, limiter: AddressLimiter, state: _Address, address: str, port: int, limit: int) -> None:
        self._limiter, self._state, self._limit = limiter, state, limit
        self.address, self.port = address, port
        self.counted = False  # toward the limit
        self._since = 0.0
        self._called: asyncio.Future[None]

    @property
    def valid(self) -> bool:
        return self.counted or self.port in self._state.silent

    async def wait(self, *, urgent: bool = False) -> None:
        """Wait until the ticket is `valid`."""
        state = self._state
        while not self.valid and not self.try_count():
            concurrency.step_aside()
            self._called = asyncio.get_running_loop().create_future()
            (state.queue.appendleft if urgent else state.queue.append)(self)
            await self._called
        if self.counted and not urgent and self.address in self._limiter._backoffs:
            await self._limiter._keep_gap(self.address, len(state.queue))

    def try_count(self) -> bool:
        """Come within the limit, if there is room now."""
        if not self.counted and self._state.taken < self._limit:
            self._state.taken += 1
            self.counted, self._since = True, monotonic()
        return self.counted

    def answered(self) -> None:
        """The port has accepted or refused."""
        state = self._state
        state.answered[self.port] = monotonic()
        if self.port in state.silent:
            state.silent.remove(self.port)
            state.revived = True

    def unanswered(self, began: float, *, timed_out: bool = False) -> None:
        """An attempt has had no answer so far. If no other has either, the port is silent and its queue goes free."""
        state = self._state
        long_enough = timed_out or (monotonic() - began >= SILENT_AFTER and not state.revived)
        if self.counted and long_enough and self.port not in state.silent and state.answered.get(self.port, 0) < began:
            state.silent.add(self.port)
            for ticket in state.queue:
                if ticket.port == self.port and not ticket._called.done():
                    ticket._called.set_result(None)
            state.queue = deque(ticket for ticket in state.queue if ticket.port != self.port)
        if self.port in state.silent:
            self._uncount()

    def close(self) -> None:
        state = self._state
        if self.counted and state.queue:
            seconds = monotonic() - self._since
            state.mean_seconds += (seconds - state.mean_seconds) / (20 if state.mean_seconds else 1)
        self._uncount()
        state.tickets -= 1
        if not state.tickets:
            del self._limiter._addresses[self.address]

    def _uncount(self) -> None:
        state = self._state
        state.taken -= self.counted
        self.counted = False
        while state.queue and state.taken < state.queue[0]._limit:
            if not (successor := state.queue.popleft())._called.done():
                successor.try_count()
                successor._called.set_result(None)
