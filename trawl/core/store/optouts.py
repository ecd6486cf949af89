"""The one list of names and networks that every job and run leaves alone."""

import secrets
from collections.abc import Iterator, Sequence

from trawl.core.store.connections import Document, Store, insert_new

_EDITION = {"_id": "optouts"}


def add(store: Store, entries: Sequence[str], note: str | None) -> None:
    now = store.now()
    insert_new(store.db.optouts, [{"_id": entry, "added_at": now, "note": note} for entry in entries])
    _announce(store)


def remove(store: Store, entries: Sequence[str]) -> None:
    store.db.optouts.delete_many({"_id": {"$in": list(entries)}})
    _announce(store)


def rows(store: Store) -> Iterator[Document]:
    """Each entry with its date and note, oldest first."""
    found = store.db.optouts.find().sort([("added_at", 1), ("_id", 1)])
    return ({"entry": row.pop("_id"), **row} for row in found)


def entries(store: Store) -> list[str]:
    return [row["_id"] for row in store.db.optouts.find({}, ["_id"])]


def _announce(store: Store) -> None:
    store.db.meta.update_one(_EDITION, {"$set": {"edition": secrets.token_hex(6)}}, upsert=True)


class Subscription:
    """A worker's copy of the list, which costs one small read to keep current."""

    def __init__(self) -> None:
        self.entries: list[str] = []
        self._edition: Document | None = None

    def refresh(self, store: Store) -> bool:
        """Bring the copy up to date. Returns whether the list has changed."""
        edition = store.db.meta.find_one(_EDITION)
        if edition == self._edition:
            return False
        self.entries, self._edition = entries(store), edition
        return True
