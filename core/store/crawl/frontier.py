"""A site crawl's part of the ledger: every URL that it knows of, and who answers for it.

    todo -> claimed -> done
      +---> skipped            by --max, robots.txt or the job; a changed command may undo that

A claimed entry belongs to a batch, and so shares that batch's lease, retries and splits.
"""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from enum import StrEnum

from pymongo import IndexModel, ReplaceOne, UpdateOne

from core.entries import ROBOTS, Entry, key_of, robots_entry, site_of
from core.outcomes import merit
from core.pieces import in_pieces
from core.store.connections import Document, Store, insert_new
from core.store.queue.ledger import Batch, Key
from core.store.runs import Run
from core.store.schema import create_collection

ROBOTS_LIFE = timedelta(hours=24)  # by RFC 9309
_AT_ONCE = 5000
_HAS_BATCH = {"batch": {"$exists": True}}


class EntryState(StrEnum):
    TODO = "todo"
    CLAIMED = "claimed"
    DONE = "done"
    SKIPPED = "skipped"


UNFINISHED = {"state": {"$in": [EntryState.TODO, EntryState.CLAIMED]}}
IN_ORDER = [("priority", 1), ("added", 1)]


def to_entry(document: Document) -> Entry:
    return Entry(
        document["url"],
        document["role"],
        document.get("variant", ""),
        document["priority"],
        document["counted"],
        document.get("linked", False),
        document.get("data", {}),
        document.get("attempts", 0),
        document.get("again", False),
    )


def _to_document(key: int, entry: Entry, added: int) -> Document:
    document = {"_id": key, "url": entry.url, "role": entry.role, "site": entry.site, "state": EntryState.TODO.value}
    document |= {"priority": entry.priority, "added": added, "counted": entry.counted}
    optional = {"variant": entry.variant, "data": entry.data, "linked": entry.linked, "unplaced": entry.counted}
    if entry.counted and entry.linked and "?" in entry.url:
        optional["path"] = key_of(entry.url.partition("?")[0], entry.role, entry.variant)
    return document | {name: value for name, value in optional.items() if value}


class Frontier:
    """Every method is safe to repeat."""

    def __init__(self, store: Store, run: Run) -> None:
        self.store = store
        self.run = run
        self.entries = run.collection(store, "frontier")
        self.results = run.collection(store)
        self.sites = run.collection(store, "sites")
        self.bodies = run.collection(store, "bodies")
        self.robots = run.collection(store, "robots")
        self.hasty_entries, self.hasty_sites = (
            store.journaled_later(self.entries.name),
            store.journaled_later(self.sites.name),
        )
        self._hasty_results, self._hasty_bodies = (
            store.journaled_later(self.results.name),
            store.journaled_later(self.bodies.name),
        )

    def prepare(self) -> None:
        create_collection(self.store, self.entries.name)
        self.entries.create_indexes(
            [
                IndexModel([("state", 1), ("site", 1), *IN_ORDER]),
                IndexModel([("batch", 1), ("state", 1), ("outcome", 1)], partialFilterExpression=_HAS_BATCH),
                IndexModel([("path", 1), ("unplaced", 1)], partialFilterExpression={"path": {"$exists": True}}),
            ]
        )

    def add(self, entries: Iterable[Entry], *, journaled: bool = True) -> int:
        """Any number, a few thousand in memory at a time. Returns how many were new or moved up."""
        collection = self.entries if journaled else self.hasty_entries
        changed = 0
        for piece in in_pieces(entries, _AT_ONCE):
            fresh: dict[int, Entry] = {}
            for entry in piece:
                if fresh.setdefault(key := entry.key, entry).priority > entry.priority:
                    fresh[key] = entry
            sooner = []
            for known in collection.find({"_id": {"$in": list(fresh)}}, ["priority", "state"]):
                entry = fresh.pop(known["_id"])
                waiting = {"$in": [EntryState.TODO, EntryState.SKIPPED]}
                if entry.priority < known["priority"] and known["state"] in waiting["$in"]:
                    later = {"_id": known["_id"], "state": waiting, "priority": {"$gt": entry.priority}}
                    values = {"priority": entry.priority, "data": entry.data, "state": EntryState.TODO}
                    sooner.append(UpdateOne(later, {"$set": values, "$unset": {"reason": ""}}))
            now = time.time_ns()
            insert_new(collection, [_to_document(*each, now + place) for place, each in enumerate(fresh.items())])
            if sooner:
                collection.bulk_write(sooner, ordered=False)
            changed += len(fresh) + len(sooner)
        return changed

    def keep_bodies(self, bodies: dict[int, Document]) -> None:
        """Call it before `finish`, which journals them."""
        if bodies:
            writes = [ReplaceOne({"_id": key}, body, upsert=True) for key, body in bodies.items()]
            self._hasty_bodies.bulk_write(writes, ordered=False)

    def finish(self, batch: Batch, visited: list[tuple[Entry, Document | None]]) -> Counter[str]:
        """Journal the records, and return the outcomes that now stand. An entry without a record is not counted."""
        requeued = [entry.key for entry, _ in visited if entry.again]
        earlier = {old["_id"]: old for old in self.results.find({"_id": {"$in": requeued}})} if requeued else {}
        writes = []
        by_outcome: dict[str | None, list[int]] = defaultdict(list)
        for entry, record in visited:
            key = entry.key
            if key in earlier and (record is None or merit(earlier[key]) > merit(record)):
                record = earlier[key]
            elif record is not None:
                writes.append(ReplaceOne({"_id": key}, record, upsert=True))
            by_outcome[str(record["outcome"]) if record else None].append(key)
        if writes:
            self._hasty_results.bulk_write(writes, ordered=False)
        for outcome, keys in by_outcome.items():
            values = {"state": EntryState.DONE, "batch": batch.id, "outcome": outcome}
            self.entries.update_many({"_id": {"$in": keys}}, {"$set": values})
        return Counter({outcome: len(keys) for outcome, keys in by_outcome.items() if outcome})

    def held_by(self, batch: Batch) -> list[Entry]:
        return [to_entry(each) for each in self.entries.find(self._held(batch)).sort(IN_ORDER)]

    def release(self, batch: Batch, tried: Iterable[Entry] = ()) -> None:
        """Give back what the batch still holds. `tried` keep their count of attempts."""
        self.note_attempts(tried)
        self.entries.update_many(self._held(batch), {"$set": {"state": EntryState.TODO}, "$unset": {"batch": ""}})

    def note_attempts(self, entries: Iterable[Entry]) -> None:
        if writes := [UpdateOne({"_id": e.key}, {"$set": {"attempts": e.attempts}}) for e in entries if e.attempts]:
            self.hasty_entries.bulk_write(writes)

    def skip(self, keys: list[Key], reason: str) -> None:
        waiting = {"_id": {"$in": keys}, "state": EntryState.TODO}
        self.hasty_entries.update_many(waiting, {"$set": {"state": EntryState.SKIPPED, "reason": str(reason)}})

    def count(self, batch_id: str) -> Counter[str]:
        return self._grouped({"batch": batch_id, "state": EntryState.DONE}, "outcome")

    def skipped(self) -> Counter[str]:
        """How many entries were left alone, by reason."""
        return self._grouped({"state": EntryState.SKIPPED}, "reason")

    def select(self, matching: Document) -> Iterator[Entry]:
        return map(to_entry, self.entries.find(matching))

    def has(self, matching: Document) -> bool:
        return self.entries.find_one(matching, ["_id"]) is not None

    def waiting_sites(self) -> list[str]:
        sites: list[str] = self.entries.distinct("site", {"state": EntryState.TODO})
        return sites

    def remaining(self, most: int) -> int:
        """About how many more entries will be visited, with `most` as --max."""
        if not most:
            return self.entries.count_documents(UNFINISHED)
        placed = {site["_id"]: site["placed"] for site in self.sites.find({}, ["placed"])}
        waiting = self._grouped(UNFINISHED | {"unplaced": True}, "site")
        room = sum(min(count, max(0, most - placed.get(site, 0))) for site, count in waiting.items())
        return room + self.entries.count_documents(UNFINISHED | {"unplaced": None})

    def unskip(self, reasons: Iterable[str] | None = None) -> int:
        """Have skipped entries judged again."""
        matching: Document = {"state": EntryState.SKIPPED}
        if reasons is not None:
            matching["reason"] = {"$in": list(reasons)}
        change = {"$set": {"state": EntryState.TODO}, "$unset": {"reason": ""}}
        return self.entries.update_many(matching, change).modified_count

    def vouch_for(self, keys: list[int], reasons: Iterable[str], priority: float) -> None:
        """Those that were skipped for one of `reasons` wait again, and no longer as if only a link led to them."""
        self.entries.update_many(
            {"_id": {"$in": keys}, "state": EntryState.SKIPPED, "reason": {"$in": list(reasons)}},
            {
                "$set": {"state": EntryState.TODO, "priority": priority},
                "$unset": dict.fromkeys(["reason", "linked", "path"], ""),
            },
        )

    def redo(self, matching: Document, *, keep_better: bool = True) -> int:
        """Have finished entries visited again. They keep their places under --max."""
        matching = matching | {"state": EntryState.DONE}
        batches = self.entries.distinct("batch", matching)
        cleared = dict.fromkeys(["outcome", "attempts", "batch"], "")
        change = {"$set": {"state": EntryState.TODO, "again": keep_better}, "$unset": cleared}
        redone = self.entries.update_many(matching, change).modified_count
        for batch_id in batches:
            self.store.db.batches.update_one({"_id": batch_id}, {"$set": {"counts": dict(self.count(batch_id))}})
        return redone

    def forget_robots(self, matching: Document) -> None:
        """Have these robots.txt files asked for again when they are next needed."""
        if keys := [key_of(url, ROBOTS) for url in self.robots.distinct("_id", matching)]:
            self.entries.delete_many({"_id": {"$in": keys}, "state": EntryState.DONE})
            self.robots.delete_many(matching)

    def expire_robots(self) -> None:
        """Those that are needed now are asked for with their `earlier` text, which stands if they are unreachable."""
        old: Document = {"at": {"$lt": self.store.now() - ROBOTS_LIFE}}
        again = [
            replace(robots_entry(each["_id"]), data={"earlier": each["text"]})
            for each in self.robots.find(old | {"error": None})
            if self.has({"state": EntryState.TODO, "site": site_of(each["_id"])})
        ]
        self.forget_robots(old)
        self.add(again)

    def keep_robots(self, url: str, values: Document) -> None:
        self.robots.update_one({"_id": url}, {"$set": values, "$currentDate": {"at": True}}, upsert=True)

    def clear(self) -> None:
        """Forget every entry, record and count, for a new pass of a run that is done."""
        for collection in (self.entries, self.sites, self.robots, self.results, self.bodies):
            collection.delete_many({})
        self.store.db.batches.delete_many({"run": self.run.id})
        self.store.db.history.delete_many({"_id": self.run.id})

    def _held(self, batch: Batch) -> Document:
        mine: Document = {"batch": batch.id}
        if batch.only is not None:  # a part of a split: its entries still name the batch that claimed them
            lineage = list(itertools.accumulate(batch.id.split("_"), "{}_{}".format))
            mine = {"_id": {"$in": batch.only}, "batch": {"$in": lineage}}
        return mine | {"state": EntryState.CLAIMED}

    def _grouped(self, matching: Document, name: str) -> Counter[str]:
        rows = self.entries.aggregate([{"$match": matching}, {"$group": {"_id": f"${name}", "n": {"$sum": 1}}}])
        return Counter({row["_id"]: row["n"] for row in rows if row["_id"]})
