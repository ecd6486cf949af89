"""One resolver's health: whether it answers, and whether it drops queries.

A query that times out proves nothing, since one name in twenty is slow. So failures are followed by canaries: queries
for a name that this resolver has just answered, and so has cached. Only their loss slows lookups.
"""

import asyncio
import random
import socket
from collections import deque
from time import monotonic

from trawl.core.net.dns.channels import TIMED_OUT, Channel, Reply, ask_once

MIN_RATE = 20.0
LIFTED_AFTER = 30.0  # seconds without a cut, by when the rate has grown twentyfold
_SPAN = 3.0  # seconds over which answers are counted
PATIENCE = 12.0  # seconds for one slow name; resolvers give up after about ten
DOWN_AFTER = 5  # failures in a row
CANARIES, LOST_CANARIES = 12, 5  # this many lost among the latest is far beyond a lossy link's few per cent
LOSS_WINDOW, LOSSY = 200, 0.1  # of the latest canaries, the share lost at which a name may just be unlucky
_QUERIES_A_CHANNEL = 5000  # c-ares caches every answer, and offers no limit
_MAX_CANARIES_DUE = 30


class Throttle:
    """Finds the rate that a resolver can keep up with.

    It sets no limit until it is cut. Then it starts just under what was answered, and rises ever faster.
    """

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


class NameServer:
    def __init__(self, address: str) -> None:
        self.address = address
        self.throttle = Throttle()
        self.asked_at = 0.0
        self.answered_at = monotonic()
        self._failures = 0
        self._channels: dict[bool, Channel] = {}  # by whether it is patient
        self._retired: list[Channel] = []
        self._cached: tuple[str, socket.AddressFamily, float] | None = None  # and the seconds that it took
        self._canaries: deque[bool] = deque(maxlen=CANARIES)  # whether each was lost
        self._losses: deque[bool] = deque(maxlen=LOSS_WINDOW)  # the same, but kept across cuts
        self._canaries_due = 0
        self._dropped_at = float("-inf")
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def down(self) -> bool:
        return self._failures >= DOWN_AFTER

    @property
    def dropping(self) -> bool:
        """Whether a failure just now says nothing about its name."""
        return monotonic() - self._dropped_at < 2

    @property
    def slowed(self) -> bool:
        return monotonic() - self.throttle.cut_at < 15

    @property
    def lossy(self) -> bool:
        """Whether it loses many queries, though perhaps too few to be slowed for."""
        return sum(self._losses) >= max(2, LOSSY * len(self._losses))

    async def ask(self, host: str, family: socket.AddressFamily, *, patient: bool) -> Reply:
        """Send one query; or if `patient`, repeat it, and take an answer to any of them however late."""
        sent = monotonic()
        answer = self._channel(patient).addresses(host, family)
        if patient:
            await asyncio.wait([answer], timeout=PATIENCE)  # `wait_for` can swallow a cancellation
        reply = TIMED_OUT if patient and not answer.done() else await answer
        if reply.settles:
            now = self.answered_at = monotonic()
            self._failures = 0
            self.throttle.answered(now)
            if not patient:
                self._cached = host, family, now - sent
        else:
            if self.answered_at < sent:
                self._failures += 1
            self._call_for_canaries()
        return reply

    async def ask_alias(self, host: str) -> Reply:
        """Ask what a name is an alias for.

        Only broken names are asked about, so a failure says nothing of the resolver's health.
        """
        return await self._channel(patient=False).alias(host)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for channel in (*self._channels.values(), *self._retired):
            channel.close()

    def _channel(self, patient: bool) -> Channel:
        channel = self._channels.get(patient)
        if channel and channel.sent < _QUERIES_A_CHANNEL:
            return channel
        for idle in [old for old in self._retired if not old.pending]:
            self._retired.remove(idle)
            idle.close()
        self._retired += [channel] if channel else []
        channel = self._channels[patient] = Channel(self.address, tries=5 if patient else 1, timeout=2)
        return channel

    def _call_for_canaries(self) -> None:
        if self._cached:
            if not self._canaries_due:
                self._tasks.add(task := asyncio.create_task(self._send_canaries()))
                task.add_done_callback(self._tasks.discard)
            self._canaries_due = min(_MAX_CANARIES_DUE, self._canaries_due + 2)

    async def _send_canaries(self) -> None:
        """Send the canaries at an even pace, since many limits are counted by the second."""
        async with asyncio.TaskGroup() as canaries:
            while self._canaries_due:
                canaries.create_task(self._canary())
                pace = min(20, max(5, (self.throttle.rate or 200) / 10))
                await asyncio.sleep(random.uniform(0.5, 1.5) / pace)
                self._canaries_due -= 1

    async def _canary(self) -> None:
        assert self._cached
        (host, family, took), sent = self._cached, monotonic()
        reply = await ask_once(self.address, host, family, timeout=max(1, 3 * took))
        await asyncio.sleep(sent + 1 - monotonic())  # so that answers and losses are judged in the order of sending
        self._losses.append(not reply.settles)
        if sent < self.throttle.cut_at:
            return
        self._canaries.append(not reply.settles)
        if not reply.settles and sum(self._canaries) >= LOST_CANARIES:
            self._dropped_at = monotonic()
            if self.answered_at > sent:  # one that answers nothing is not overloaded, but gone
                self.throttle.cut()
            self._canaries.clear()
