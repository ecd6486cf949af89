"""The two functions that an RQ job may call. Both run in a work horse."""

import logging
from contextlib import suppress

from core.store import ledger, runs, space
from core.store.dispatch import dispatch
from workers.kinds import kind_named
from workers.shift import Shift, Stopped

log = logging.getLogger(__name__)
_shift: Shift | None = None


def begin(shift: Shift) -> None:
    """Called in the horse before its job."""
    global _shift
    _shift = shift


def work(batch_id: str) -> None:
    assert _shift
    shift, store = _shift, _shift.store
    shift.beat()
    with suppress(Stopped):
        batch = shift.patiently(lambda: ledger.claim(store, batch_id, shift.job, shift.worker))
        run = batch and shift.patiently(lambda: runs.by_id(store, batch.run))
        if not batch or not run:
            return
        try:
            held = shift.patiently(lambda: space.hold(store))
            if run.state in runs.ACTIVE and not held and not shift.stopping:
                shift.patiently(lambda: dispatch(store))
                kind_named(run.kind).work(shift, run, batch)
            else:
                shift.patiently(lambda: ledger.release(store, batch, batch.counts, delay=5 if held else 0))
        except ledger.LeaseLost:
            log.warning("batch %s is no longer ours", batch.id)
        shift.beat()
        shift.patiently(lambda: ledger.settle(store, run.id))
        shift.patiently(lambda: dispatch(store))


def revive(batch_id: str) -> None:
    """Someone has requeued this batch's dead letter."""
    assert _shift
    store = _shift.store
    with suppress(Stopped):
        batch = _shift.patiently(lambda: ledger.get(store, batch_id))
        run = batch and _shift.patiently(lambda: runs.by_id(store, batch.run))
        if run and run.state not in (runs.State.CANCELLED, runs.State.FAILED):
            _shift.patiently(lambda: kind_named(run.kind).requeue(store, run, batch=batch_id))
            _shift.patiently(lambda: dispatch(store))
