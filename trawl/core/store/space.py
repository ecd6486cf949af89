"""Stops work before MongoDB's disk is full, because MongoDB does not survive that."""

import shutil
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any, TypeVar

from pymongo import WriteConcern
from pymongo.collection import Collection
from pymongo.errors import OperationFailure

from trawl.core.settings import Settings
from trawl.core.store.connections import Document, Store
from trawl.core.store.explaining import OUT_OF_DISK_SPACE

T = TypeVar("T")

RESERVE = 600 * 2**20  # MongoDB builds no index with under 500 MB, and a journal file takes 100
_TO_START = 200 * 2**20  # two journal files
_LOOK_EVERY = 0.25  # seconds, during a long write


class Watched(Collection[Document]):
    """A collection for a command to fill, which stops taking documents when the disk is nearly full."""

    def __init__(self, store: Store, name: str, write_concern: WriteConcern | None = None) -> None:
        super().__init__(store.db, name, write_concern=write_concern)
        self._store, self._look_at = store, 0.0

    def insert_many(self, *arguments: Any, **options: Any) -> Any:
        if (began := monotonic()) >= self._look_at:
            require(self._store)
            self._look_at = monotonic() + max(_LOOK_EVERY, 5 * (monotonic() - began))
        return super().insert_many(*arguments, **options)


def free_bytes(store: Store) -> int | None:
    """The free space on the database's disk, wherever that is."""
    # dbStats visits every collection. Trawl's own server may be asked about a database that has next to none.
    stats = (store.db if store.settings.external_mongo else store.db.client.admin).command("dbStats")
    shards = stats.get("raw", {}).values() or [stats]
    return min((int(s["fsTotalSize"] - s["fsUsedSize"]) for s in shards if s.get("fsTotalSize")), default=None)


def has_room(store: Store) -> bool:
    free = free_bytes(store)
    return free is None or free >= RESERVE


def require(store: Store, size: int = 0) -> None:
    """Raise MongoDB's own error for a full disk, unless `size` more bytes leave the reserve free."""
    free = free_bytes(store)
    if free is not None and free - size < RESERVE:
        raise OperationFailure(
            f"{free >> 20:,} MB are free, and Trawl needs {RESERVE + size >> 20:,}", OUT_OF_DISK_SPACE
        )


def as_room_allows(store: Store, work: Iterable[T], every: int) -> Iterator[T]:
    """Yield a planner's work, and after `every` items wait for room. So a small run is stored whole, and then held."""
    for count, item in enumerate(work, 1):
        if count % every == 0:
            store.retry(lambda: require(store))
        yield item


def of_home(settings: Settings) -> str | None:
    """Say so if the disk of TRAWL_HOME is full. For when Trawl's own MongoDB cannot be asked."""
    if (free := shutil.disk_usage(settings.home).free) < _TO_START:
        return f"the disk of {settings.home} is full ({free >> 20} MB free); work goes on once there is room"
    return None


def check(store: Store) -> None:
    """Put the fleet on hold, or let it go on."""
    free = free_bytes(store)
    if free is not None and free < RESERVE:
        reason = f"the database's disk is full (under {RESERVE >> 20} MB free), so work waits until there is room"
        if hold(store) != reason:
            put_on_hold(store, reason)
    elif hold(store):
        lift_hold(store)


def put_on_hold(store: Store, reason: str) -> None:
    store.db.meta.update_one({"_id": "hold"}, {"$set": {"reason": reason}}, upsert=True)


def lift_hold(store: Store) -> None:
    store.db.meta.delete_one({"_id": "hold"})


def hold(store: Store) -> str | None:
    """Why no work may start, if that is so."""
    document = store.db.meta.find_one({"_id": "hold"})
    return document["reason"] if document else None
