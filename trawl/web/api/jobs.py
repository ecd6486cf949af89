"""/jobs."""

from uuid import UUID

from core.store.connections import Document
from core.store.posts import feed_jobs
from core.store.posts.feed_jobs import UrlState
from trawl.web.api import schemas
from trawl.web.api.frame import Blueprint, among, found, one_page
from trawl.web.context import store

blueprint = Blueprint("jobs", "A job is one backfill, refresh or fetch of text.")
MAX_URLS, MAX_URLS_IN_A_LIST = 100_000, 1000  # of each state


def named(job_id: UUID | str) -> Document:
    feed_jobs.reconcile(store())
    return _with_urls(found(feed_jobs.get(store(), str(job_id)), "job"), MAX_URLS)


@blueprint.endpoint("GET", "/jobs/", 200, schemas.Jobs)
@blueprint.takes(schemas.JobFilters, "query")
def list_jobs(asked: Document) -> Document:
    """List the jobs"""
    feed_jobs.reconcile(store())
    matching = among(asked, feed_id="feed", state="state")
    if of_posts := among(asked, post_id="id"):
        matching["_id"] = {"$in": store().db.job_urls.distinct("job", of_posts)}
    envelope, page = one_page(store().db.feed_jobs, matching, asked, schemas.JOB_SORTS)
    return envelope | {"jobs": [_with_urls(job, MAX_URLS_IN_A_LIST) for job in page]}


@blueprint.endpoint("GET", "/jobs/<uuid:job_id>/", 200, schemas.Job)
def get_job(job_id: UUID) -> Document:
    """Show a job"""
    return named(job_id)


@blueprint.endpoint("DELETE", "/jobs/<uuid:job_id>/kill/", 204)
def kill_job(job_id: UUID) -> None:
    """Cancel a job; what it has fetched stays, and one that has ended is left as it is"""
    feed_jobs.reconcile(store())
    feed_jobs.kill(store(), found(feed_jobs.get(store(), str(job_id)), "job"))


def _with_urls(job: Document, most: int) -> Document:
    rows, mine = store().db.job_urls, {"job": job["_id"]}
    count = rows.count_documents(mine)
    queries = [mine] if count <= most else [mine | {"state": state} for state in UrlState]
    urls: dict[str, list[Document]] = {state.value: [] for state in UrlState}
    for query in queries:
        for row in rows.find(query).limit(most):
            urls[feed_jobs.state_of(row, job)].append(row)
    return job | {"urls": urls, "count": count}
