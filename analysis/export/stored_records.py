"""The records of a job that exports its results as they are stored."""

import base64
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from trawl.analysis.slices import in_order, keys_of
from trawl.core.records import filled
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run

_INTERNAL = {"_id": False, "round": False}
_TYPES = {"string": str, "binData": str, "int": int, "long": int, "double": float, "bool": bool, "date": datetime}


def fields(store: Store, run: Run) -> Document:
    """Every field that any result has. One that holds several types, lists or objects is JSON."""
    rows = run.collection(store).aggregate(
        [
            *([{"$match": {"_id": {"$in": list(keys)}}}] if (keys := keys_of(run)) is not None else []),
            {"$project": _INTERNAL},
            {"$project": {"field": {"$objectToArray": "$$ROOT"}}},
            {"$unwind": {"path": "$field", "includeArrayIndex": "place"}},
            {"$group": {"_id": "$field.k", "types": {"$addToSet": {"$type": "$field.v"}}, "place": {"$max": "$place"}}},
            {"$sort": {"place": 1, "_id": 1}},
        ]
    )
    found = {row["_id"]: {_TYPES.get(name, object) for name in row["types"] if name != "null"} for row in rows}
    return {
        name: float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else object
        for name, kinds in found.items()
    }


def records(store: Store, run: Run, record_type: type | None) -> Iterator[Document]:
    for result in in_order(store, run, _INTERNAL):
        yield _portable(filled(record_type, result) if record_type else result)


def _portable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _portable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_portable(each) for each in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if value is None or isinstance(value, str | int | float | datetime) else str(value)
