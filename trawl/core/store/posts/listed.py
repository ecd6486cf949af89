"""The URLs that a posts run's sources have listed, over all its passes, with what each source said of them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run

PARTS = ("listed", "prefixes")
AT_ONCE = 5000  # rows; a cursor's default of 16 MiB is ten times that once decoded


@dataclass(slots=True)
class Mention:
    key: int
    url: str  # as it was written
    source: str  # sitemap, feed, links or wayback
    facts: dict[str, Any] = field(default_factory=dict)  # these replace what is known
    defaults: dict[str, Any] = field(default_factory=dict)  # these only fill gaps


def stated_date(row: Document) -> str | None:
    """When a URL was published, if its feed or its news sitemap says."""
    stated: str | None = row.get("entry", {}).get("published") or row.get("news", {}).get("published")
    return stated


class Listed:
    def __init__(self, store: Store, run: Run) -> None:
        self.store, self._run = store, run
        self.rows = run.part(store, "listed")
        self._prefixes = run.part(store, "prefixes")
        self._size: int | None = None

    def prepare(self) -> None:
        self._run.prepare(self.store, "listed")
        self._prefixes.delete({})

    def add(self, mentions: list[Mention], job: str, view: str) -> None:
        """Store the mentions; safe to repeat. `job` and `view` say which pass, with which filters, last met each."""
        known = set(self.rows.distinct("_id", {"_id": {"$in": [mention.key for mention in mentions]}}))
        stamp = {"job": job, "view": view}
        fresh: list[Mention] = []
        again: list[Mention] = []
        for mention in mentions:
            (again if mention.key in known else fresh).append(mention)
            known.add(mention.key)
        rows = [{"_id": m.key, "url": m.url, "sources": [m.source]} | m.defaults | m.facts | stamp for m in fresh]
        taken = self.rows.add(rows)  # another source came first
        again += [fresh[position] for position in taken]
        if self._size is not None:
            self._size += len(rows) - len(taken)
        changes: list[tuple[Document, Document]] = []
        for mention in again:
            change = {"$set": mention.facts | stamp, "$addToSet": {"sources": mention.source}}
            changes.append(({"_id": mention.key}, change))
            for name, value in mention.defaults.items():
                changes.append(({"_id": mention.key, name: None}, {"$set": {name: value}}))
        self.rows.update_each(changes)

    def mark_standing(self, matching: Document) -> None:
        self.rows.update_many(matching, {"$set": {"standing": True, "listing": True}})

    def get(self, key: int) -> Document | None:
        return self.rows.find_one({"_id": key})

    def of_pass(self, job: str) -> Document:
        """Matches what a pass has listed and kept."""
        return {"job": job, "too_old": {"$ne": True}}

    def any(self, matching: Document) -> bool:
        return self.rows.find_one(matching, ["_id"]) is not None

    def size(self) -> int:
        """About how many URLs there are. They are counted once, so what other workers add afterwards is missed."""
        if self._size is None:
            self._size = self.rows.estimated_size()
        return self._size

    def note_outside(self, prefixes: Counter[str]) -> None:
        for prefix, count in prefixes.most_common(20):
            self._prefixes.update_one({"_id": prefix[:300]}, {"$inc": {"count": count}}, upsert=True)

    def outside(self, most: int) -> list[tuple[str, int]]:
        """The commonest beginnings of the URLs that were not the blog's."""
        return [(row["_id"], row["count"]) for row in self._prefixes.find({}, sort=[("count", -1)], limit=most)]
