"""Jobs: what one pass of a posts run did to a feed, URL by URL. A job outlives its run."""

import uuid
from enum import StrEnum

from core.store import runs
from core.store.connections import Document, Store, insert_new
from core.store.queue import control


class JobState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"
    CANCELLED = "cancelled"


class UrlState(StrEnum):
    RETRIEVED = "retrieved"
    RETRIEVING = "retrieving"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"
    FAILED = "failed"


OPEN = {"state": {"$in": [JobState.PENDING, JobState.RUNNING]}}
_LEFT_AS = {
    JobState.SUCCESS: UrlState.SKIPPED,  # by robots.txt
    JobState.FAILED: UrlState.FAILED,
    JobState.CANCELLED: UrlState.CANCELLED,
}


def new_id() -> str:
    return str(uuid.uuid4())


def create(store: Store, job_id: str, feed: str, run: runs.Run) -> None:
    job = {"_id": job_id, "feed": feed, "run": run.id, "run_name": run.name, "task": run.options["task"]}
    insert_new(store.db.feed_jobs, [job | {"state": JobState.PENDING, "at": store.now(), "warnings": []}])


def get(store: Store, job_id: str) -> Document | None:
    return store.db.feed_jobs.find_one({"_id": job_id})


def is_open(store: Store, job_id: str) -> bool:
    return store.db.feed_jobs.find_one({"_id": job_id} | OPEN, ["_id"]) is not None


def begin(store: Store, job_id: str) -> None:
    store.db.feed_jobs.update_one({"_id": job_id, "state": JobState.PENDING}, {"$set": {"state": JobState.RUNNING}})


def end(store: Store, job_id: str, state: JobState, run: Document | None = None) -> None:
    """The job takes the error, the warnings and the end of its `run`."""
    if is_open(store, job_id):
        run = run or {}
        left = {"state": _LEFT_AS[state], "error": run.get("error")}
        store.db.job_urls.update_many({"job": job_id, "state": UrlState.RETRIEVING}, {"$set": left})
        values = {"state": state, "error": run.get("error"), "warnings": run.get("warnings", [])}
        values["ended_at"] = run.get("finished_at") or store.now()
        store.db.feed_jobs.update_one({"_id": job_id} | OPEN, {"$set": values})


def state_of(row: Document, job: Document) -> str:
    """A worker may announce a URL just after its job has been killed."""
    return str(_LEFT_AS.get(job["state"], row["state"]) if row["state"] == UrlState.RETRIEVING else row["state"])


def kill(store: Store, job: Document) -> None:
    if is_open(store, job["_id"]):
        control.cancel(store, job["run"])
        end(store, job["_id"], JobState.CANCELLED)


def reconcile(store: Store) -> None:
    """End the jobs whose runs have ended, by whatever hand: a worker's, the retry worker's or an operator's."""
    jobs = list(store.db.feed_jobs.find(OPEN, ["run"]))
    found = store.db.runs.find(
        {"_id": {"$in": [job["run"] for job in jobs]}}, ["state", "error", "warnings", "finished_at"]
    )
    states = {runs.State.DONE: JobState.SUCCESS, runs.State.FAILED: JobState.FAILED}
    by_id = {run["_id"]: run for run in found}
    for job in jobs:
        run = by_id.get(job["run"], {"state": runs.State.CANCELLED})
        if run["state"] in runs.ENDED:
            end(store, job["_id"], states.get(run["state"], JobState.CANCELLED), run)


def url_row(job: str, feed: str, key: int, url: str, state: UrlState, post: Document | None) -> Document:
    return {"_id": f"{job}:{key}", "job": job, "feed": feed, "url": url, "state": state, "id": (post or {}).get("id")}


def expect(store: Store, rows: list[Document]) -> None:
    insert_new(store.db.job_urls, rows)


def report(store: Store, row: Document, error: str | None = None) -> None:
    store.db.job_urls.replace_one({"_id": row["_id"]}, row | {"error": error}, upsert=True)


def count_unchanged(store: Store, job_id: str) -> int:
    """Those that were skipped from the start, with no request made."""
    return store.db.job_urls.count_documents({"job": job_id, "state": UrlState.SKIPPED, "error": {"$exists": False}})
