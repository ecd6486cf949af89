"""What becomes of a failed batch: it is tried again, split, or parked as a dead letter."""

import logging
from dataclasses import replace

from trawl.core.store.connections import Store
from trawl.core.store.queue import ledger
from trawl.core.store.queue.ledger import Batch, BatchState, Key
from trawl.core.store.runs import Run
from trawl.workers.runtime.kind import Kind, kind_named

log = logging.getLogger(__name__)

SPLIT_AFTER = 2  # failures
PARK_AFTER = 3
PARTS = 16


def back_off(failures: int) -> float:
    return float(min(60, 2**failures))


def judge(store: Store, run: Run, batch: Batch) -> None:
    """Retry, split or park a failed batch, which the caller has leased."""
    kind = kind_named(run.kind)
    keys = kind.unfinished(store, run, batch)
    if batch.parts or (len(keys) > 1 and batch.failures >= SPLIT_AFTER):
        _split(store, kind, run, batch, keys)
    elif batch.failures >= PARK_AFTER:
        kind.give_up(store, run, batch)
        ledger.park(store, batch, kind.count(store, run, batch))
        log.warning("parked batch %s of %s", batch.id, run.name)
    else:
        ledger.release(store, batch, kind.count(store, run, batch), delay=back_off(batch.failures))


def _split(store: Store, kind: Kind, run: Run, batch: Batch, keys: list[Key]) -> None:
    size = -(-len(keys) // PARTS)
    parts = batch.parts or [keys[at : at + size] for at in range(0, len(keys), size)]
    ledger.decide_split(store, batch, parts)
    template = replace(batch, state=BatchState.PENDING, counts={}, cause=None, parts=None, job=None, token=None)
    # One more failure splits a part again; a key that stands alone gets its own three tries.
    children = [
        replace(template, id=f"{batch.id}_{batch.round}-{number}", only=part, failures=int(len(part) > 1))
        for number, part in enumerate(parts)
    ]
    ledger.add(store, children)
    kept = kind.finished(store, run, batch, parts)
    ledger.finish(store, batch, kind.count(store, run, replace(batch, only=kept)), only=kept)
    log.info("split batch %s of %s into %d", batch.id, run.name, len(parts))
