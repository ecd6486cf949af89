"""What every Requeue button does: the same as `trawl requeue`, on the ledger itself, so it needs no worker."""

from contextlib import suppress

from redis import RedisError
from werkzeug.exceptions import Conflict

from core.store import runs
from core.store.connections import Store
from core.store.queue import dead_letters, ledger
from core.store.queue.dispatch import dispatch
from core.store.runs import Run, State
from workers.runtime.kind import kind_named

CLOSED = (State.CANCELLED, State.FAILED)


def requeue_batch(store: Store, batch_id: str) -> int:
    """Each of these returns the batches reopened: none, if someone else was quicker."""
    batch = ledger.get(store, batch_id)
    run = runs.by_id(store, batch.run) if batch else None
    return requeue_run(store, run, batch_id) if run else 0


def requeue_run(store: Store, run: Run, batch_id: str | None = None) -> int:
    if run.state in CLOSED:
        raise Conflict(f"{run.name} cannot be requeued: its state is {run.state}.")
    reopened = kind_named(run.kind).requeue(store, run, batch=batch_id)
    _follow_up(store)
    return reopened


def requeue_queue(store: Store, queue: str) -> int:
    """All its dead letters, also those beyond what the failed registry shows."""
    lettered = store.db.batches.distinct("run", {"queue": queue, "letter": {"$exists": True}})
    found = runs.select(store, {"_id": {"$in": lettered}, "state": {"$nin": CLOSED}})
    reopened = sum(kind_named(run.kind).requeue(store, run) for run in found)
    _follow_up(store)
    return reopened


def _follow_up(store: Store) -> None:
    """The retry worker would do this too, but the operator is looking now."""
    dispatch(store)
    with suppress(RedisError):
        dead_letters.mirror(store)
