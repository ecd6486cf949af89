"""Keeps a list job's core busy while a batch waits for its slowest domains.

A batch is a few seconds of CPU, and then up to a minute of waiting for silent hosts. So a job
whose batches are all waiting takes the next one off the queue and runs it alongside.
"""

import asyncio
import logging
import traceback
from time import monotonic
from typing import TYPE_CHECKING, cast

from core.net.concurrency import Concurrency
from core.options import ListOptions
from core.processes import SPARE_DESCRIPTORS, descriptor_budget
from core.store import ledger, optouts, runs, space
from core.store.dispatch import adopt, dispatch, starving_on
from core.store.ledger import Batch
from core.store.runs import Run
from workers.kinds import kind_named
from workers.shift import Shift, Stopped
from workers.visiting import Crew, Visiting, off_loop

if TYPE_CHECKING:
    from workers.lists import ListKind

log = logging.getLogger(__name__)

POLL_EVERY = 2.0  # for a pause, or a run that has nothing under way
SHORTEST_SHIFT, LONGEST_SHIFT = 5.0, 1800.0
MOST_AT_ONCE = 64
_TICK = 0.1


class Overlap:
    def __init__(self, shift: Shift) -> None:
        self._shift = shift
        self._crews: list[Crew] = []
        self._active: dict[asyncio.Task[None], Visiting] = {}
        self._optouts = optouts.Subscription()
        self._errors: list[BaseException] = []

    async def work(self, run: Run, batch: Batch) -> None:
        await off_loop(self._shift, lambda: self._optouts.refresh(self._shift.store))
        self._begin(run, batch)
        # A suspect runs alone, so that its next failure is its own.
        overseer = asyncio.create_task(self._oversee(adopting=not batch.suspect))
        try:
            while self._active or not overseer.done():
                self._shift.beat()
                if self._shift.stopping:
                    for crew in self._crews:
                        crew.halted = True
                waited_on = [*self._active] if overseer.done() else [overseer, *self._active]
                await asyncio.wait(waited_on, timeout=0.5, return_when=asyncio.FIRST_COMPLETED)
                if overseer.done():
                    overseer.result()
                self._check_progress()
        finally:
            for task in (overseer, *self._active):
                task.cancel()
            await asyncio.gather(overseer, *self._active, return_exceptions=True)
            for crew in self._crews:
                await crew.visitor.close()
        if self._errors:
            raise self._errors[0]

    def _begin(self, run: Run, batch: Batch) -> None:
        crew = next((crew for crew in self._crews if crew.run.id == run.id and not crew.halted), None)
        if crew is None:
            options = ListOptions.from_document(run.options)
            width = min(options.concurrency, descriptor_budget())
            visitor = cast("ListKind", kind_named(run.kind)).visitor(self._shift.store, run)
            crew = Crew(run, options, visitor, Concurrency(width))
            crew.opt_out(self._optouts.entries)
            if width < options.concurrency:
                descriptors = width + SPARE_DESCRIPTORS
                crew.note = f"a limit of {descriptors} descriptors slows a worker to {width} at once; raise `ulimit -n`"
            self._crews.append(crew)
        crew.progressed = monotonic()
        visiting = Visiting(self._shift, crew, batch)
        task = asyncio.create_task(self._see_through(visiting))
        self._active[task] = visiting
        task.add_done_callback(self._ended)

    def _ended(self, task: "asyncio.Task[None]") -> None:
        del self._active[task]
        if not task.cancelled() and (error := task.exception()):
            self._errors.append(error)

    async def _see_through(self, visiting: Visiting) -> None:
        shift, store, batch = self._shift, self._shift.store, visiting.batch
        try:
            await visiting.work()
            await visiting.crew.visitor.remember(shift)
        except ledger.LeaseLost:
            log.warning("batch %s is no longer ours", batch.id)
        except Stopped:
            raise
        except Exception as error:
            cause = store.settings.redact("".join(traceback.format_exception(error)))[-3500:]
            await off_loop(shift, lambda: ledger.fail(store, batch, cause))
            raise
        if len(self._active) > 1:  # the last one leaves this to its job
            await off_loop(shift, lambda: (ledger.settle(store, batch.run), dispatch(store)))

    async def _oversee(self, *, adopting: bool) -> None:
        began = polled = monotonic()
        asked = gauged = 0.0
        while self._active:
            await asyncio.wait(self._active, timeout=_TICK)
            now = monotonic()
            gauged = now if self._gauge(thoroughly=now - gauged > 0.5) else gauged
            due = now - polled >= POLL_EVERY
            if due:
                polled = now
                await self._follow_runs()
            shift = self._shift
            if not adopting or shift.stopping or shift.spare_batches <= 0 or now - began > LONGEST_SHIFT:
                if due and now - began > SHORTEST_SHIFT:
                    await self._make_way()
                continue
            if not 0 < len(self._active) < MOST_AT_ONCE:
                continue
            idle = self._has_room()
            if (idle and now - asked >= 1) or due:
                asked = 0.0 if await self._adopt(only_starving=not idle) else now

    async def _make_way(self) -> None:
        """This job may take on no more, so it ends early if another run is waiting for its first turn."""
        queues = {each.batch.queue for each in self._active.values()}
        if await off_loop(self._shift, lambda: starving_on(self._shift.store, queues)):
            for crew in self._crews:
                crew.draining = True

    def _has_room(self) -> bool:
        """Whether nothing but a rate or slow hosts holds the present batches back."""
        unpaced = (each for each in self._active.values() if not each.crew.options.rate)
        return all(each.all_begun and not each.crew.concurrency.full for each in unpaced)

    def _gauge(self, *, thoroughly: bool) -> bool:
        """Sample what limits each run. Asking the visitors costs more, and is done only if `thoroughly`."""
        for crew in self._crews:
            if causes := [each.held_back_by for each in self._active.values() if each.crew is crew]:
                crew.bottleneck.sample(causes)
                if thoroughly:
                    crew.bottleneck.update(crew.visitor.queue(crew.concurrency.visits), crew.visitor.seconds_left)
        return thoroughly

    async def _adopt(self, *, only_starving: bool) -> bool:
        shift, store = self._shift, self._shift.store
        present = list(self._active.values())
        # More batches would not make a paced run faster.
        sated = {
            each.batch.run for each in present if each.crew.halted or each.crew.visitor.cut_off or not each.all_begun
        }
        queue = present[0].batch.queue
        batch = await off_loop(
            shift, lambda: adopt(store, queue, shift.job, shift.worker, only_starving=only_starving, except_runs=sated)
        )
        if batch is None:
            return False
        run, held = await off_loop(shift, lambda: (runs.by_id(store, batch.run), space.hold(store)))
        if run is None:
            return False
        shift.spare_batches -= 1
        if run.state not in runs.ACTIVE or held:
            await off_loop(shift, lambda: ledger.release(store, batch, batch.counts, delay=2))
            return False
        self._begin(run, batch)
        return True

    async def _follow_runs(self) -> None:
        """Halt the batches of a run that was paused, cancelled, deleted or given other options."""
        store = self._shift.store
        working = {each.crew.run.id for each in self._active.values()}
        held, found = await off_loop(
            self._shift, lambda: (space.hold(store), runs.select(store, {"_id": {"$in": list(working)}}))
        )
        changed = await off_loop(self._shift, lambda: self._optouts.refresh(store))
        current = {run.id: run for run in found if run.state in runs.ACTIVE}
        for crew in list(self._crews):
            if changed:
                crew.opt_out(self._optouts.entries)
            if run := current.get(crew.run.id):
                crew.visitor.learn(run)
            if held or not run or run.options != crew.run.options or crew.visitor.stranded:
                crew.halted = True
            if any(each.crew is crew for each in self._active.values()):
                await crew.visitor.remember(self._shift)
            elif crew.halted:
                self._crews.remove(crew)
                await crew.visitor.close()

    def _check_progress(self) -> None:
        """Fail a job in which a visit waits for ever. One that blocks the loop is the watchdog's."""
        for crew in self._crews:
            visitor = crew.visitor
            in_flight = any(each.in_flight for each in self._active.values() if each.crew is crew)
            if not in_flight or visitor.busy or visitor.trouble:
                crew.progressed = monotonic()
            elif monotonic() - crew.progressed > visitor.patience:
                raise TimeoutError(f"overran: a visit made no progress in {visitor.patience:.0f} s")
