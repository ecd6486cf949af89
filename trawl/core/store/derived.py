"""Collections that are derived from a run's results. Each can be dropped at any time, and is then made again.

An edition of a part never changes, and stays while a command uses it. So no command takes data from under another.
"""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pymongo import WriteConcern
from pymongo.collection import Collection
from pymongo.errors import PyMongoError

from trawl.core.chunks import chunked
from trawl.core.store import counts, derived_leases, space, status
from trawl.core.store.connections import Document, Store, create_collection, insert_new
from trawl.core.store.derived_leases import Lease
from trawl.core.store.runs import Run

BATCH = 2000

Build = Callable[[Collection[Document]], Document]  # fills an empty collection, and returns the facts about the whole


class Edition(dict[str, Any]):
    """One making of a part: the facts about the whole. Its collection stays for as long as this object does."""

    def __init__(self, store: Store, facts: Document, lease: Lease) -> None:
        super().__init__(facts)
        self._store, self._lease = store, lease

    @property
    def collection(self) -> Collection[Document]:
        self._lease.confirm()
        return self._store.db[self._lease.name]


def stamp(store: Store, run: Run, rules: str) -> Document:
    """What changes when a run's results do, or the `rules` by which something is derived from them."""
    return {
        "rules": rules,
        "revision": run.revision,
        "finished_at": run.finished_at,
        "stored": counts.of_results(store, run),
        "done": status.of_run(store, run).done,  # moves when a result is replaced, too
    }


def find(store: Store, run: Run, part: str, is_fresh: Callable[[Document], bool]) -> Edition | None:
    """The newest edition of a part whose facts are fresh."""
    for entry in derived_leases.newest_first(store, {"group": run.collection_name(part)}):
        facts = store.db[entry["_id"]].find_one({"_id": "about"})
        same_entry = {key: entry[key] for key in ("_id", "first_made")}
        if facts and is_fresh(facts) and (lease := derived_leases.join(store, same_entry)):
            return Edition(store, facts, lease)
    return None


def make(store: Store, run: Run, part: str, build: Build) -> Edition:
    """Build an edition in a draft, so that nobody reads half of one. It gets the part's own name, if that is free."""
    own_name = run.collection_name(part)
    with drafting(store, run) as (prefix, drafted):
        draft = run.collection(store, prefix + part)
        create_collection(store, draft.name)
        facts = {"_id": "about", "part": "about", **build(space.Watched(store, draft.name, WriteConcern(w=1)))}
        draft.insert_one(facts)
        drafted.confirm()
        for earlier in derived_leases.newest_first(store, {"group": own_name}):
            derived_leases.drop_if_idle(store, earlier["_id"])
        name = own_name
        while not (lease := derived_leases.create(store, name, own_name, keep=1)):
            name = run.collection_name(f"{part}-{secrets.token_hex(4)}")
        draft.rename(name, dropTarget=True)
    return Edition(store, facts, lease)


@contextmanager
def drafting(store: Store, run: Run, *, keep: bool = False) -> Iterator[tuple[str, Lease]]:
    """A prefix for parts that are dropped when the block ends; with `keep`, a day later."""
    sweep(store)  # a retry worker does too, but none may be running
    space.require(store)
    prefix = f"draft-{time.time():.0f}-{secrets.token_hex(4)}-"
    lease = derived_leases.create(store, run.collection_name(f"{prefix}*"))
    assert lease  # its name is new
    try:
        yield prefix, lease
    finally:
        with suppress(PyMongoError):  # then a sweep drops it
            if keep:
                lease.renew(derived_leases.A_DAY)
            else:
                lease.release()
                derived_leases.drop_if_idle(store, lease.name)


def sweep(store: Store) -> None:
    """Clear away all derived data that nobody needs."""
    derived_leases.sweep(store)
    counts.forget_dropped(store)


def secret_key(store: Store) -> bytes:
    """A random key that lasts as long as the database, and that nothing shows."""
    if not (found := store.db.meta.find_one({"_id": "key"})):
        insert_new(store.db.meta, [{"_id": "key", "key": secrets.token_bytes(16)}])
    return bytes((found or store.db.meta.find_one({"_id": "key"}) or {})["key"])


def save(draft: Collection[Document], rows: Iterable[Document]) -> None:
    for batch in chunked(rows, BATCH):
        insert_new(draft, batch)


def index(collection: Collection[Document], *fields: str | tuple[str, int]) -> None:
    """Have MongoDB index these fields, unless it does already."""
    collection.create_index(list(fields))
