"""Collections that are derived from a run's results. Each can be dropped at any time, and is then made again."""

import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from pymongo import WriteConcern
from pymongo.collection import Collection
from pymongo.errors import PyMongoError

from core.chunks import chunked
from core.store import status
from core.store.connections import Document, Store, create_collection, insert_new
from core.store.runs import Run

ABANDONED = 24 * 3600  # seconds, after which a draft belongs to no living command
BATCH = 2000

Build = Callable[[Collection[Document]], Document]  # fills an empty collection, and returns the facts about the whole


class Edition(dict[str, Any]):
    """One making of a part: the facts about the whole, and the collection that holds the rest."""

    def __init__(self, facts: Document, collection: Collection[Document]) -> None:
        super().__init__(facts)
        self.collection = collection


def stamp(store: Store, run: Run, rules: str) -> Document:
    """What changes when a run's results do, or the `rules` by which something is derived from them."""
    return {
        "rules": rules,
        "revision": run.revision,
        "finished_at": run.finished_at,
        "stored": run.collection(store).estimated_document_count(),
        "done": status.of_run(store, run).done,  # moves when a result is replaced, too
    }


def facts(store: Store, run: Run, part: str) -> Edition | None:
    """What `replace` last returned for this part."""
    about = run.collection(store, part).find_one({"_id": "about"})
    return Edition(about, run.collection(store, part)) if about else None


def replace(store: Store, run: Run, part: str, build: Build) -> Edition:
    """Build a part in a draft that then takes its place, so that nobody reads half of one."""
    draft = run.collection(store, new_draft(store, run))
    try:
        create_collection(store, draft.name)
        about = {"_id": "about", "part": "about", **build(draft.with_options(write_concern=WriteConcern(w=1)))}
        draft.insert_one(about)
        draft.rename(run.collection_name(part), dropTarget=True)
    finally:
        with suppress(PyMongoError):
            draft.drop()
    return Edition(about, run.collection(store, part))


def new_draft(store: Store, run: Run) -> str:
    """A name for a part that is being made. It also drops the run's drafts that were abandoned."""
    for name in store.db.list_collection_names(filter={"name": {"$regex": rf"^draft-\d+-.+_{run.id}$"}}):
        if int(name.split("-")[1]) < time.time() - ABANDONED:
            store.db.drop_collection(name)
    return f"draft-{time.time():.0f}-{secrets.token_hex(4)}"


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
