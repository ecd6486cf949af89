"""The database's format: its version, its migrations, and the shared collections."""

from collections.abc import Callable
from contextlib import suppress

from pymongo import IndexModel
from pymongo.errors import DuplicateKeyError, OperationFailure

from core.errors import TrawlError
from core.store.connections import Document, Store, is_outage

FORMAT = 2
# MIGRATIONS[n] turns format n into n + 1. Each must be safe to repeat, and to run twice at once.
MIGRATIONS: dict[int, Callable[[Store], None]] = {
    1: lambda store: _create(store),  # adds the opt-outs and `feed_urls`, which an older Trawl would ignore
}
_ZSTD = {"wiredTiger": {"configString": "block_compressor=zstd"}}
_NAMESPACE_EXISTS = 48


def prepare(store: Store) -> None:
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
        MIGRATIONS[version](store)
        store.db.meta.update_one({"_id": "format"}, {"$max": {"version": version + 1}})


def create_collection(store: Store, name: str, *, sharded: bool = False) -> None:
    """Create a compressed collection if it is missing. Behind mongos, `sharded` spreads it by `_id`."""
    attempts: list[Document] = [{"storageEngine": _ZSTD}, {}]  # a hosted MongoDB may keep that choice to itself
    for options in attempts:
        try:
            store.db.create_collection(name, check_exists=False, **options)
            break
        except OperationFailure as error:
            if error.code == _NAMESPACE_EXISTS:
                break
            if not options or is_outage(error):
                raise
    if sharded and store.db.client.is_mongos:
        try:
            store.db.client.admin.command("shardCollection", f"{store.db.name}.{name}", key={"_id": "hashed"})
        except OperationFailure as error:
            if error.code != 13:  # a user who may not shard still gets a working collection
                raise


def _create(store: Store) -> None:
    for name in ("runs", "batches", "inputs", "history", "deleted", "optouts"):
        create_collection(store, name)
    store.db.runs.create_index("name", unique=True)
    store.db.batches.create_index([("run", 1), ("state", 1), ("suspect", 1), ("order", 1)])
    store.db.batches.create_index([("run", 1), ("open", 1)])
    store.db.batches.create_index([("run", 1), ("started", 1)])
    store.db.batches.create_index([("state", 1), ("queue", 1)])
    store.db.batches.create_index("letter", sparse=True)
    store.db.inputs.create_index([("run", 1), ("first", 1)])
    store.db.deleted.create_index("at", expireAfterSeconds=7 * 24 * 3600)
    _create_feeds(store)


def _create_feeds(store: Store) -> None:
    for name in ("feeds", "posts", "feed_jobs", "job_urls", "feed_urls"):
        create_collection(store, name)
    shown = {"shown": True}
    store.db.feeds.create_index("address", unique=True)
    store.db.posts.create_indexes(
        [
            IndexModel("keys", unique=True),
            IndexModel("id", sparse=True),
            IndexModel([("feed", 1), ("marks", 1)]),
            IndexModel([("feed", 1), ("pubdate", 1), ("_id", 1)], partialFilterExpression=shown),
            IndexModel([("pubdate", 1), ("_id", 1)], partialFilterExpression=shown),
        ]
    )
    store.db.feed_jobs.create_indexes([IndexModel("state"), IndexModel("feed")])
    store.db.feed_urls.create_index([("feed", 1), ("number", 1)])
    store.db.job_urls.create_indexes([IndexModel([("job", 1), ("state", 1)]), IndexModel("id")])
