"""Copies of some of a run's results. A copy and what is derived from it are collections that share a prefix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from pymongo import WriteConcern
from pymongo.errors import OperationFailure, PyMongoError

from trawl.core.store import derived, derived_leases, space
from trawl.core.store.connections import Document, Store, create_collection
from trawl.core.store.runs import Run

MAX_KEPT = 3  # of one run
_NAMESPACE_EXISTS = 48


@contextmanager
def temporary(store: Store, run: Run, pieces: Iterable[Document], *, keep: bool = False) -> Iterator[str]:
    """The prefix of a copy of the results that match any of `pieces`. With `keep`, it stays for a day."""
    with derived.drafting(store, run, keep=keep) as (prefix, lease):
        name = run.collection_name(f"{prefix}results")
        create_collection(store, name)
        results = run.collection(store).with_options(write_concern=WriteConcern(w=1))
        for matching in pieces:
            space.require(store)
            results.aggregate([{"$match": matching}, {"$merge": {"into": name, "whenMatched": "fail"}}])
        lease.confirm()
        yield prefix
        lease.confirm()


@contextmanager
def kept(store: Store, run: Run, name: str, pieces: Iterable[Document]) -> Iterator[str]:
    """The prefix of a copy that stays while it is among the last few in use. `name` must stand for its content."""
    prefix = f"slice-{name}-"
    pattern, results = run.collection_name(f"{prefix}*"), run.collection_name(f"{prefix}results")
    lease = derived_leases.create(store, pattern, run.collection_name("slices"), MAX_KEPT)
    lease = lease or derived_leases.join(store, {"_id": pattern}, as_newest=True)
    if lease is None:  # it is just being dropped
        with temporary(store, run, pieces) as draft:
            yield draft
        return
    try:
        if not store.db.list_collection_names(filter={"name": results}):
            with temporary(store, run, pieces) as draft:
                _rename_unless_taken(store, run.collection_name(f"{draft}results"), results)
            derived.sweep(store)
        yield prefix
        lease.confirm()
    finally:
        with suppress(PyMongoError):
            lease.release()


def _rename_unless_taken(store: Store, draft: str, name: str) -> None:
    """Another command may have made the same copy meanwhile, and be reading it."""
    try:
        store.db[draft].rename(name)
    except OperationFailure as error:
        if error.code != _NAMESPACE_EXISTS:
            raise
