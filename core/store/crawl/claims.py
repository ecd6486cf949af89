"""Takes a site's next entries off the frontier, within limits that hold exactly across the fleet.

A counted entry needs a place under --max. Places are given by one conditional write to the site's
document, which also names the entries that got them. Whoever comes next marks those entries first,
so a worker that dies in between neither wastes a place nor lets one be given twice.
"""

from collections import defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass

from pymongo.errors import DuplicateKeyError

from core.entries import Entry, Skip
from core.jobs.options import SiteOptions
from core.store.connections import Document
from core.store.crawl.frontier import IN_ORDER, EntryState, Frontier, to_entry
from core.store.queue.ledger import Batch, Key

LATER = "later"  # a verdict: neither this entry nor any behind it can be judged yet
_WHILE_SKIPPING = 1000


@dataclass
class Claims:
    frontier: Frontier
    batch: Batch
    options: SiteOptions
    judge: Callable[[Entry], str | None]  # None to visit an entry, else LATER or why to skip it
    in_levels: bool  # no entry begins until those of a lower priority have ended
    _skipping: bool = False

    def take(self, site: str, most: int, held: Container[int]) -> tuple[list[Entry], bool]:
        """Entries that the batch now holds besides `held`; and whether to ask again at once."""
        frontier = self.frontier
        ledger = frontier.sites.find_one({"_id": site}) or {"placed": 0, "last": []}
        if ledger["last"]:
            frontier.hasty_entries.update_many(
                {"_id": {"$in": ledger["last"]}, "unplaced": True}, {"$unset": {"unplaced": ""}}
            )
        room = self.options.max - ledger["placed"] if self.options.max else most
        if room <= 0:
            over = {"state": EntryState.TODO, "site": site, "unplaced": True}
            frontier.hasty_entries.update_many(over, {"$set": {"state": EntryState.SKIPPED, "reason": Skip.MAX}})
        chosen, skipped = self._choose(self._candidates(site, most), most, room)
        for reason, keys in skipped.items():
            frontier.skip(keys, reason)
        self._skipping = bool(skipped)
        if not chosen:
            return [], bool(skipped)
        if not self._place(site, ledger["placed"], [each["_id"] for each in chosen if each.get("unplaced")]):
            return [], True
        free = {"_id": {"$in": [each["_id"] for each in chosen]}, "state": {"$ne": EntryState.DONE}, "batch": None}
        change = {
            "$set": {"state": EntryState.CLAIMED, "batch": self.batch.id},
            "$unset": {"unplaced": "", "reason": ""},
        }
        if frontier.hasty_entries.update_many(free, change).modified_count == len(chosen):
            return [to_entry(each) for each in chosen], False
        won = [entry for entry in frontier.held_by(self.batch) if entry.site == site and entry.key not in held]
        return won, not won

    def _candidates(self, site: str, most: int) -> list[Document]:
        entries = self.frontier.entries
        limit = _WHILE_SKIPPING if self._skipping else most
        if not self.in_levels:
            return list(entries.find({"state": EntryState.TODO, "site": site}).sort(IN_ORDER).limit(limit))
        # The level is read first: by the time that its last entry has ended, that entry's finds are in.
        unfinished = {"state": {"$in": [EntryState.TODO, EntryState.CLAIMED]}, "site": site}
        first = entries.find_one(unfinished, ["priority"], sort=IN_ORDER)
        if first is None:
            return []
        level = {"state": EntryState.TODO, "site": site, "priority": {"$lte": first["priority"]}}
        return list(entries.find(level).sort(IN_ORDER).limit(limit))

    def _choose(self, candidates: list[Document], most: int, room: int) -> tuple[list[Document], dict[str, list[Key]]]:
        chosen: list[Document] = []
        skipped: dict[str, list[Key]] = defaultdict(list)
        cap = self.options.max_queries
        queries: dict[int, int] = {}
        for document in candidates:
            verdict = self.judge(to_entry(document))
            unplaced = document.get("unplaced", False)
            path = document.get("path") if unplaced and cap else None
            if verdict is None and path is not None:
                if path not in queries:
                    queries[path] = self.frontier.entries.count_documents({"path": path, "unplaced": None}, limit=cap)
                verdict = Skip.QUERIES if queries[path] >= cap else None
            if verdict == LATER or (verdict is None and (len(chosen) == most or (unplaced and room <= 0))):
                break
            if verdict:
                skipped[verdict].append(document["_id"])
                continue
            chosen.append(document)
            room -= unplaced
            if path is not None:
                queries[path] += 1
        return chosen, skipped

    def _place(self, site: str, placed: int, keys: list[int]) -> bool:
        """False if someone else has given places since `placed` was read."""
        sites = self.frontier.sites if self.options.max else self.frontier.hasty_sites
        try:
            if keys:
                change = {"$set": {"placed": placed + len(keys), "last": keys}}
                sites.update_one({"_id": site, "placed": placed}, change, upsert=True)
        except DuplicateKeyError:
            return False
        return True
