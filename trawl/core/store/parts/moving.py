"""Moves a run's parts out of the shared collection, while any number of workers write to them; and into it.

A move out marks the run as `moving`, copies the rows that its own collections lack, and then empties the run's
`shared`. Whoever meets the mark completes the move. A writer looks for the mark after each write, and if it is there,
writes again to the run's own collection. So a write is either copied or repeated.

That look doubles the cost of a write. So a kind of run may be given notice: its copy waits that long after the mark,
and a writer who saw no mark less than that long ago knows that the write will be copied.
"""

import threading
from time import monotonic, sleep
from weakref import WeakValueDictionary

from trawl.core.store.connections import Document, Store
from trawl.core.store.parts import layout
from trawl.core.store.parts.layout import KEY, PART, RUN, SHARED

READS_TRUST = 0.5  # seconds for which a reader relies on its last look
ROWS_LINGER = 15 * 60  # seconds after a move: longer than MongoDB keeps a cursor for a reader who has paused


class Placement:
    """What this process knows of where one run's parts are. Any thread may use it."""

    def __init__(self, run_id: str, allowance: layout.Allowance) -> None:
        self.run_id = run_id
        self.moved = False
        self._max_rows, self._notice = allowance.max_rows, allowance.notice
        self._rows: int | None = None  # at most, but for what other processes have added
        self._looked = float("-inf")
        self._moving = threading.Lock()

    def has_moved(self, store: Store, *, within: float = 0) -> bool:
        """Whether the parts are in their own collections, as of `within` seconds ago. It completes a move."""
        if not self.moved and (now := monotonic()) - self._looked >= max(within, self._notice):
            run = store.db.runs.find_one({"_id": self.run_id}, ["shared", "moving"])
            if run and (run.get("moving") or not run.get("shared")):
                self.move_out(store)
            self._looked = now
        return self.moved

    def make_room(self, store: Store, rows: int) -> None:
        """Move out, if so many more rows would be too many."""
        if self.moved:
            return
        if self._rows is None or self._rows + rows > self._max_rows:
            self._rows = store.db[SHARED].count_documents({RUN: self.run_id}, hint=layout.BY_KEY)
        self._rows += rows
        if self._rows > self._max_rows:
            self.move_out(store)

    def move_out(self, store: Store) -> None:
        with self._moving:
            if not self.moved:
                _move_out(store, self.run_id, self._notice)
                self.moved = True


_placements: WeakValueDictionary[tuple[str, str], Placement] = WeakValueDictionary()
_finding = threading.Lock()


def placement(store: Store, run_id: str, kind: str) -> Placement:
    """The same object for all in this process who use the run, so that each reads what the others have written."""
    key = store.db.name, run_id
    with _finding:
        return _placements.setdefault(key, Placement(run_id, layout.allowance(kind)))


def _move_out(store: Store, run_id: str, notice: float) -> None:
    sharing = {"_id": run_id, "shared.0": {"$exists": True}}
    if run := store.db.runs.find_one_and_update(sharing, {"$set": {"moving": True}}, ["shared"]):
        sleep(notice)
        for part in run["shared"]:
            layout.create_own(store, run_id, part)
            merge = {"into": layout.own_name(run_id, part), "whenMatched": "keepExisting"}
            store.db[SHARED].aggregate([*layout.as_own(run_id, part), {"$merge": merge}], hint=layout.BY_STATE)
        moved = {"$set": {"shared": []}, "$unset": {"moving": ""}, "$currentDate": {"moved_at": True}}
        store.db.runs.update_one(sharing, moved)


def clear_vacated(store: Store) -> None:
    """Delete the rows that runs left behind when they moved out."""
    long_ago = {"$lt": ["$moved_at", {"$subtract": ["$$NOW", ROWS_LINGER * 1000]}]}
    for run in store.db.runs.find({"moved_at": {"$exists": True}, "$expr": long_ago}, ["_id"]):
        store.db[SHARED].delete_many({RUN: run["_id"]})
        store.db.runs.update_one(run, {"$unset": {"moved_at": ""}})


def move_in(store: Store, matching: Document) -> None:
    """Move the small ones of some runs of format 1, to which nobody is writing, into the shared collection."""
    existing = set(store.db.list_collection_names())
    never_moved: Document = {"moved_at": None, "moving": None, "shared": {"$ne": []}}
    for run_id in store.db.runs.distinct("_id", matching | never_moved):
        run = store.db.runs.find_one({"_id": run_id} | matching | never_moved, ["kind", "shared"])
        if run is None:
            continue
        parts, max_rows, _ = layout.allowance(run["kind"])
        own = {part: store.db[name] for part in parts if (name := layout.own_name(run_id, part)) in existing}
        if "shared" not in run:
            if sum(each.estimated_document_count() for each in own.values()) > max_rows:
                continue
            merge = {"into": SHARED, "on": [RUN, PART, KEY], "whenMatched": "keepExisting"}
            for part, collection in own.items():
                collection.aggregate([*layout.as_shared(run_id, part), {"$merge": merge}])
            store.db.runs.update_one({"_id": run_id, "shared": None}, {"$set": {"shared": list(parts)}})
        for collection in own.values():
            collection.drop()
