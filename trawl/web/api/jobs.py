"""/jobs."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from trawl.core.parse.dates import parse_moment
from trawl.core.store.connections import Document
from trawl.core.store.posts import feed_jobs, job_urls
from trawl.core.store.posts.feed_jobs import JobState
from trawl.core.store.posts.job_urls import UrlState
from trawl.operations import control
from trawl.producer.plans import feed_work
from trawl.web.api import filters, schemas
from trawl.web.api.base import Blueprint, among, found, one_page
from trawl.web.context import allow_private, store

blueprint = Blueprint("jobs", "A job is one backfill, refresh or fetch of text.")
MAX_URLS, MAX_URLS_IN_A_LIST = 100_000, 1000  # of each state


def start(feed: Document, task: str, posts: feed_work.Posts | None = None, **asked: Any) -> Document:
    """Start a job on a feed, and return it."""
    plan = feed_work.plan(store(), feed, posts, allow_private=allow_private(), task=task, **asked)
    control.start(store(), plan)
    return named(plan.job)


def named(job_id: UUID | str) -> Document:
    ending = feed_jobs.unrecorded_endings(store(), _id=str(job_id)).get(str(job_id), {})
    return _with_urls(found(feed_jobs.get(store(), str(job_id)), "job") | ending, MAX_URLS)


@blueprint.endpoint("GET", "/jobs/", 200, schemas.Jobs)
@blueprint.takes(filters.JobFilters, "query")
def list_jobs(asked: Document) -> Document:
    """List the jobs"""
    endings = feed_jobs.unrecorded_endings(store())
    matching = among(asked, feed_id="feed")
    if wanted := asked.get("state"):
        ended_so = [job for job, ending in endings.items() if ending["state"] in wanted]
        matching["$or"] = [{"state": {"$in": wanted}, "_id": {"$nin": list(endings)}}, {"_id": {"$in": ended_so}}]
    if of_posts := among(asked, post_id="id"):
        matching["_id"] = {"$in": job_urls.jobs_of(store(), of_posts)}
    # The sort, too, must see the state that is shown.
    by_state = {state: [job for job, ending in endings.items() if ending["state"] == state] for state in JobState}
    states = [
        {"$set": {"state": {"$cond": [{"$in": ["$_id", jobs]}, state, "$state"]}}}
        for state, jobs in by_state.items()
        if jobs
    ]
    envelope, page = one_page(store().db.feed_jobs, matching, asked, filters.JOB_SORTS, (states, []))
    return envelope | {"jobs": [_with_urls(job | endings.get(job["_id"], {}), MAX_URLS_IN_A_LIST) for job in page]}


@blueprint.endpoint("GET", "/jobs/<uuid:job_id>/", 200, schemas.Job)
def get_job(job_id: UUID) -> Document:
    """Show a job"""
    return named(job_id)


@blueprint.endpoint("DELETE", "/jobs/<uuid:job_id>/kill/", 204)
def kill_job(job_id: UUID) -> None:
    """Cancel a job; what it has fetched stays, and one that has ended is left as it is"""
    feed_jobs.reconcile(store(), _id=str(job_id))
    feed_jobs.kill(store(), found(feed_jobs.get(store(), str(job_id)), "job"))


def _with_urls(job: Document, most: int) -> Document:
    urls: dict[str, list[Document]] = {state.value: [] for state in UrlState}
    for row in (feed_jobs.as_shown(stored, job) for stored in job_urls.of_job(store(), job, most)):
        urls[row["state"]].append(row)
    info = "\n".join(filter(None, [job.get("error"), *job["warnings"]]))
    return job | _span(job) | {"urls": urls, "count": job_urls.count(store(), job), "info": info}


def _span(job: Document) -> Document:
    """The dates between which a pass over a blog wants its posts."""
    if job["task"] != "backfill":
        return {}
    earliest = parse_moment(job.get("asked", {}).get("lastmod_min", ""))
    return {"earliest": earliest or datetime.fromtimestamp(0, UTC), "latest": job["at"]}
