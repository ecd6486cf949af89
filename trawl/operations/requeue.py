"""Gives dead letters a new start, and counts the batches reopened. It changes the ledger, so it needs no worker."""

from collections.abc import Collection
from contextlib import suppress

from redis import RedisError

from trawl.core.errors import InputError, StateError
from trawl.core.store import runs
from trawl.core.store.connections import Document, Store
from trawl.core.store.posts import feed_jobs
from trawl.core.store.queue import dead_letters, ledger
from trawl.core.store.queue.dispatch import dispatch
from trawl.core.store.runs import Run, State
from trawl.workers.runtime.kind import kind_named

CLOSED = (State.CANCELLED, State.FAILED)


def requeue_run(store: Store, run: Run, outcomes: Collection[str] = (), batch: str | None = None) -> int:
    """Requeue a run's dead letters, or one of them, and fetch again what ended with one of `outcomes`."""
    _check_open(run)
    feed_jobs.reconcile(store)  # while the run still shows how it ended
    reopened = kind_named(run.kind).requeue(store, run, outcomes, batch)
    dispatch(store, run.id)
    with suppress(RedisError):  # the retry worker would do this too, but the operator is looking now
        dead_letters.mirror(store)
    return reopened


def requeue_batch(store: Store, batch_id: str) -> int:
    batch = ledger.get(store, batch_id)
    run = runs.by_id(store, batch.run) if batch else None
    return requeue_run(store, run, batch=batch_id) if run else 0


def requeue_queue(store: Store, queue: str) -> int:
    """Requeue all of a queue's dead letters, also those beyond what the failed registry shows."""
    lettered = store.db.batches.distinct("run", {"queue": queue, "letter": {"$exists": True}})
    found = runs.select(store, {"_id": {"$in": lettered}, "state": {"$nin": CLOSED}})
    return sum(requeue_run(store, run) for run in found)


def change_options(store: Store, run: Run, changes: Document, exclusions: Collection[str] = ()) -> None:
    """Change a run's options for the work that is about to be requeued."""
    _check_open(run)
    if exclusions:
        if run.kind != "census":
            raise InputError(f"--exclude-file is for a census, and {run.name} is a {run.kind} run")
        run = runs.add_exclusions(store, run, exclusions)
    runs.set_options(store, run, run.options | changes)


def _check_open(run: Run) -> None:
    if run.imported:
        raise StateError(f"{run.name} was imported, so it cannot be fetched again. `trawl census` makes a new run")
    if run.state in CLOSED:
        raise StateError(f"{run.name} cannot be requeued: its state is {run.state}")
