"""The database's format: its version, its migrations, and the shared collections."""

from collections.abc import Callable
from contextlib import suppress

from pymongo import IndexModel
from pymongo.errors import DuplicateKeyError

from core.errors import TrawlError
from core.store.connections import Store
from core.store.connections import create_collection as create_collection
from core.store.parts import layout, moving
from core.store.posts import search_index
from core.store.runs import ENDED

FORMAT = 2
# MIGRATIONS[n] turns format n into n + 1. Each must be safe to repeat, and to run twice at once.
MIGRATIONS: dict[int, Callable[[Store], None]] = {
    1: lambda store: _to_format_2(store),
}


def prepare(store: Store, say: Callable[[str], None] = lambda _: None) -> None:
    """Create an empty database, migrate an older one, and refuse a newer one."""
    marker = store.db.meta.find_one({"_id": "format"})
    if marker is None:
        _create(store)
        with suppress(DuplicateKeyError):
            store.db.meta.insert_one({"_id": "format", "version": FORMAT})
        return
    if marker["version"] > FORMAT:
        raise TrawlError(
            f"this database has format {marker['version']}, and this Trawl reads up to format {FORMAT}. "
            "Upgrade Trawl on this machine; the data has not been touched."
        )
    for version in range(marker["version"], FORMAT):
        if count := store.db.posts.estimated_document_count() // 1000:
            say(f"Upgrading the database, once. Its {count:,},000 posts are indexed, which takes a while.")
        MIGRATIONS[version](store)
        store.db.meta.update_one({"_id": "format"}, {"$max": {"version": version + 1}})


def _to_format_2(store: Store) -> None:
    _create(store)
    moving.move_in(store, {"state": {"$in": ENDED}})  # a worker of the old release may still be on the others


def _create(store: Store) -> None:
    for name in ("runs", "batches", "inputs", "history", "deleted", "optouts", "series", "schedules"):
        create_collection(store, name)
    layout.create_shared(store)
    store.db.runs.create_indexes(
        [IndexModel("name", unique=True), IndexModel(["state", "finished_at"]), IndexModel("moved_at", sparse=True)]
    )
    store.db.runs.create_index([("state", 1), ("total", -1), ("created_at", 1), ("kind", 1)])  # for the overview
    store.db.runs.create_index(["series", "created_at", "name"])
    store.db.batches.create_index([("run", 1), ("state", 1), ("suspect", 1), ("order", 1)])
    store.db.batches.create_index([("run", 1), ("open", 1)])
    store.db.batches.create_index([("run", 1), ("started", 1)])
    store.db.batches.create_index([("state", 1), ("run", 1)])
    store.db.batches.create_index([("state", 1), ("queue", 1), ("starving", -1), ("queued_at", 1), ("order", 1)])
    store.db.batches.create_index("letter", sparse=True)
    store.db.inputs.create_index([("run", 1), ("first", 1)])
    store.db.deleted.create_index("at", expireAfterSeconds=7 * 24 * 3600)
    _create_feeds(store)


def _create_feeds(store: Store) -> None:
    for name in ("feeds", "posts", "post_history", "feed_jobs", "job_urls", "feed_urls"):
        create_collection(store, name)
    shown = {"shown": True}
    store.db.feeds.create_indexes([IndexModel("address", unique=True), IndexModel("sources"), IndexModel("home")])
    store.db.posts.create_indexes(
        [
            IndexModel("keys", unique=True),
            IndexModel("id", sparse=True),
            IndexModel([("feed", 1), ("marks", 1)]),
            IndexModel([("feed", 1), ("pubdate", 1), ("_id", 1)], partialFilterExpression=shown),
            IndexModel([("pubdate", 1), ("_id", 1)], partialFilterExpression=shown),
        ]
    )
    search_index.create(store)
    store.db.feed_jobs.create_indexes([IndexModel("state"), IndexModel(["feed", "state", "at"])])
    store.db.post_history.create_index([("feed", 1), ("post", 1)])
    store.db.feed_urls.create_index([("feed", 1), ("number", 1)])
    store.db.job_urls.create_indexes([IndexModel([("job", 1), ("state", 1)]), IndexModel("id")])
