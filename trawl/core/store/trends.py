"""The points of a series' trend: one for each run. A point outlives a run that `--keep` removes.

A point is a file in GridFS, which says which sites have each label. Its metadata has their counts.
"""

from bson import ObjectId
from gridfs import GridFS
from pymongo.collection import Collection

from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run

_BUCKET = "trends"


def collection(store: Store) -> Collection[Document]:
    return store.db[f"{_BUCKET}.files"]


def save(store: Store, run: Run, facts: Document, sites: bytes) -> None:
    about = {"run": run.id, "name": run.name, "kind": run.kind, "at": run.created_at, "kept": False}
    saved = GridFS(store.db, _BUCKET).put(sites, filename=run.series, metadata=about | facts)
    _delete(store, {"metadata.run": run.id, "_id": {"$lt": saved}})


def points(store: Store, series: str, kind: str) -> dict[str, Document]:
    """By the id of their run. `file` is for `sites`."""
    found = collection(store).find({"filename": series, "metadata.kind": kind}).sort("_id")
    return {each["metadata"]["run"]: each["metadata"] | {"file": each["_id"]} for each in found}


def sites(store: Store, file: ObjectId) -> bytes:
    return GridFS(store.db, _BUCKET).get(file).read()


def keep(store: Store, run: Run) -> None:
    """Have a run's point stay when the run is deleted."""
    collection(store).update_many({"metadata.run": run.id}, {"$set": {"metadata.kept": True}})


def forget(store: Store, run: Run) -> None:
    """After a run has been deleted: drop its point unless that is kept, and all points if it was the series' last."""
    if run.series:
        is_last = not store.db.runs.find_one({"series": run.series}, ["_id"])
        _delete(store, {"filename": run.series} if is_last else {"metadata.run": run.id, "metadata.kept": False})


def _delete(store: Store, matching: Document) -> None:
    for file in collection(store).distinct("_id", matching):
        GridFS(store.db, _BUCKET).delete(file)
