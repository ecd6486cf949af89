"""Keeps one run's limiter within its share of the fleet's --per-address, by way of Redis."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from redis import RedisError

from trawl.core.net.probe.address_limiter import AddressLimiter
from trawl.core.net.probe.shares import Need, ShareReport, Shares
from trawl.core.store.connections import Store
from trawl.core.store.lists import board

T = TypeVar("T")
BUSY_SECONDS, CALM_SECONDS = 0.1, 0.5  # between reports
MAX_REPORTS_A_SECOND = 100  # of a whole fleet, since each is answered with all the others


class Sharing:
    def __init__(self, store: Store, limit: int) -> None:
        self._store = store
        self._shares = Shares(board.new_name(), limit)
        self.limiter = AddressLimiter(self._shares.of)
        self._joined = asyncio.Event()
        self._thread = ThreadPoolExecutor(1)  # the loop's own threads may all be waiting for MongoDB
        self._task = asyncio.create_task(self._keep_up())
        self._task.add_done_callback(self._stopped)

    async def join(self) -> None:
        """Wait until the other workers have made room. Raises whatever has ended the sharing."""
        await self._joined.wait()
        if self._task.done():
            self._task.result()

    async def close(self) -> None:
        self._task.cancel()
        with suppress(RedisError, TimeoutError):
            await self._call(board.leave, self._shares.name)
        self._thread.shutdown(wait=False)

    async def _keep_up(self) -> None:
        shares = self._shares
        while True:
            report = shares.report(self.limiter.needs() if shares.workers > 1 else {})
            try:
                now, others = await self._call(board.post, shares.name, report)
            except (RedisError, TimeoutError):
                shares.carry_on_alone()
            else:
                shares.hear(now, {name: _to_report(*each) for name, each in others.items()})
            self.limiter.call_waiting()
            if shares.joined:
                self._joined.set()
            pause = BUSY_SECONDS if shares.in_flux else CALM_SECONDS
            await asyncio.sleep(min(max(pause, shares.workers / MAX_REPORTS_A_SECOND), board.LEASE_SECONDS / 3))

    def _stopped(self, _: object) -> None:
        """Carry on without the fleet's shares, so that no visit is left waiting for one."""
        self._shares.carry_on_alone()
        self.limiter.call_waiting()
        self._joined.set()

    async def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        async with asyncio.timeout(board.LEASE_SECONDS):
            return await asyncio.get_running_loop().run_in_executor(self._thread, function, self._store, *arguments)


def _to_report(limit: int, heard: float, claims: dict[str, list[int]]) -> ShareReport:
    return ShareReport(limit, heard, {address: Need(*need) for address, need in claims.items()})
