"""A part of a small run, which behaves as the collection that it would have to itself."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from bson import ObjectId
from pymongo import ReplaceOne, UpdateOne
from pymongo.collection import Collection
from pymongo.cursor import Cursor
from pymongo.errors import BulkWriteError, DuplicateKeyError

from trawl.core.store.connections import Document, Store
from trawl.core.store.parts import layout
from trawl.core.store.parts.layout import KEY, PART, RUN
from trawl.core.store.parts.moving import READS_TRUST, Placement

Opener = Callable[[str], Collection[Document]]
Projection = Mapping[str, Any] | Iterable[str] | None
Order = list[tuple[str, int]]


class SharedPart:
    """Has the methods of a Collection. Asking for one that is not written out here makes the run move out."""

    def __init__(self, store: Store, placement: Placement, part: str, opener: Opener) -> None:
        self._store, self._placement, self._part = store, placement, part
        self._rows, self._own = opener(layout.SHARED), opener(layout.own_name(placement.run_id, part))
        self._scope = {RUN: placement.run_id, PART: part}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._placement.move_out(self._store)
        return getattr(self._own, name)

    def find(self, matching: Document | None = None, projection: Projection = None, **options: Any) -> Any:
        if self._has_moved():
            return self._own.find(matching, projection, **options)
        sort, matching = options.pop("sort", None), matching or {}
        rows = self._rows.find(self._filter(matching), _projection(projection), **options | _hint(matching))
        return _Rows(rows).sort(sort) if sort else _Rows(rows)

    def find_one(self, matching: Document | None = None, projection: Projection = None, **options: Any) -> Any:
        return next(self.find(matching, projection, **options).limit(-1), None)

    def count_documents(self, matching: Document, **options: Any) -> int:
        if self._has_moved():
            return self._own.count_documents(matching, **options)
        return self._rows.count_documents(self._filter(matching), **options | _hint(matching))

    def estimated_document_count(self) -> int:
        return self._own.estimated_document_count() if self._has_moved() else self.count_documents({})

    def distinct(self, field: str, matching: Document | None = None) -> list[Any]:
        if self._has_moved():
            return self._own.distinct(field, matching)
        return self._rows.distinct(_field(field), self._filter(matching or {}))

    def aggregate(self, pipeline: list[Document], **options: Any) -> Any:
        if self._has_moved():
            return self._own.aggregate(pipeline, **options)
        stages = [*layout.as_own(self._placement.run_id, self._part), *pipeline]
        return self._rows.aggregate(stages, **options | _hint(pipeline[0].get("$match", {}) if pipeline else {}))

    def insert_one(self, document: Document) -> Any:
        return self._write(
            lambda: self._rows.insert_one(self._row(document)), lambda: self._own.insert_one(document), new=1
        )

    def insert_many(self, documents: list[Document], **options: Any) -> Any:
        return self._write(
            lambda: self._rows.insert_many(map(self._row, documents), **options),
            lambda: self._own.insert_many(documents, **options),
            new=len(documents),
        )

    def replace_one(self, matching: Document, document: Document, upsert: bool = False) -> Any:
        return self.bulk_write([ReplaceOne(matching, document, upsert)])

    def update_one(self, matching: Document, change: Any, **options: Any) -> Any:
        return self._change("update_one", matching, change, **options)

    def update_many(self, matching: Document, change: Any, **options: Any) -> Any:
        return self._change("update_many", matching, change, **options)

    def delete_one(self, matching: Document) -> Any:
        return self._change("delete_one", matching)

    def delete_many(self, matching: Document) -> Any:
        return self._change("delete_many", matching)

    def find_one_and_update(self, matching: Document, change: Any, *, upsert: bool = False) -> Any:
        found = self._change("find_one_and_update", matching, change, upsert=upsert)
        return _document(found) if found and KEY in found else found

    def bulk_write(self, writes: list[UpdateOne | ReplaceOne[Document]], **options: Any) -> Any:
        return self._write(
            lambda: self._rows.bulk_write(list(map(self._scoped, writes)), **options),
            lambda: self._own.bulk_write(writes, **options),
            new=sum(bool(write._upsert) for write in writes),
        )

    def _has_moved(self) -> bool:
        return self._placement.has_moved(self._store, within=READS_TRUST)

    def _change(self, method: str, matching: Document, *arguments: Any, **options: Any) -> Any:
        return self._write(
            lambda: getattr(self._rows, method)(self._filter(matching), *arguments, **options | _hint(matching)),
            lambda: getattr(self._own, method)(matching, *arguments, **options),
        )

    def _write(self, to_shared: Callable[[], Any], to_own: Callable[[], Any], new: int = 0) -> Any:
        if new:
            self._placement.make_room(self._store, new)
        if not self._placement.moved:
            try:
                result = to_shared()
            except (BulkWriteError, DuplicateKeyError):  # some of it may have been written
                if not self._placement.has_moved(self._store):
                    raise
            if not self._placement.has_moved(self._store):
                return result
        return to_own()

    def _filter(self, matching: Mapping[str, Any]) -> Document:
        return self._scope | _rekeyed(matching)

    def _row(self, document: Mapping[str, Any]) -> Document:
        row = self._scope | dict(document)
        row[KEY] = row.pop("_id") if "_id" in row else ObjectId()
        return row

    def _scoped(self, write: Any) -> UpdateOne | ReplaceOne[Document]:
        matching, hint = self._filter(write._filter), _hint(write._filter)["hint"]
        if isinstance(write, ReplaceOne):
            row = self._row({"_id": write._filter["_id"], **write._doc})
            return ReplaceOne(matching, row, bool(write._upsert), hint=hint)
        return type(write)(matching, write._doc, write._upsert, hint=hint)  # type: ignore[no-any-return]


class _Rows(Iterator[Document]):
    """A cursor over shared rows, which gives them as documents of their part."""

    def __init__(self, cursor: Cursor[Document]) -> None:
        self._cursor = cursor

    def __next__(self) -> Document:
        return _document(self._cursor.next())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cursor.close()

    def sort(self, order: str | Order, direction: int = 1) -> Self:
        pairs = [(order, direction)] if isinstance(order, str) else order
        self._cursor.sort([(_field(name), way) for name, way in pairs])
        return self

    def limit(self, most: int) -> Self:
        self._cursor.limit(most)
        return self


def _field(name: str) -> str:
    return KEY if name == "_id" else name


def _rekeyed(matching: Mapping[str, Any]) -> Document:
    return {
        _field(name): list(map(_rekeyed, value)) if name in ("$and", "$or", "$nor") else value
        for name, value in matching.items()
    }


def _hint(matching: Mapping[str, Any]) -> Document:
    """MongoDB would otherwise try both indexes on each new shape of query, and keep a choice made on another run."""
    return {"hint": layout.BY_KEY if "_id" in matching else layout.BY_STATE}


def _projection(projection: Projection) -> Document | None:
    if projection is None:
        return None
    fields = _rekeyed(projection if isinstance(projection, Mapping) else dict.fromkeys(projection, True))
    if any(fields.values()) and fields.setdefault(KEY, True) in (False, 0):
        del fields[KEY]  # only `_id` may be left out of a list of what to keep
    return fields


def _document(row: Document) -> Document:
    for name in ("_id", RUN, PART):
        row.pop(name, None)
    return {"_id": row.pop(KEY), **row} if KEY in row else row
