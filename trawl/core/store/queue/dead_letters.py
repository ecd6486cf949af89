"""Dead letters: failed batches in the ledger, mirrored into RQ's failed registry.

Each mirrored job is itself the order to requeue its batch. So Requeue in rq-dashboard, or
`rq requeue`, does what `trawl requeue` does, and neither needs to know about the ledger.
"""

import html
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from rq.job import JobStatus
from rq.job_lifecycle import record_job_failure

from trawl.core.store import runs
from trawl.core.store.connections import Document, Store
from trawl.core.store.queue import ledger, queues
from trawl.core.store.queue.ledger import BatchState
from trawl.core.store.queue.presence import QUEUES
from trawl.core.text import last_line, printable

MAX_MIRRORED = 1000  # in each queue, so that Redis stays small whatever fails
_PREFIX = "dead-"
_HAS_LETTER = {"letter": {"$exists": True}}


@dataclass(frozen=True)
class Letter:
    batch: str
    run: str
    queue: str
    parked: bool
    failures: int
    cause: str
    failed_at: datetime
    job: str

    @property
    def summary(self) -> str:
        return last_line(self.cause)


def select(store: Store, matching: Document, limit: int) -> list[Letter]:
    """The matching dead letters, newest first."""
    fields = ["run", "queue", "state", "failures", "cause", "failed_at", "letter"]
    found = store.db.batches.find(matching | _HAS_LETTER, fields).hint("letter_1").sort("failed_at", -1).limit(limit)
    return [
        Letter(
            batch=row["_id"],
            run=row["run"],
            queue=row["queue"],
            parked=row["state"] == BatchState.PARKED,
            failures=row["failures"],
            cause=row["cause"],
            failed_at=row["failed_at"],
            job=f"{_PREFIX}{row['_id']}-{row['letter']}",
        )
        for row in found
    ]


def count(store: Store) -> int:
    return store.db.batches.count_documents(_HAS_LETTER)


def batch_of(job_id: str) -> str | None:
    """The batch that a mirrored job stands for, even when that job is gone."""
    return job_id.removeprefix(_PREFIX).rpartition("-")[0] if job_id.startswith(_PREFIX) else None


def inert(text: str) -> str:
    """Escape a cause, which may quote a site: rq-dashboard prints it as HTML."""
    return "\n".join(html.escape(printable(line), quote=False) for line in text.splitlines())


def absorb(store: Store) -> None:
    """Move the jobs that RQ has failed into the ledger, each with its cause."""
    for name in QUEUES:
        target = queues.queue(store, name)
        for job_id in target.failed_job_registry.get_job_ids(cleanup=False):
            if job_id.startswith(_PREFIX):
                continue
            job = target.fetch_job(job_id)
            result = job.latest_result() if job else None
            cause = html.unescape(result.exc_string) if result and result.exc_string else "the job failed"
            held = {"job": job_id, "state": {"$in": [BatchState.QUEUED, BatchState.RUNNING]}}
            ledger.fail_matching(store, held, cause)
            queues.discard(target, job_id)


def fail_lapsed(store: Store) -> int:
    lapsed = {"state": BatchState.RUNNING, "$expr": {"$lt": ["$until", "$$NOW"]}}
    failed = 0
    for batch in store.db.batches.find(lapsed, ["worker"]):
        cause = f"lost its worker: {batch['worker']} was silent for {ledger.LEASE_SECONDS} s"
        failed += ledger.fail_matching(store, lapsed | {"_id": batch["_id"]}, cause)
    return failed


def mirror(store: Store) -> None:
    """Make each failed registry show the ledger's dead letters, and no others."""
    redis: Any = store.redis
    for name in QUEUES:
        target = queues.queue(store, name)
        shown = {job for job in target.failed_job_registry.get_job_ids(cleanup=False) if job.startswith(_PREFIX)}
        letters = {letter.job: letter for letter in select(store, {"queue": name}, MAX_MIRRORED)}
        for job_id in shown - letters.keys():
            queues.discard(target, job_id)
        missing = letters.keys() - shown
        requeued = set(target.get_job_ids()) if missing else set()
        for job_id in missing - requeued:
            # The mark holds off a second retry worker, and gives a dequeued letter time to act.
            if redis.hget(queues.TrawlJob.key_for(job_id), "status") and redis.incr(f"trawl:missed:{job_id}") < 5:
                redis.expire(f"trawl:missed:{job_id}", 30)
                continue
            _post(store, letters[job_id])


def _post(store: Store, letter: Letter) -> None:
    run = runs.by_id(store, letter.run)
    if run is None:
        return
    target = queues.queue(store, letter.queue)
    fate = "parked until it is requeued" if letter.parked else "failed"
    description = f"{run.name}: batch {letter.batch.partition('-')[2]} {fate}"
    job = queues.make_job(target, queues.REVIVE, letter.job, letter.batch, description)
    job.ended_at = job.enqueued_at = letter.failed_at
    with store.redis.pipeline() as pipeline:
        pipeline.sadd(target.redis_queues_keys, target.key)
        pipeline.delete(f"trawl:missed:{letter.job}", f"rq:results:{letter.job}")
        job.set_status(JobStatus.FAILED, pipeline=pipeline)
        record_job_failure(job, inert(letter.cause), pipeline)
        pipeline.execute()


def requeue(store: Store, run_id: str, *, batch: str | None = None, outcomes: Collection[str] = ()) -> int:
    """Give dead letters a new start, and have `outcomes` fetched again. Returns the batches reopened."""
    scope: Document = {"run": run_id} | ({"_id": batch} if batch else {})
    start_over = {"failures": 0, "cause": None, "letter": "$$REMOVE", "not_before": None}
    waiting = scope | _HAS_LETTER | {"open": True}
    reopened = store.db.batches.update_many(waiting, [{"$set": start_over}]).modified_count

    wanted = ["failed", *outcomes]
    affected: list[Document] = [{"state": BatchState.PARKED}, *({f"counts.{name}": {"$gt": 0}} for name in wanted)]
    if outcomes:  # the counts of a batch at work lag behind its results
        affected.append({"state": BatchState.RUNNING})
    others = {"$filter": {"input": {"$objectToArray": "$counts"}, "cond": {"$not": {"$in": ["$$this.k", wanted]}}}}
    again = start_over | {
        "state": BatchState.PENDING,
        "open": True,
        "token": None,
        "round": {"$add": ["$round", 1]},
        "refetch": {"$setUnion": ["$refetch", wanted]},
        "counts": {"$arrayToObject": others},
    }
    matching = scope | {"started": True, "parts": None, "$or": affected}
    if store.db.batches.find_one(matching, ["_id"]):
        # Before, in case we die in between; after, in case the run was settled in between.
        if runs.activate(store, run_id, [runs.State.DONE]):
            runs.update(store, run_id, witnesses={})  # those of long ago may be gone, which would look like an outage
        reopened += store.db.batches.update_many(matching, [{"$set": again}]).modified_count
        runs.activate(store, run_id, [runs.State.DONE, *runs.ACTIVE])
    return reopened
