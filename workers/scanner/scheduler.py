"""Keeps a list job's core busy while a batch waits for its slowest domains.

A batch is a few seconds of CPU, and then up to a minute of waiting for silent hosts. So a job
whose batches are all waiting takes the next one off the queue and runs it alongside.
"""

import asyncio
import logging
from collections.abc import Callable
from time import monotonic

from trawl.core.jobs.options import ListOptions
from trawl.core.net.concurrency import Concurrency
from trawl.core.processes import SPARE_DESCRIPTORS, descriptor_budget
from trawl.core.store import optouts, runs, space
from trawl.core.store.queue import ledger
from trawl.core.store.queue.dispatch import adopt, dispatch, starving_on
from trawl.core.store.queue.ledger import Batch
from trawl.core.store.runs import Run
from trawl.workers.runtime.context import JobContext, Stopped
from trawl.workers.scanner.batch_runner import MAX_BULKY, BatchRunner, RunState, Visitor

log = logging.getLogger(__name__)

POLL_EVERY = 2.0  # for a pause, or a run that has nothing under way
MIN_JOB_SECONDS, MAX_JOB_SECONDS = 5.0, 1800.0
MAX_AT_ONCE = 64
_TICK = 0.1


class BatchScheduler:
    def __init__(self, context: JobContext, make_visitor: Callable[[Run], Visitor]) -> None:
        self._context = context
        self._make_visitor = make_visitor
        self._states: list[RunState] = []
        self._active: dict[asyncio.Task[None], BatchRunner] = {}
        self._optouts = optouts.Subscription()
        self._errors: list[BaseException] = []
        self._own_run = ""  # the id of the run whose batch began the job

    async def work(self, run: Run, batch: Batch) -> None:
        await asyncio.to_thread(self._optouts.refresh, self._context.store)
        self._own_run = run.id
        self._begin(run, batch)
        # A suspect runs alone, so that its next failure is its own.
        supervisor = asyncio.create_task(self._supervise(adopting=not batch.suspect))
        try:
            while self._active or not supervisor.done():
                self._context.beat()
                if self._context.stopping:
                    for state in self._states:
                        state.halted = True
                waited_on = [*self._active] if supervisor.done() else [supervisor, *self._active]
                await asyncio.wait(waited_on, timeout=0.5, return_when=asyncio.FIRST_COMPLETED)
                if supervisor.done():
                    supervisor.result()
                self._check_progress()
        finally:
            for task in (supervisor, *self._active):
                task.cancel()
            await asyncio.gather(supervisor, *self._active, return_exceptions=True)
            for state in self._states:
                await state.visitor.close()
        if self._errors:
            raise self._errors[0]

    def _begin(self, run: Run, batch: Batch) -> None:
        state = next((state for state in self._states if state.run.id == run.id and not state.halted), None)
        if state is None:
            options = ListOptions.from_document(run.options)
            visitor = self._make_visitor(run)
            wanted = max(1, options.concurrency // 2) if visitor.bulky else options.concurrency
            width = min(wanted, descriptor_budget())
            state = RunState(run, options, visitor, Concurrency(width, MAX_BULKY if visitor.bulky else None))
            state.opt_out(self._optouts.entries)
            if width < wanted:
                descriptors = width + SPARE_DESCRIPTORS
                state.note = (
                    f"a limit of {descriptors} descriptors slows a worker to {width} at once; raise `ulimit -n`"
                )
            self._states.append(state)
        state.progressed = monotonic()
        runner = BatchRunner(self._context, state, batch)
        task = asyncio.create_task(self._run_batch(runner))
        self._active[task] = runner
        task.add_done_callback(self._ended)

    def _ended(self, task: "asyncio.Task[None]") -> None:
        del self._active[task]
        if not task.cancelled() and (error := task.exception()):
            self._errors.append(error)

    async def _run_batch(self, runner: BatchRunner) -> None:
        context, store, batch = self._context, self._context.store, runner.batch
        try:
            await runner.work()
            await runner.state.visitor.remember(context)
        except ledger.LeaseLost:
            log.warning("batch %s is no longer ours", batch.id)
        except Stopped:
            raise
        except Exception as error:
            await asyncio.to_thread(ledger.fail, store, batch, context.cause_of(error))
            raise
        if len(self._active) > 1 or batch.run != self._own_run:  # or else the job does it, which is about to end
            await asyncio.to_thread(lambda: (ledger.settle(store, batch.run), dispatch(store, batch.run)))

    async def _supervise(self, *, adopting: bool) -> None:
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
            context = self._context
            if not adopting or context.stopping or context.spare_batches <= 0 or now - began > MAX_JOB_SECONDS:
                if due and now - began > MIN_JOB_SECONDS:
                    await self._make_way()
                continue
            if not 0 < len(self._active) < MAX_AT_ONCE:
                continue
            idle = self._has_room()
            if (idle and now - asked >= 1) or due:
                asked = 0.0 if await self._adopt(only_starving=not idle) else now

    async def _make_way(self) -> None:
        """End this job early if it can take on no more, and another run is waiting for its first turn."""
        queues = {each.batch.queue for each in self._active.values()}
        if await asyncio.to_thread(starving_on, self._context.store, queues):
            for state in self._states:
                state.draining = True

    def _has_room(self) -> bool:
        """Whether nothing but a rate or slow hosts holds the present batches back."""
        unpaced = (each for each in self._active.values() if not each.state.options.rate)
        return all(each.all_begun and not each.state.concurrency.full for each in unpaced)

    def _gauge(self, *, thoroughly: bool) -> bool:
        """Sample what limits each run. Asking the visitors costs more, and is done only if `thoroughly`."""
        for state in self._states:
            if causes := [each.held_back_by for each in self._active.values() if each.state is state]:
                state.bottleneck.sample(causes)
                if thoroughly:
                    state.bottleneck.update(state.visitor.queue(state.concurrency.visits), state.visitor.seconds_left)
        return thoroughly

    async def _adopt(self, *, only_starving: bool) -> bool:
        context, store = self._context, self._context.store
        present = list(self._active.values())
        # More batches would not make a paced run faster.
        sated = {
            each.batch.run for each in present if each.state.halted or each.state.visitor.cut_off or not each.all_begun
        }
        queue = present[0].batch.queue
        batch = await asyncio.to_thread(
            adopt, store, queue, context.job, context.worker, only_starving=only_starving, except_runs=sated
        )
        if batch is None:
            return False
        run, held = await asyncio.to_thread(lambda: (runs.by_id(store, batch.run), space.hold(store)))
        if run is None:
            return False
        context.spare_batches -= 1
        if run.state not in runs.ACTIVE or held:
            await asyncio.to_thread(ledger.release, store, batch, batch.counts, delay=2)
            return False
        self._begin(run, batch)
        return True

    async def _follow_runs(self) -> None:
        """Halt the batches of a run that was paused, cancelled, deleted or given other options."""
        store = self._context.store
        working = {each.state.run.id for each in self._active.values()}
        held, found = await asyncio.to_thread(
            lambda: (space.hold(store), runs.select(store, {"_id": {"$in": list(working)}}))
        )
        changed = await asyncio.to_thread(self._optouts.refresh, store)
        current = {run.id: run for run in found if run.state in runs.ACTIVE}
        for state in list(self._states):
            if changed:
                state.opt_out(self._optouts.entries)
            if run := current.get(state.run.id):
                state.visitor.learn(run)
            if held or not run or run.options != state.run.options or state.visitor.stranded:
                state.halted = True
            if any(each.state is state for each in self._active.values()):
                await state.visitor.remember(self._context)
            elif state.halted:
                self._states.remove(state)
                await state.visitor.close()

    def _check_progress(self) -> None:
        """Fail a job in which a visit waits for ever. One that blocks the loop is the watchdog's."""
        for state in self._states:
            visitor = state.visitor
            in_flight = any(each.in_flight for each in self._active.values() if each.state is state)
            if not in_flight or visitor.busy or visitor.trouble:
                state.progressed = monotonic()
            elif monotonic() - state.progressed > visitor.patience:
                raise TimeoutError(f"overran: a visit made no progress in {visitor.patience:.0f} s")
