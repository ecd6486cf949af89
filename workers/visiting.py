"""Visits the domains of one leased batch, and saves the results as they come."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import TypeVar

from core.options import ListOptions
from core.store import inputs, ledger, pacing, results
from core.store.connections import Document
from core.store.inputs import Piece
from core.store.ledger import Batch, Key
from core.store.runs import Run
from workers.shift import Shift

T = TypeVar("T")
log = logging.getLogger(__name__)

SAVE_EVERY = 2.0  # seconds; each save makes MongoDB flush its journal
GRACE = 3.0  # what is in flight gets this long when the batch must stop
MOST_UNSAVED = 2000  # results of one run in one job; past it, no visit begins until MongoDB has caught up
SAVED_AT_ONCE = 1000  # a MongoDB that is starved of CPU must take them well within a lease
STRIDE = 32  # visits begun in one turn of the event loop


class Visitor(ABC):
    """Visits domains for one run, on one event loop."""

    patience = 600.0  # seconds for which it may be neither `busy` nor ending a visit, before its job has overrun

    @abstractmethod
    async def visit(self, domain: str) -> Document:
        """The domain's record, with an `outcome`. An exception is our bug, and fails the batch."""

    @property
    def busy(self) -> bool:
        """Whether it is waiting for something that has a deadline of its own."""
        return False

    @property
    def trouble(self) -> str | None:
        """Why visits are waiting, for the operator."""
        return None

    @property
    def cut_off(self) -> bool:
        """Whether our own side is down. Visits then begin only at a trickle, or all would end in one burst."""
        return False

    @property
    def stranded(self) -> bool:
        """Whether its batches had better go to another machine."""
        return False

    def learn(self, run: Run) -> None:  # noqa: B027
        """Called now and then, with the run as it is stored now."""

    async def remember(self, shift: Shift) -> None:  # noqa: B027
        """Called now and then, to store what other workers should know."""

    async def close(self) -> None:  # noqa: B027
        """Free what the visits used."""


@dataclass
class Crew:
    """What one run's batches share within one job."""

    run: Run
    options: ListOptions
    visitor: Visitor
    room: asyncio.Semaphore
    note: str | None = None
    halted: bool = False  # hand the batches back now
    draining: bool = False  # hand them back once the visits in flight have ended
    unsaved: int = 0
    progressed: float = field(default_factory=monotonic)


def identity(piece: Piece, key: Key) -> Document:
    """The fields that a result takes from the list. Without a rank column, the order is the rank."""
    position = int(key)
    offset = position - piece.first
    return {
        "_id": position,
        "domain": piece.domains[offset],
        "rank": piece.ranks[offset] if piece.ranks else position + 1,
    }


async def off_loop(shift: Shift, operation: Callable[[], T]) -> T:
    """A database call must not hold up the connections that are being timed."""
    return await asyncio.to_thread(shift.patiently, operation)


class Visiting:
    def __init__(self, shift: Shift, crew: Crew, batch: Batch) -> None:
        self.crew = crew
        self.batch = batch
        self.all_begun: float | None = None
        self._shift = shift
        self._store = shift.store
        self._todo: dict[Key, Document | None] = {}
        self._flying: set[asyncio.Task[None]] = set()
        self._unsaved: list[Document] = []
        self._counts: Counter[str] = Counter()
        self._error: Exception | None = None

    @property
    def in_flight(self) -> int:
        return len(self._flying)

    async def work(self) -> None:
        """Ends with the batch finished or released. Otherwise it raises, having saved what it could."""
        try:
            await self._work()
        finally:
            self.crew.unsaved -= len(self._unsaved)

    async def _work(self) -> None:
        store, run, batch = self._store, self.crew.run, self.batch
        size = len(list(results.keys_of(batch)))
        piece = await off_loop(self._shift, lambda: inputs.of_batch(store, batch))
        self._todo = await off_loop(self._shift, lambda: results.unfinished(store, run, batch))
        if len(self._todo) < size:
            self._counts = await self._recount()
        visits = asyncio.create_task(self._visit_all(piece))
        try:
            due = monotonic() + SAVE_EVERY / 2
            while not self.crew.halted and not (await asyncio.wait([visits], timeout=0.2))[0]:
                if monotonic() >= due or len(self._unsaved) >= SAVED_AT_ONCE:
                    due = monotonic() + SAVE_EVERY
                    await self._save()
            if not visits.done():
                visits.cancel()
                if self._flying:
                    await asyncio.wait(self._flying, timeout=GRACE)
        finally:
            for task in (visits, *self._flying):
                task.cancel()
        await self._save()
        counts = await self._recount()
        if self._error or (visits.done() and not visits.cancelled() and visits.exception()):
            await off_loop(self._shift, lambda: ledger.renew(store, batch, counts))
            raise self._error or visits.exception() or AssertionError
        end = ledger.finish if counts.total() == size else ledger.release
        await off_loop(self._shift, lambda: end(store, batch, counts))

    async def _visit_all(self, piece: Piece) -> None:
        crew = self.crew
        rate = crew.options.rate
        stride = min(STRIDE, max(1, int(rate / 20))) if rate else STRIDE
        loop = asyncio.get_running_loop()
        for begun, key in enumerate(self._todo):
            if begun % stride == 0:
                # A busy loop turns slowly, so new visits begin only as fast as the core can serve them.
                await asyncio.sleep(await self._turn(stride / rate) if rate else 0)
                while crew.unsaved > MOST_UNSAVED:
                    await asyncio.sleep(0.02)
            if crew.visitor.cut_off:
                await asyncio.sleep(1)
            await crew.room.acquire()
            if crew.halted or (crew.draining and begun):
                crew.room.release()
                break
            task = loop.create_task(self._visit(identity(piece, key)))
            self._flying.add(task)
            task.add_done_callback(self._landed)
        self.all_begun = monotonic()
        if self._flying:
            await asyncio.wait(self._flying)

    async def _turn(self, seconds: float) -> float:
        # Each rate has a timeline of its own, so a faster one need not wait out a slower one's bookings.
        name = f"{self.batch.run}:{self.crew.options.rate}"
        return await off_loop(self._shift, lambda: pacing.reserve(self._store, name, seconds))

    async def _visit(self, record: Document) -> None:
        try:
            record |= await self.crew.visitor.visit(record["domain"])
        except Exception as error:  # the rest of the batch goes on
            error.add_note(f"{type(error).__name__} while visiting {record['domain']}: {error}"[:300])
            self._error = self._error or error
        else:
            self._unsaved.append(record)
            self.crew.unsaved += 1

    def _landed(self, task: "asyncio.Task[None]") -> None:
        self._flying.discard(task)
        self.crew.room.release()
        self.crew.progressed = monotonic()

    async def _save(self) -> None:
        store, run, batch = self._store, self.crew.run, self.batch
        note = self.crew.visitor.trouble or self.crew.note

        def save(records: list[Document]) -> None:
            # First the fence: a worker that was frozen past its lease holds nothing but false timeouts.
            ledger.renew(store, batch, self._counts, note)
            self._counts += results.save(store, run, batch, records, self._todo)

        due = len(self._unsaved)
        while True:
            size = min(due, SAVED_AT_ONCE)
            await off_loop(self._shift, partial(save, self._unsaved[:size]))
            del self._unsaved[:size]
            self.crew.unsaved -= size
            if not (due := due - size):
                return

    async def _recount(self) -> Counter[str]:
        return await off_loop(self._shift, lambda: results.count(self._store, self.crew.run, self.batch))
