"""One batch's visits and saves, on real servers with no worker."""

import asyncio
import threading

from tests.store.test_ledger import planned_run, take
from trawl.core.jobs.census import CensusOptions
from trawl.core.net.concurrency import Concurrency
from trawl.core.store.lists import results
from trawl.workers.runtime.context import JobContext
from trawl.workers.scanner.batch_runner import MAX_UNSAVED, SAVED_AT_ONCE, STRIDE, BatchRunner, RunState, Visitor


class Instant(Visitor):
    visits = 0

    async def visit(self, domain):
        self.visits += 1
        return {"outcome": "ok"}


def test_visits_wait_for_a_slow_database(store, monkeypatch):
    size = 2 * MAX_UNSAVED
    run = planned_run(store, "a", 1, size)
    saving, caught_up, saved, save = threading.Event(), threading.Event(), [], results.save

    def slow_save(store, run, batch, records, todo):
        saving.set()
        caught_up.wait(30)
        saved.append(len(records))
        return save(store, run, batch, records, todo)

    monkeypatch.setattr(results, "save", slow_save)
    state = RunState(run, CensusOptions(), Instant(), Concurrency(500))

    async def visits_while_stalled():
        work = asyncio.create_task(BatchRunner(JobContext(store, "job", "worker"), state, take(store)).work())
        await asyncio.to_thread(saving.wait, 30)
        await asyncio.sleep(0.5)
        visits = state.visitor.visits
        caught_up.set()
        await work
        return visits

    assert asyncio.run(visits_while_stalled()) <= MAX_UNSAVED + 2 * STRIDE
    assert max(saved) <= SAVED_AT_ONCE
    assert run.collection(store).count_documents({}) == state.visitor.visits == size
    assert state.unsaved == 0
