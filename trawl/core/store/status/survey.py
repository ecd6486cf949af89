"""Where the runs stand, for those who ask every few seconds. Its cost grows with neither size nor number."""

from dataclasses import replace
from datetime import datetime
from time import monotonic

from trawl.core.store import runs
from trawl.core.store.connections import Store
from trawl.core.store.queue import ledger
from trawl.core.store.queue.ledger import BatchState
from trawl.core.store.runs import ACTIVE, ENDED, Run
from trawl.core.store.status import Status, history, of_runs

UNFINISHED_SHOWN, ENDED_SHOWN = 50, 20
FEW_BATCHES = 100  # up to here, adding up the ledger is as quick as any short cut
_REMEMBERED = 60.0  # seconds
_UNFINISHED = {"state": {"$in": runs.UNFINISHED}}


def unfinished(store: Store) -> dict[tuple[str, str], int]:
    """How many runs have not ended, by their kind and state."""
    counting = {"$group": {"_id": {"kind": "$kind", "state": "$state"}, "runs": {"$sum": 1}}}
    rows = store.db.runs.aggregate([{"$match": _UNFINISHED}, counting])
    return {(row["_id"]["kind"], row["_id"]["state"]): row["runs"] for row in rows}


class Survey:
    def __init__(self) -> None:
        self._at_rest: dict[tuple[str, int], tuple[float, dict[str, int]]] = {}

    def runs(
        self, store: Store, most: int = UNFINISHED_SHOWN, most_ended: int = ENDED_SHOWN
    ) -> list[tuple[Run, Status]]:
        """The largest unfinished runs, then the latest that ended; each group newest first, and without options."""
        now = store.now()
        largest = runs.listing(store, _UNFINISHED, [("total", -1), ("created_at", 1)], most)
        latest = runs.listing(store, {"state": {"$in": ENDED}}, [("finished_at", -1)], most_ended)
        largest.sort(key=lambda run: run.created_at, reverse=True)
        found = list({run.id: run for run in (*largest, *latest)}.values())  # one may end in between
        self._at_rest = {key: kept for key, kept in list(self._at_rest.items()) if kept[0] > monotonic()}
        statuses = of_runs(store, [replace(run, tally=self._tally(store, run, now)) for run in found], now)
        return list(zip(found, statuses, strict=True))

    def _tally(self, store: Store, run: Run, now: datetime) -> dict[str, int] | None:
        """A short cut to the outcomes of a large run. None where the ledger is to be added up."""
        if run.tally is not None or run.total < FEW_BATCHES:
            return run.tally
        if kept := run.state not in ACTIVE and self._at_rest.get((run.id, run.revision)):
            return kept[1]
        if store.db.batches.count_documents({"run": run.id, "started": True}, limit=FEW_BATCHES) < FEW_BATCHES:
            return None
        if run.state in ACTIVE:
            return history.recent_tally(store, run.id, now)
        at_work = store.db.batches.find_one({"run": run.id, "state": BatchState.RUNNING}, ["_id"])
        tally = ledger.tally(store, run)
        if not at_work:
            self._at_rest[run.id, run.revision] = monotonic() + _REMEMBERED, tally
        return tally
