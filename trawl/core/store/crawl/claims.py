"""Takes a site's next entries off the frontier, within a page budget (--max) that holds exactly across the fleet.

The budget is spent by one conditional write to the site's document (`placed`), which also names the entries that it
paid for (`last`). Whoever comes next marks those entries first (no longer `unplaced`), so a worker that dies in
between neither wastes the budget nor lets it be spent twice.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pymongo.errors import DuplicateKeyError

from trawl.core.entries import Entry, Skip
from trawl.core.store.connections import Document
from trawl.core.store.crawl.frontier import IN_ORDER, RELEASED, UNFINISHED, EntryState, Frontier, to_entry
from trawl.core.store.queue import ledger
from trawl.core.store.queue.ledger import Batch, Key


@dataclass
class Claims:
    frontier: Frontier
    batch: Batch
    budget: int  # 0 for no limit

    def spent(self, site: str) -> int:
        """How much of its budget the site has used. Once that is all of it, the entries that wait are skipped."""
        account = self.frontier.sites.find_one({"_id": site}) or {"placed": 0, "last": []}
        if account["last"]:
            paid = {"_id": {"$in": account["last"]}, "unplaced": True}
            self.frontier.unjournaled.update_many(paid, {"$unset": {"unplaced": ""}})
        if 0 < self.budget <= account["placed"]:
            self._skip({"site": site, "unplaced": True}, Skip.MAX)
        return int(account["placed"])

    def candidates(self, site: str, limit: int, in_levels: bool) -> list[Document]:
        """The entries that are next in line. With `in_levels`, only those of the lowest unfinished priority."""
        entries = self.frontier.entries
        waiting: Document = {"state": EntryState.TODO, "site": site}
        if in_levels:
            # The level is read first: by the time that its last entry has ended, that entry's finds are in.
            first = entries.find_one(UNFINISHED | {"site": site}, ["priority"], sort=IN_ORDER)
            if first is None:
                return []
            waiting["priority"] = {"$lte": first["priority"]}
        return list(entries.find(waiting, sort=IN_ORDER, limit=limit))

    def queries(self, path: int, most: int) -> int:
        """How many query strings of a path have been admitted, counted up to `most`."""
        return self.frontier.entries.count({"path": path, "unplaced": None}, most=most)

    def skip(self, by_reason: Mapping[str, list[Key]]) -> None:
        for reason, keys in by_reason.items():
            self._skip({"_id": {"$in": keys}}, reason)

    def take(self, site: str, spent: int, chosen: list[Document]) -> list[Entry]:
        """Claim those of the candidates that no rival has taken. Raises LeaseLost."""
        if not self._spend(site, spent, [each["_id"] for each in chosen if each.get("unplaced")]):
            return []
        entries, keys = self.frontier.unjournaled, {"_id": {"$in": [each["_id"] for each in chosen]}}
        holder = {"state": EntryState.CLAIMED, "batch": self.batch.id, "token": self.batch.token}
        change = {"$set": holder, "$unset": {"unplaced": "", "reason": ""}}
        taken = entries.update_many(keys | {"state": {"$ne": EntryState.DONE}, "batch": None}, change)
        try:
            ledger.confirm(self.frontier.store, self.batch)  # afterwards, or a claim could outlive its batch for good
        except ledger.LeaseLost:
            entries.update_many(keys | holder, RELEASED)
            raise
        return list(map(to_entry, chosen if taken == len(chosen) else entries.find(keys | holder, sort=IN_ORDER)))

    def _skip(self, matching: Document, reason: str) -> None:
        ledger.confirm(self.frontier.store, self.batch)
        change = {"$set": {"state": EntryState.SKIPPED, "reason": str(reason)}}
        self.frontier.unjournaled.update_many(matching | {"state": EntryState.TODO}, change)

    def _spend(self, site: str, spent: int, keys: list[int]) -> bool:
        """Pay for these entries. False if someone else has spent of the budget since `spent` was read."""
        sites = self.frontier.sites if self.budget else self.frontier.journaled_later("sites")
        try:
            if keys:
                change = {"$set": {"placed": spent + len(keys), "last": keys}}
                sites.update_one({"_id": site, "placed": spent}, change, upsert=True)
        except DuplicateKeyError:
            return False
        return True
