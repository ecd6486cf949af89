"""The parts of a run: its results, its frontier, its bodies and so on.

A part is a collection of the run's own, named `PART_ID`. But each collection and index is a file that MongoDB must
create and hold open, which is too dear for a job that makes runs by the thousand. Its plan names the parts that its
runs keep as rows of one shared collection. That is settled when a run is made, and rows never move.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from pymongo import IndexModel, ReplaceOne, UpdateOne
from pymongo.collection import Collection

from trawl.core.store import space
from trawl.core.store.connections import Document, Store, create_collection, insert_new

SHARED = "shared_parts"
RUN, PART, KEY = "_run", "_part", "_key"  # of a shared row; KEY holds what would be its `_id`
BY_KEY, BY_STATE = "by_key", "by_state"
_COMPRESSED = ("results", "frontier", "listed")
# The indexes of a frontier. Those that are named after a field hold only the entries that have it.
_NEXT_ENTRIES = ["state", "site", "priority", "added"]
_PARTIAL_INDEXES = {"batch": ["batch", "state", "outcome"], "path": ["path", "unplaced"]}

Projection = Sequence[str] | Mapping[str, Literal[False]] | None  # the fields to give, or those to leave out
Order = Sequence[tuple[str, int]]


class Part:
    """The rows of one part of one run. Filters, orders and rows all call a row's key `_id`."""

    def __init__(self, collection: Collection[Document], scope: Document | None = None) -> None:
        """`scope` picks the part's rows out of the shared collection."""
        self._collection, self._scope = collection, scope or {}

    def find(
        self, matching: Document, fields: Projection = None, *, sort: Order = (), limit: int = 0, batch_size: int = 0
    ) -> Iterator[Document]:
        projection = None if fields is None else self._projection(fields)
        order = [(self._field(name), direction) for name, direction in sort] or None
        options = self._hint(matching) | ({"batch_size": batch_size} if batch_size else {})
        cursor = self._collection.find(self._filter(matching), projection, sort=order, limit=limit, **options)
        return map(_from_shared, cursor) if self._scope else cursor

    def find_one(self, matching: Document, fields: Projection = None, *, sort: Order = ()) -> Document | None:
        return next(self.find(matching, fields, sort=sort, limit=-1), None)

    def distinct(self, field: str, matching: Document) -> list[Any]:
        return self._collection.distinct(self._field(field), self._filter(matching))

    def count(self, matching: Document, *, most: int = 0) -> int:
        options: Document = self._hint(matching) | ({"limit": most} if most else {})
        return self._collection.count_documents(self._filter(matching), **options)

    def count_by(self, field: str, matching: Document) -> Counter[str]:
        """How many rows have each value of a field. Rows without one are left out."""
        stages: list[Document] = [{"$match": self._filter(matching)}, {"$sortByCount": f"${self._field(field)}"}]
        groups = self._collection.aggregate(stages, **self._hint(matching))
        return Counter({group["_id"]: group["count"] for group in groups if group["_id"]})

    def estimated_size(self) -> int:
        """About how many rows there are. Shared ones have to be counted."""
        return self.count({}) if self._scope else self._collection.estimated_document_count()

    def add(self, rows: list[Document]) -> list[int]:
        """Insert the rows whose keys are free. Returns the positions of the others."""
        return insert_new(self._collection, [self._to_stored(row) for row in rows])

    def update_one(self, matching: Document, change: Document, *, upsert: bool = False) -> bool:
        """Change the first match. Returns whether a row that was there has changed."""
        result = self._collection.update_one(self._filter(matching), change, upsert, **self._hint(matching))
        return result.modified_count == 1

    def update_many(self, matching: Document, change: Document) -> int:
        """Change every match. Returns how many have changed."""
        return self._collection.update_many(self._filter(matching), change, **self._hint(matching)).modified_count

    def update_each(self, changes: Iterable[tuple[Document, Document]], *, upsert: bool = False) -> None:
        """Apply each change to the row that its filter matches, in order and in one request."""
        writes = [UpdateOne(self._filter(old), change, upsert, **self._hint(old)) for old, change in changes]
        if writes:
            self._collection.bulk_write(writes)

    def replace_each(self, rows: Iterable[tuple[Document, Document]], *, upsert: bool = False) -> None:
        """Put each row in the place of the one that its filter matches. A filter names its row's `_id`."""
        writes = [
            ReplaceOne(self._filter(old), self._to_stored(row | {"_id": old["_id"]}), upsert, **self._hint(old))
            for old, row in rows
        ]
        if writes:
            self._collection.bulk_write(writes, ordered=False)

    def exchange(self, key: str, stages: list[Document]) -> Document | None:
        """Change a row by a pipeline, or make it. Returns the row as it was before."""
        before = self._collection.find_one_and_update(self._filter({"_id": key}), stages, upsert=True)
        return _from_shared(before) if before and self._scope else before

    def delete(self, matching: Document) -> None:
        self._collection.delete_many(self._filter(matching), **self._hint(matching))

    def _field(self, name: str) -> str:
        return KEY if self._scope and name == "_id" else name

    def _filter(self, matching: Document) -> Document:
        return self._scope | _rekeyed(matching) if self._scope else matching

    def _projection(self, fields: Sequence[str] | Mapping[str, Literal[False]]) -> dict[str, bool]:
        if isinstance(fields, Mapping):
            return {self._field(name): False for name in fields}
        return {self._field(name): True for name in ("_id", *fields)}

    def _to_stored(self, row: Document) -> Document:
        if not self._scope:
            return row
        stored = self._scope | row
        stored[KEY] = stored.pop("_id")
        return stored

    def _hint(self, matching: Document) -> Document:
        """Name the shared index to use. MongoDB would try them all, and keep a choice that it made on another run."""
        if not self._scope:
            return {}
        if "_id" in matching:
            return {"hint": BY_KEY}
        exact = (f"by_{field}" for field in _PARTIAL_INDEXES if isinstance(matching.get(field), str | int))
        return {"hint": next(exact, BY_STATE)}


def _rekeyed(matching: Document) -> Document:
    return {
        KEY if name == "_id" else name: list(map(_rekeyed, value)) if name in ("$and", "$or", "$nor") else value
        for name, value in matching.items()
    }


def _from_shared(row: Document) -> Document:
    for name in ("_id", RUN, PART):
        row.pop(name, None)
    return {"_id": row.pop(KEY), **row} if KEY in row else row


def own_name(run_id: str, part: str) -> str:
    return f"{part}_{run_id}"


def create_own(store: Store, run_id: str, part: str) -> None:
    """Create a part's own collection, if it needs more than its first write would give it."""
    name = own_name(run_id, part)
    if part in _COMPRESSED:
        create_collection(store, name, sharded=part == "results")
    if part == "frontier" and space.has_room(store):  # or else the run is held, and its first task asks again
        partial = [
            IndexModel(keys, partialFilterExpression={field: {"$exists": True}})
            for field, keys in _PARTIAL_INDEXES.items()
        ]
        store.db[name].create_indexes([IndexModel(_NEXT_ENTRIES), *partial])


def create_shared(store: Store) -> None:
    create_collection(store, SHARED)
    whole = [
        IndexModel([RUN, PART, KEY], name=BY_KEY, unique=True),
        IndexModel([RUN, PART, *_NEXT_ENTRIES], name=BY_STATE),  # gives any other part in the order of insertion
    ]
    partial = [
        IndexModel([RUN, PART, *keys], name=f"by_{field}", partialFilterExpression={field: {"$exists": True}})
        for field, keys in _PARTIAL_INDEXES.items()
    ]
    store.db[SHARED].create_indexes([*whole, *partial])
