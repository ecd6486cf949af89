"""Masked copies of a run, for the public app. A copy has an id of its own, and is deleted with its run."""

from collections.abc import Iterable
from datetime import timedelta

from trawl.core.store import derived, space
from trawl.core.store.connections import Document, Store, create_collection
from trawl.core.store.runs import Run

UNUSED = timedelta(minutes=30)  # after which no public app is showing a copy


def copy_id(run: Run, edition: str) -> str:
    """Its collections end with the run's id too."""
    return f"public-{edition}_{run.id}"


def is_copy(run: Run) -> bool:
    return run.id.startswith("public-")


def note_use(store: Store, run: Run, edition: str) -> bool:
    """Keep this copy, and drop those that nobody shows. Returns whether this one is whole."""
    copies = run.collection(store, "published")
    copies.update_one({"_id": edition}, {"$currentDate": {"used": True}}, upsert=True)
    for old in copies.distinct("_id", {"used": {"$lt": store.now() - UNUSED}}):
        copies.update_one({"_id": old}, {"$set": {"whole": False}})
        for name in store.db.list_collection_names(filter={"name": {"$regex": f"_{copy_id(run, old)}$"}}):
            store.db.drop_collection(name)
        copies.delete_one({"_id": old})
    return bool(copies.find_one({"_id": edition, "whole": True}))


def fill(store: Store, copy: Run, part: str, documents: Iterable[Document]) -> None:
    """Store one part of a copy. Safe to repeat."""
    create_collection(store, copy.collection_name(part))
    derived.save(space.Watched(store, copy.collection_name(part)), documents)


def mark_whole(store: Store, run: Run, edition: str) -> None:
    run.collection(store, "published").update_one({"_id": edition}, {"$set": {"whole": True}})
