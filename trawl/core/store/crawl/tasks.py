"""The batches of a site crawl. Each is a *task*: a stretch of time in which a worker claims and visits entries.

The newest *coordinator* (stored as `lead`) keeps the run open: it adds its successor, calls for *helpers* when there
is more than one worker can do, and ends the run when the frontier has drained. A helper ends when it runs out of work.
"""

from trawl.core.store.connections import Document, Store
from trawl.core.store.queue import ledger
from trawl.core.store.queue.ledger import Batch, BatchState
from trawl.core.store.runs import Run


def is_coordinator(store: Store, batch: Batch) -> bool:
    if not batch.payload.get("lead") or batch.only is not None:
        return False
    return store.db.batches.find_one({"_id": f"{batch.run}-{batch.order + 1}"}, ["_id"]) is None


def add_coordinator(store: Store, run: Run, after: Batch | None = None) -> None:
    """Add the successor of `after`; without it, of whichever coordinator is the newest."""
    if after is None:
        newest = store.db.batches.find_one({"run": run.id, "payload.lead": True}, ["order"], sort=[("order", -1)])
        number = newest["order"] + 1 if newest else 1
    else:
        number = after.order + 1
    ledger.add(store, [ledger.new_batch(run, str(number), number, {"lead": True})])


def add_helpers(store: Store, run: Run, coordinator: Batch, numbers: range) -> None:
    ledger.add(store, [ledger.new_batch(run, f"{coordinator.order}-{number}", coordinator.order) for number in numbers])


def under_way(store: Store, run: Run) -> tuple[int, int]:
    """How many of the run's tasks are running, and how many are running or waiting to."""
    states = [each["state"] for each in store.db.batches.find({"run": run.id, "open": True}, ["state"])]
    return states.count(BatchState.RUNNING), len(states)


def is_awaited(store: Store, batch: Batch) -> bool:
    """Whether another run has nothing under way, and waits for a worker of this queue."""
    waiting = {"state": BatchState.QUEUED, "queue": batch.queue, "starving": True, "run": {"$ne": batch.run}}
    stale: Document = {"$expr": {"$lt": ["$queued_at", ledger.in_seconds(-0.5)]}}
    return store.db.batches.find_one(waiting | stale, ["_id"]) is not None
