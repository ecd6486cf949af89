"""The ledger of batches: who holds each one, and what it has achieved.

    pending -> queued -> running -> done
       ^                    |
       +---- failed <-------+         the retry worker backs off, splits or parks what failed
               +-> parked

Every change to a running batch must show its lease token, and every lease is timed by MongoDB.
"""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from pymongo import ReturnDocument
from pymongo.collection import Collection

from trawl.core.store import groups, runs
from trawl.core.store.connections import Document, Store, insert_new
from trawl.core.store.queue.outlook import Outlook
from trawl.core.store.runs import Run
from trawl.core.text import last_line

LEASE_SECONDS = 20
Key = int | str  # the `_id` of a result
Counts = Mapping[str, int]
_SILENT = {"note": None, "outlook": "$$REMOVE"}


class BatchState(StrEnum):
    PENDING = "pending"
    QUEUED = "queued"
    RUNNING = "running"
    FAILED = "failed"
    PARKED = "parked"
    DONE = "done"


class LeaseLost(Exception):
    """The batch has been given to someone else, or its run deleted."""


@dataclass(frozen=True)
class Batch:
    id: str
    run: str
    queue: str
    order: int  # lower goes first
    payload: Document = field(default_factory=dict)  # belongs to the run's kind
    state: str = BatchState.PENDING
    only: list[Key] | None = None  # after a split, the keys that this batch answers for
    started: bool = False
    counts: dict[str, int] = field(default_factory=dict)  # outcomes of its finished keys
    failures: int = 0
    suspect: bool = False  # has failed before: it waits behind fresh work, and runs alone
    cause: str | None = None
    parts: list[list[Key]] | None = None  # a split that has been decided
    round: int = 0  # rises with each requeue
    refetch: list[str] = field(default_factory=list)  # outcomes from earlier rounds that do not count as finished
    job: str | None = None
    token: str | None = None

    @property
    def verdict(self) -> str:
        """The `error` of a result that it gives up."""
        return last_line(self.cause or "failed")

    @classmethod
    def from_document(cls, document: Document) -> "Batch":
        return cls(id=document["_id"], **{f.name: document[f.name] for f in fields(cls) if f.name in document})


def in_seconds(seconds: float) -> Document:
    """A moment by MongoDB's clock, for a pipeline update."""
    return {"$add": ["$$NOW", round(seconds * 1000)]}


def new_batch(run: Run, label: str, order: int, payload: Document | None = None) -> Batch:
    """A batch to `add`. `label` is unique in the run and repeatable, so that adding it twice adds it once."""
    return Batch(f"{run.id}-{label}", run.id, run.queue, order, payload or {})


def add(store: Store, batches: list[Batch]) -> None:
    documents = [vars(batch) | {"_id": batch.id, "open": True, "not_before": None} for batch in batches]
    for document in documents:
        del document["id"]
    insert_new(store.db.batches, documents)


def get(store: Store, batch_id: str) -> Batch | None:
    document = store.db.batches.find_one({"_id": batch_id})
    return Batch.from_document(document) if document else None


def claim(store: Store, batch_id: str, job: str, worker: str) -> Batch | None:
    """Lease the batch that a job refers to, unless that job has been superseded."""
    return lease(store, {"_id": batch_id, "state": BatchState.QUEUED, "job": job}, job, worker)


def lease(store: Store, matching: Document, job: str | None, worker: str) -> Batch | None:
    holder = {"job": job, "worker": {"$literal": worker}, "token": secrets.token_hex(8)}
    values = holder | {"state": BatchState.RUNNING, "started": True, "until": in_seconds(LEASE_SECONDS), **_SILENT}
    document = store.db.batches.find_one_and_update(matching, [{"$set": values}], return_document=ReturnDocument.AFTER)
    return Batch.from_document(document) if document else None


def renew(
    store: Store, batch: Batch, counts: Counts | None = None, note: str | None = None, outlook: Outlook | None = None
) -> None:
    """Extend the lease. `counts` covers stored results only; `note` tells the operator why work waits."""
    values = {"until": in_seconds(LEASE_SECONDS), **_literal(note=note, outlook=outlook and outlook._asdict())}
    if counts is not None:
        values |= _literal(counts=dict(counts))
    _update(store.unjournaled("batches"), batch, values)


def confirm(store: Store, batch: Batch) -> None:
    """Extend the lease, or raise LeaseLost. Whatever writes on a batch's behalf calls this."""
    _update(store.unjournaled("batches"), batch, {"until": in_seconds(LEASE_SECONDS)})


def release(store: Store, batch: Batch, counts: Counts, delay: float = 0) -> None:
    """Hand an unfinished batch back, to go on after `delay` seconds. It is no failure."""
    _end(store, batch, BatchState.PENDING, _literal(counts=dict(counts)) | {"not_before": in_seconds(delay)})


def finish(store: Store, batch: Batch, counts: Counts, **values: Any) -> None:
    """Close a batch, every key of which has a journaled result."""
    cleared = {"cause": None, "letter": "$$REMOVE", "parts": None, "open": False}
    _end(store, batch, BatchState.DONE, _literal(counts=dict(counts), refetch=[], **values) | cleared)


def park(store: Store, batch: Batch, counts: Counts) -> None:
    """Give up: the batch no longer holds its run open, and stays a dead letter."""
    _end(store, batch, BatchState.PARKED, _literal(counts=dict(counts)) | {"open": False})


def decide_split(store: Store, batch: Batch, parts: list[list[Key]]) -> None:
    """Record the parts before any of them exists, so that an interrupted split is completed in the same way."""
    _update(store.db.batches, batch, _literal(parts=parts))


def fail(store: Store, batch: Batch, cause: str) -> None:
    fail_matching(store, _held(batch), cause)


def fail_matching(store: Store, matching: Document, cause: str) -> int:
    values = _literal(cause=cause[:4000].encode(errors="replace").decode(), letter=secrets.token_hex(4)) | {
        "state": BatchState.FAILED,
        "failures": {"$add": ["$failures", 1]},
        "suspect": True,
        "token": None,
        "failed_at": "$$NOW",
    }
    return store.db.batches.update_many(matching, [{"$set": values}]).modified_count


def tally(store: Store, run: Run) -> dict[str, int]:
    """The run's outcomes so far, commonest first."""
    return tallies(store, [run])[run.id]


def tallies(store: Store, of_runs: Sequence[Run]) -> dict[str, dict[str, int]]:
    """The `tally` of any number of runs, by their ids."""
    found = {run.id: run.tally for run in of_runs if run.tally is not None}
    if stopped := {run.id: run for run in of_runs if run.id not in found and run.state in runs.ENDED}:
        for run_id in store.db.batches.distinct("run", {"run": {"$in": list(stopped)}, "refetch.0": {"$exists": True}}):
            # It was stopped in the middle of a requeue, so results stand that no batch counts.
            found[run_id] = dict(stopped[run_id].part(store).count_by("outcome", {}))
    if unknown := [run.id for run in of_runs if run.id not in found]:
        adding: list[Document] = [
            {"$match": {"run": {"$in": unknown}, "started": True}},
            {"$project": {"run": 1, "counts": {"$objectToArray": "$counts"}}},
            {"$unwind": "$counts"},
            {"$group": {"_id": {"run": "$run", "outcome": "$counts.k"}, "n": {"$sum": "$counts.v"}}},
            {"$match": {"n": {"$gt": 0}}},
            {"$sort": {"n": -1, "_id.outcome": 1}},
        ]
        found |= {run_id: {} for run_id in unknown}
        for row in store.db.batches.aggregate(adding, batchSize=100_000):
            found[row["_id"]["run"]][row["_id"]["outcome"]] = row["n"]
    return found


def settle(store: Store, run_id: str) -> bool:
    """Mark the run done if it is wholly planned and no batch is open."""
    run = runs.brief(store, run_id)
    if not run or run.state is not runs.State.RUNNING:
        return False
    if groups.members(run):
        return groups.settle(store, run)
    if store.db.batches.find_one({"run": run_id, "open": True}, {"_id": 1}):
        return False
    return runs.complete(store, run, tally(store, run))


def settle_all(store: Store) -> None:
    """Settle the runs whose last worker died before it could."""
    running = set(store.db.runs.distinct("_id", {"state": runs.State.RUNNING}))
    unfinished = {"state": {"$in": [BatchState.PENDING, BatchState.QUEUED, BatchState.RUNNING, BatchState.FAILED]}}
    for run_id in running.difference(store.db.batches.distinct("run", unfinished)):
        settle(store, run_id)


def _held(batch: Batch) -> Document:
    return {"_id": batch.id, "state": BatchState.RUNNING, "token": batch.token}


def _literal(**values: Any) -> Document:
    """Quote values for a pipeline update, where a text that starts with $ would be read as a field."""
    return {name: {"$literal": value} for name, value in values.items()}


def _end(store: Store, batch: Batch, state: BatchState, values: Document) -> None:
    _update(store.db.batches, batch, values | {"state": state, "token": None, **_SILENT})


def _update(batches: Collection[Document], batch: Batch, values: Document) -> None:
    if not batches.update_one(_held(batch), [{"$set": values}]).matched_count:
        raise LeaseLost(batch.id)
