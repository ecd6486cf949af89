"""Tells the pages that came or went between two spider runs from those that a run did not reach."""

from trawl.analysis.changes import has_verdict
from trawl.analysis.spider.changes import indexing
from trawl.core.chunks import chunked
from trawl.core.entries import PAGE, key_of
from trawl.core.links import is_turned_away
from trawl.core.store.connections import Document, Store
from trawl.core.store.crawl import listings
from trawl.core.store.crawl.frontier import Frontier
from trawl.core.store.runs import Run, State

FIELDS = [
    "url",
    "role",
    "outcome",
    "status",
    "error",
    "challenged",
    "location",
    "title",
    "depth",
    "seed",
    "sitemap",
    "truncated",
    *indexing.FIELDS,
]
AT_ONCE = 1000


def is_blind(record: Document) -> bool:
    """Whether the request failed in a way that says nothing of what the page links to."""
    return (
        not has_verdict(record) or record["outcome"] != "ok" or is_turned_away(record) or (record["status"] or 0) >= 500
    )


class ComparedCrawl:
    def __init__(self, store: Store, run: Run) -> None:
        self.store, self.run, self.results = store, run, run.collection(store)
        self.indexing = indexing.Indexing(store, run)
        self.own: dict[int, Document] = {}  # the pages that the other run has no record of
        self._unread: list[int] = []  # the pages that the other run asked for, and could not read

    def meet(self, record: Document | None, other: Document | None) -> None:
        """Take note of this run's record of a URL, and the other run's."""
        if record and record["role"] == PAGE:
            if other is None:
                self.own[record["_id"]] = record
            elif is_blind(other) or other.get("truncated"):
                self._unread.append(record["_id"])

    def truly_own(self, other: "ComparedCrawl") -> list[Document]:
        """The pages that the other run would have found if they had been there."""
        if other.run.state is not State.DONE:
            return []
        own = dict(self.own)
        frontier = [key for key in self._out_of_reach(other) if own.pop(key, None)] + self._unread
        while frontier and own:
            frontier = [key for key in self._linked_from(frontier) if own.pop(key, None)]
        return list(own.values())

    def _out_of_reach(self, other: "ComparedCrawl") -> list[int]:
        """The pages that the other run met and left alone, or that only this run's seeds and options lead to."""
        entries, keys = Frontier(other.store, other.run).entries, []
        for piece in chunked(self.own, AT_ONCE):
            keys += [entry["_id"] for entry in entries.find({"_id": {"$in": piece}}, ["_id"])]
        seeds, sitemaps = other.run.source["seeds"], set(listings.load(other.store, other.run).values())
        for key, record in self.own.items():
            if "seed" in record:
                is_reached = record["seed"] in seeds
            elif "sitemap" in record:
                is_reached = record["sitemap"] in sitemaps
            else:  # without a depth, it is a canonical URL or a translation, or lies behind a listed page
                is_reached = (
                    record["depth"] is not None or other.run.options.get("audit") or not self.run.options.get("audit")
                )
            if not is_reached:
                keys.append(key)
        return keys

    def _linked_from(self, keys: list[int]) -> set[int]:
        found: set[str] = set()
        for piece in chunked(keys, AT_ONCE):
            for record in self.results.find({"_id": {"$in": piece}}, ["links", "location", "canonical", "hreflang"]):
                found.update(record.get("links", ()), (each["url"] for each in record.get("hreflang") or ()))
                found.update(filter(None, (record.get("location"), record.get("canonical"))))
        return set(map(key_of, found))
