"""Copies of some of a run's results. A copy and what is derived from it are collections that share a prefix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from pymongo import WriteConcern
from pymongo.errors import PyMongoError

from core.store import derived
from core.store.connections import Document, Store, create_collection
from core.store.runs import Run

MAX_KEPT = 3  # of one run


@contextmanager
def temporary(store: Store, run: Run, pieces: Iterable[Document], *, keep: bool = False) -> Iterator[str]:
    """The prefix of a copy of the results that match any of `pieces`. With `keep`, it is left as an abandoned draft."""
    prefix = f"{derived.new_draft(store, run)}-"
    try:
        name = run.collection_name(f"{prefix}results")
        create_collection(store, name)
        results = run.collection(store).with_options(write_concern=WriteConcern(w=1))
        for matching in pieces:
            results.aggregate([{"$match": matching}, {"$merge": {"into": name, "whenMatched": "fail"}}])
        yield prefix
    finally:
        if not keep:
            with suppress(PyMongoError):
                _drop(store, run, prefix)


def kept(store: Store, run: Run, name: str, pieces: Iterable[Document]) -> str:
    """The prefix of a copy that stays until it is not among the last few in use. `name` must stand for its content."""
    prefix, uses = f"slice-{name}-", run.collection(store, "slices")
    uses.update_one({"_id": prefix}, {"$currentDate": {"used": True}}, upsert=True)
    for old in uses.find().sort("used", -1).skip(MAX_KEPT):
        _drop(store, run, old["_id"])
        uses.delete_one(old)
    results = run.collection_name(f"{prefix}results")
    if not store.db.list_collection_names(filter={"name": results}):
        with temporary(store, run, pieces) as draft:
            run.collection(store, f"{draft}results").rename(results, dropTarget=True)
    return prefix


def _drop(store: Store, run: Run, prefix: str) -> None:
    for name in store.db.list_collection_names(filter={"name": {"$regex": f"^{prefix}.*_{run.id}$"}}):
        store.db.drop_collection(name)
