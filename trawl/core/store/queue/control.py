"""What an operator does to a run: each changes its state, and withdraws its jobs from the queue."""

from trawl.core.store import runs
from trawl.core.store.connections import Store
from trawl.core.store.queue.dispatch import unqueue


def pause(store: Store, run_id: str) -> bool:
    """Pause a run. False unless it was active."""
    return _withdraw(store, run_id, runs.pause(store, run_id))


def cancel(store: Store, run_id: str) -> bool:
    """Cancel a run. False if it had ended."""
    return _withdraw(store, run_id, runs.cancel(store, run_id))


def move(store: Store, run_id: str, queue: str) -> None:
    """Give a run that is not active to the workers of another queue."""
    unqueue(store, {"run": run_id})
    store.db.batches.update_many({"run": run_id}, {"$set": {"queue": queue}})
    runs.update(store, run_id, queue=queue)


def delete(store: Store, run_id: str) -> None:
    cancel(store, run_id)
    runs.delete(store, run_id)


def _withdraw(store: Store, run_id: str, changed: bool) -> bool:
    unqueue(store, {"run": run_id})
    return changed
