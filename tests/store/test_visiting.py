"""One batch's visits and saves, on real servers with no worker."""

import asyncio
import threading

from core.net.concurrency import Concurrency
from core.options import CensusOptions
from core.store import results
from tests.store.test_ledger import planned_run, take
from workers.shift import Shift
from workers.visiting import MOST_UNSAVED, SAVED_AT_ONCE, STRIDE, Crew, Visiting, Visitor


class Instant(Visitor):
    visits = 0

    async def visit(self, domain):
        self.visits += 1
        return {"outcome": "ok"}


def test_visits_wait_for_a_slow_database(store, monkeypatch):
    size = 2 * MOST_UNSAVED
    run = planned_run(store, "a", 1, size)
    saving, caught_up, saved, save = threading.Event(), threading.Event(), [], results.save

    def slow_save(store, run, batch, records, todo):
        saving.set()
        caught_up.wait(30)
        saved.append(len(records))
        return save(store, run, batch, records, todo)

    monkeypatch.setattr(results, "save", slow_save)
    crew = Crew(run, CensusOptions(), Instant(), Concurrency(500))

    async def visits_while_stalled():
        work = asyncio.create_task(Visiting(Shift(store, "job", "worker"), crew, take(store)).work())
        await asyncio.to_thread(saving.wait, 30)
        await asyncio.sleep(0.5)
        visits = crew.visitor.visits
        caught_up.set()
        await work
        return visits

    assert asyncio.run(visits_while_stalled()) <= MOST_UNSAVED + 2 * STRIDE
    assert max(saved) <= SAVED_AT_ONCE
    assert run.collection(store).count_documents({}) == crew.visitor.visits == size
    assert crew.unsaved == 0
