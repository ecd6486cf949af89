"""Finds the loops of redirects that a browser would get out of, because a cookie is set on the way round.

Where each redirect is an entry of its own, the page that began such a loop is done before the cookie comes.
"""

from collections.abc import Iterable

from trawl.core.entries import Entry, key_of
from trawl.core.store.connections import Document
from trawl.core.store.crawl.frontier import EntryState, Frontier
from trawl.values.urls import MAX_REDIRECTS

LOOPS = "loops"  # in an entry's data: its visit is to go round the loop
SETS_COOKIE = "sets_cookie"  # in the record of a redirect


def reopen(frontier: Frontier, stored: Iterable[tuple[Entry, Document | None]]) -> int:
    """Have the first URL of each such loop that these records close visited once more. Returns how many."""
    chains: list[tuple[Entry, list[Document]]] = [
        (entry, [record | {"_id": entry.key}]) for entry, record in stored if record and record.get("location")
    ]
    firsts = set()
    for _ in range(MAX_REDIRECTS):
        if not chains:
            break
        keys = [key_of(chain[-1]["location"], entry.role, entry.variant) for entry, chain in chains]
        redirects = {"_id": {"$in": keys}, "location": {"$type": "string"}}
        found = {each["_id"]: each for each in frontier.results.find(redirects, ["location", SETS_COOKIE])}
        longer = []
        for key, (entry, chain) in zip(keys, chains, strict=True):
            if key != entry.key and key in found:
                longer.append((entry, [*chain, found[key]]))
            elif key == entry.key and len(chain) > 1 and any(each.get(SETS_COOKIE) for each in chain):
                members = frontier.entries.find({"_id": {"$in": [each["_id"] for each in chain]}}, ["added"])
                firsts.add(min(members, key=lambda each: each["added"])["_id"])
        chains = longer
    return sum(_again(frontier, key) for key in firsts)


def _again(frontier: Frontier, key: int) -> int:
    untried = {"_id": key, "state": EntryState.DONE, f"data.{LOOPS}": None}
    marked = frontier.entries.update_one(untried, {"$set": {f"data.{LOOPS}": True}})
    return frontier.redo({"_id": key}, keep_better=False) if marked else 0
