"""The one way in which derived data is kept and swept: no collection is dropped while a command has a lease on it.

The collection `derived` has an entry for each. Its `_id` is a collection's name, or a pattern with `*` for several.
`users` counts its leases, and `until` is when they lapse, as those of a killed command do. The `keep` entries of a
`group` that were `made` last are kept although nobody uses them.
"""

import fnmatch
import os
import re
import time
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from functools import cache
from threading import Lock, Thread
from weakref import WeakSet

from pymongo.errors import DuplicateKeyError, PyMongoError

from trawl.core.errors import TrawlError
from trawl.core.store.connections import Document, Store

LEASE_SECONDS = 30
RENEW_EVERY = 5
A_DAY = 24 * 3600
_DROP_SECONDS = 0.1  # about what dropping an entry takes
_IDLE = {"$expr": {"$or": [{"$lte": ["$users", 0]}, {"$lt": ["$until", "$$NOW"]}]}}
_NEEDS_AN_ENTRY = re.compile(r"^(draft|slice|stretches)-|_public-").search
_NOT_DROPPING = {"dropping": None}
_HELD: "WeakSet[Lease]" = WeakSet()
_HELD_LOCK = Lock()


class Lease:
    """A command's hold on an entry. It is renewed until it is released, or until nothing refers to this object."""

    def __init__(self, store: Store, entry: Document) -> None:
        self._store, self.name = store, entry["_id"]
        self._entry = {"_id": self.name, "first_made": entry["first_made"], **_NOT_DROPPING}  # a name may be reused
        with _HELD_LOCK:
            _HELD.add(self)
            _start_renewing(os.getpid())

    def renew(self, seconds: int = 0) -> bool:
        """Make it last `seconds` more. False if it has lapsed and its collections have been dropped."""
        change = [{"$set": _lasting(seconds or LEASE_SECONDS)}]
        return self._store.unjournaled("derived").update_one(self._entry, change).matched_count == 1

    def confirm(self) -> None:
        """Raise TrawlError if its collections have been dropped."""
        if not self.renew():
            raise TrawlError("this command stood still for so long that its working data was cleared; run it again")

    def release(self) -> None:
        with _HELD_LOCK:
            _HELD.discard(self)
        self._store.db.derived.update_one(self._entry, {"$inc": {"users": -1}})

    def __enter__(self) -> None:
        pass

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """What was read in the block counts only if the lease has held."""
        if not error:
            self.confirm()
        with suppress(PyMongoError):  # then it lapses
            self.release()


def create(store: Store, name: str, group: str | None = None, keep: int = 0) -> Lease | None:
    """Make an entry, and take the first lease on it. None if the name has one already."""
    now = store.now()
    entry = {"_id": name, "group": group, "keep": keep, "made": now, "first_made": now, "users": 1}
    try:
        store.db.derived.insert_one(entry | {"until": now + timedelta(seconds=LEASE_SECONDS)})
    except DuplicateKeyError:
        return None
    return Lease(store, entry)


def join(store: Store, matching: Document, *, as_newest: bool = False) -> Lease | None:
    """Take a further lease on an entry. None if it is gone, or is being dropped."""
    change = {"users": {"$add": ["$users", 1]}, **_lasting(LEASE_SECONDS)} | ({"made": "$$NOW"} if as_newest else {})
    entry = store.unjournaled("derived").find_one_and_update(matching | _NOT_DROPPING, [{"$set": change}])
    return Lease(store, entry) if entry else None


def hold(store: Store, name: str, group: str, keep: int) -> Lease:
    """Take a lease on an entry, which is made if need be. It becomes the newest of its group."""
    while not (lease := join(store, {"_id": name}, as_newest=True) or create(store, name, group, keep)):
        drop_if_idle(store, name)  # it is being dropped, perhaps by a command that was killed
        time.sleep(_DROP_SECONDS)
    return lease


def newest_first(store: Store, matching: Document) -> list[Document]:
    return list(store.db.derived.find(matching).sort("made", -1))


def drop_if_idle(store: Store, name: str) -> None:
    """Drop an entry's collections, unless it has a lease.

    The entry goes last, so that nobody takes its name meanwhile, and a sweep completes an interrupted drop.
    """
    claim = {"dropping": True, "keep": 0, "users": 1, **_lasting(LEASE_SECONDS)}
    if store.db.derived.find_one_and_update({"_id": name, **_IDLE}, [{"$set": claim}]):
        for each in fnmatch.filter(store.db.list_collection_names(), name):
            store.db.drop_collection(each)
        store.db.derived.delete_one({"_id": name})


def sweep(store: Store) -> None:
    """Drop the drafts of killed commands, and what has been superseded and is no longer in use."""
    names = set(store.db.list_collection_names())
    entries = newest_first(store, {})
    newer: Counter[str] = Counter()
    for entry in entries:
        exists = entry["_id"] in names or ("*" in entry["_id"] and fnmatch.filter(names, entry["_id"]))
        if exists and newer[entry["group"]] < entry["keep"]:
            newer[entry["group"]] += 1
        else:
            drop_if_idle(store, entry["_id"])
    for name in filter(_NEEDS_AN_ENTRY, names):
        if not any(fnmatch.fnmatchcase(name, entry["_id"]) for entry in entries):
            store.db.drop_collection(name)  # written by a command whose lease had lapsed


def _lasting(seconds: int) -> Document:
    return {"until": {"$max": ["$until", {"$add": ["$$NOW", seconds * 1000]}]}}


@cache
def _start_renewing(_process: int) -> None:
    """Start the thread that renews leases: once in each process, since a thread does not outlive a fork."""
    Thread(target=_renew_for_ever, name="derived leases", daemon=True).start()


def _renew_for_ever() -> None:
    while True:
        time.sleep(RENEW_EVERY)
        _renew_all()


def _renew_all() -> None:
    with _HELD_LOCK:
        held = list(_HELD)
    for lease in held:
        with suppress(PyMongoError):  # its user meets the same error
            lease.renew()
