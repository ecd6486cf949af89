"""The two functions that an RQ job may call. Both run in a work horse."""

import logging
from contextlib import suppress

from trawl.core.store import runs, space
from trawl.core.store.queue import ledger
from trawl.core.store.queue.dispatch import dispatch
from trawl.workers.runtime.context import JobContext, Stopped
from trawl.workers.runtime.kind import kind_named

log = logging.getLogger(__name__)
_context: JobContext | None = None


def begin(context: JobContext) -> None:
    """Give the horse its context, before its job."""
    global _context
    _context = context


def work(batch_id: str) -> None:
    assert _context
    context, store = _context, _context.store
    context.beat()
    with suppress(Stopped):
        batch = ledger.claim(store, batch_id, context.job, context.worker)
        run = batch and runs.by_id(store, batch.run)
        if not batch or not run:
            return
        try:
            held = space.hold(store)
            if run.state in runs.ACTIVE and not held and not context.stopping:
                dispatch(store, run.id)
                kind_named(run.kind).work(context, run, batch)
            else:
                ledger.release(store, batch, batch.counts, delay=5 if held else 0)
        except ledger.LeaseLost:
            log.warning("batch %s is no longer ours", batch.id)
        context.beat()
        ledger.settle(store, run.id)
        dispatch(store, run.id)


def revive(batch_id: str) -> None:
    """Give a batch a new start, because someone has requeued its dead letter."""
    assert _context
    store = _context.store
    with suppress(Stopped):
        batch = ledger.get(store, batch_id)
        run = batch and runs.by_id(store, batch.run)
        if run and run.state not in (runs.State.CANCELLED, runs.State.FAILED):
            kind_named(run.kind).requeue(store, run, batch=batch_id)
            dispatch(store, run.id)
