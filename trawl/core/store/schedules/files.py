"""The files that scheduled jobs read. They are in GridFS, so that any machine can start the job."""

from collections.abc import Iterable
from pathlib import Path

from bson import ObjectId
from gridfs import GridFS, GridFSBucket

from trawl.core.store import space
from trawl.core.store.connections import Document, Store
from trawl.core.store.schedules import records

_BUCKET = "schedule_files"


def put(store: Store, schedule: str, path: Path) -> ObjectId:
    space.require(store, path.stat().st_size)
    with path.open("rb") as file:
        return GridFSBucket(store.db, _BUCKET).upload_from_stream(schedule, file)


def get(store: Store, file_id: ObjectId, path: Path) -> None:
    with path.open("wb") as file:
        GridFSBucket(store.db, _BUCKET).download_to_stream(file_id, file)


def drop_unused(store: Store, schedule: str, files: Iterable[Document]) -> None:
    """Delete those of `files` that the schedule no longer needs."""
    current = records.find(store, schedule)
    for file_id in {each["id"] for each in files} - {each["id"] for each in (current.files if current else ())}:
        GridFS(store.db, _BUCKET).delete(file_id)


def drop_all(store: Store, schedule: str) -> None:
    """Delete a schedule's files, with any that a killed `add` has left."""
    bucket = GridFS(store.db, _BUCKET)
    for each in list(bucket.find({"filename": schedule})):
        bucket.delete(each._id)
