"""The exact number of a run's results.

MongoDB's quick estimate stays wrong after a crash, so it serves only as a sign that a collection has changed.
"""

from trawl.core.store.connections import Store
from trawl.core.store.queue import ledger
from trawl.core.store.runs import Run

KEPT_FROM = 20_000  # results; fewer are counted in a few milliseconds


def of_results(store: Store, run: Run) -> int:
    """A large run is counted once, and again when it has changed. The count is a part of the run, and goes with it."""
    if "results" in run.shared:
        return run.part(store).count({})
    results = run.collection(store)
    count = results.count_documents({}, hint="_id_", limit=KEPT_FROM)
    if count < KEPT_FROM:
        return count
    kept = store.unjournaled(run.collection_name("count"))
    state = [run.revision, sum(ledger.tally(store, run).values()), results.estimated_document_count()]
    if known := kept.find_one({"state": state}):
        return int(known["count"])
    count = results.count_documents({}, hint="_id_")
    kept.replace_one({"_id": "results"}, {"state": state, "count": count}, upsert=True)
    return count
