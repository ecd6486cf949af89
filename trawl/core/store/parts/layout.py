"""Which parts a run may share, and how a part is laid out in either place."""

from typing import NamedTuple

from pymongo import IndexModel

from trawl.core.store.connections import Document, Store, create_collection

SHARED = "shared_parts"
RUN, PART, KEY = "_run", "_part", "_key"  # of a shared row; KEY holds what would be its `_id`
BY_KEY, BY_STATE = "by_key", "by_state"
_NEXT_ENTRIES = ["state", "site", "priority", "added"]
_OF_A_CRAWL = ("frontier", "sites", "robots", "cookies", "bodies")
_COMPRESSED = ("results", "frontier", "listed")


class Allowance(NamedTuple):
    parts: tuple[str, ...] = ()
    max_rows: int = 0  # of all its shared parts together
    notice: float = 0  # seconds between the mark of a move and the copy, within which a writer need not look again


# Results stay in `results_ID`, where users query them, except a blog's: what counts there is in `posts`.
# A blog may grow further, since reading its articles takes much longer than storing them either way.
_ALLOWANCES = {
    "spider": Allowance((*_OF_A_CRAWL, "ranks", "listings"), 1000),
    "warm": Allowance((*_OF_A_CRAWL, "order", "brakes"), 1000),
    "posts": Allowance((*_OF_A_CRAWL, "results", "listed", "prefixes"), 20_000, notice=3),
}


def allowance(kind: str) -> Allowance:
    return _ALLOWANCES.get(kind, Allowance())


def own_name(run_id: str, part: str) -> str:
    return f"{part}_{run_id}"


def create_shared(store: Store) -> None:
    create_collection(store, SHARED)
    store.db[SHARED].create_indexes(
        [
            IndexModel([RUN, PART, KEY], name=BY_KEY, unique=True),
            IndexModel([RUN, PART, *_NEXT_ENTRIES], name=BY_STATE),  # gives any other part in the order of insertion
        ]
    )


def create_own(store: Store, run_id: str, part: str) -> None:
    """Create a part's own collection, if it needs more than its first write would give it."""
    name = own_name(run_id, part)
    if part in _COMPRESSED:
        create_collection(store, name, sharded=part == "results")
    if part == "frontier":
        store.db[name].create_indexes(
            [
                IndexModel(_NEXT_ENTRIES),
                IndexModel(["batch", "state", "outcome"], partialFilterExpression={"batch": {"$exists": True}}),
                IndexModel(["path", "unplaced"], partialFilterExpression={"path": {"$exists": True}}),
            ]
        )


def as_own(run_id: str, part: str) -> list[Document]:
    """The stages that turn the shared collection into one part, as its own collection would hold it."""
    return [{"$match": {RUN: run_id, PART: part}}, {"$set": {"_id": f"${KEY}"}}, {"$unset": [RUN, PART, KEY]}]


def as_shared(run_id: str, part: str) -> list[Document]:
    """The stages that turn a part's own collection into shared rows."""
    return [{"$set": {RUN: run_id, PART: part, KEY: "$_id"}}, {"$unset": "_id"}]
