"""Stops work before MongoDB's disk is full, because MongoDB does not survive that."""

import shutil

from core.settings import Settings
from core.store.connections import Store

RESERVE = 200 * 2**20  # two of MongoDB's journal files


def free_bytes(store: Store) -> int | None:
    """On the database's disk, wherever that is."""
    # dbStats visits every collection. Trawl's own server may be asked about a database that has next to none.
    stats = (store.db if store.settings.external_mongo else store.db.client.admin).command("dbStats")
    shards = stats.get("raw", {}).values() or [stats]
    return min((int(s["fsTotalSize"] - s["fsUsedSize"]) for s in shards if s.get("fsTotalSize")), default=None)


def of_home(settings: Settings) -> str | None:
    """For when Trawl's own MongoDB cannot be asked."""
    if shutil.disk_usage(settings.home).free < RESERVE:
        return f"the disk of {settings.home} is full (under {RESERVE >> 20} MB free); work goes on once there is room"
    return None


def check(store: Store) -> None:
    """Put the fleet on hold, or let it go on."""
    free = free_bytes(store)
    if free is not None and free < RESERVE:
        reason = f"the database's disk is full (under {RESERVE >> 20} MB free), so work waits until there is room"
        if hold(store) is None:
            store.db.meta.update_one({"_id": "hold"}, {"$set": {"reason": reason}}, upsert=True)
    elif hold(store):
        store.db.meta.delete_one({"_id": "hold"})


def hold(store: Store) -> str | None:
    """Why no work may start, if that is so."""
    document = store.db.meta.find_one({"_id": "hold"})
    return document["reason"] if document else None
