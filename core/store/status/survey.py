"""Where every run stands, for those who ask every few seconds. Its cost does not grow with a run's size."""

from dataclasses import replace
from datetime import datetime
from time import monotonic

from core.store import status
from core.store.connections import Store
from core.store.queue import ledger
from core.store.queue.ledger import BatchState
from core.store.runs import ACTIVE, ENDED, Run
from core.store.status import history

ENDED_SHOWN = 20
FEW_BATCHES = 100  # up to here, adding up the ledger is as quick as any short cut
_REMEMBERED = 60.0  # seconds


class Survey:
    def __init__(self) -> None:
        self._at_rest: dict[tuple[str, int], tuple[float, dict[str, int]]] = {}

    def runs(self, store: Store) -> list[tuple[Run, status.Status]]:
        """The unfinished runs, then the latest that ended; each group newest first. They come without options."""
        now = store.now()
        lean = dict.fromkeys(("options", "source", "details", "witnesses", "added_exclusions"), False)
        unfinished = store.db.runs.find({"state": {"$nin": ENDED}}, lean).sort("created_at", -1)
        ended = store.db.runs.find({"state": {"$in": ENDED}}, lean).sort("finished_at", -1).limit(ENDED_SHOWN)
        documents = {document["_id"]: document for document in (*unfinished, *ended)}  # one may end in between
        found = [Run.from_document(document | {"options": {}, "source": {}}) for document in documents.values()]
        self._at_rest = {key: kept for key, kept in list(self._at_rest.items()) if kept[0] > monotonic()}
        return [(run, status.of_run(store, replace(run, tally=self._tally(store, run, now)))) for run in found]

    def _tally(self, store: Store, run: Run, now: datetime) -> dict[str, int]:
        if run.tally is not None:
            return run.tally
        if kept := run.state not in ACTIVE and self._at_rest.get((run.id, run.revision)):
            return kept[1]
        if store.db.batches.count_documents({"run": run.id, "started": True}, limit=FEW_BATCHES) < FEW_BATCHES:
            return ledger.tally(store, run)
        if run.state in ACTIVE:
            return history.recent_tally(store, run.id, now) or ledger.tally(store, run)
        at_work = store.db.batches.find_one({"run": run.id, "state": BatchState.RUNNING}, ["_id"])
        tally = ledger.tally(store, run)
        if not at_work:
            self._at_rest[run.id, run.revision] = monotonic() + _REMEMBERED, tally
        return tally
