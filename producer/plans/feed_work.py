"""Plans the jobs that the API asks for. Each is a run of its own."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from trawl.core.chunks import chunked
from trawl.core.entries import Entry
from trawl.core.jobs.posts import PostsOptions
from trawl.core.store import runs
from trawl.core.store.connections import Document, Store
from trawl.core.store.posts import feed_jobs, feeds, job_urls
from trawl.core.store.posts.job_urls import UrlState
from trawl.core.store.queue import control
from trawl.core.store.runs import Run
from trawl.producer.plans.posts import PostsPlan
from trawl.values import urls

# Given the job's id, gives the posts to fetch.
Posts = Callable[[str], Iterable[Document]]


class _ApiPlan(PostsPlan):
    def __init__(self, feed: Document, options: PostsOptions, posts: Posts | None) -> None:
        super().__init__(feed["url"], feed["address"], options, feed["_id"])
        self.source["api"] = True
        self._feed, self._posts = feed["_id"], posts

    def default_name(self) -> str:
        return f"posts-api-{self.job}"

    def entries(self, store: Store, run: Run) -> Iterable[Entry]:
        yield from super().entries(store, run)
        for piece in chunked(self._posts(self.job) if self._posts else (), 1000):
            rows = [job_urls.row(self.job, self._feed, p["_id"], p["link"], UrlState.RETRIEVING, p) for p in piece]
            job_urls.expect(store, rows)
            for post in piece:
                if url := urls.resolve(post["link"]):
                    yield Entry(url, counted=False, data={"key": post["_id"]})


def plan(store: Store, feed: Document, posts: Posts | None = None, *, allow_private: bool, **asked: Any) -> PostsPlan:
    """Plan a job. A feed that came from `trawl posts` keeps that command's pace, filters and roots."""
    # Whoever typed a host on the command line vouched for it there, and not for what the API is sent.
    typed = PostsOptions.from_document(feed.get("options", {}))
    options = replace(typed, trusted=(), allow_private=allow_private, list_only=False, force=False, wayback=None)
    options = replace(options, **asked)
    _forget_ended(store, feed["_id"], options.task)
    return _ApiPlan(feed, options, posts)


def delete_feed(store: Store, feed_id: str) -> None:
    for run_id in store.db.runs.distinct("_id", {"kind": "posts", "details.feed": feed_id}):
        control.delete(store, run_id)
    feeds.delete(store, feed_id)


def _forget_ended(store: Store, feed_id: str, task: str) -> None:
    """The job keeps the story, so only a feed's newest run of each task stays to clutter `trawl status`."""
    jobs = {"feed": feed_id, "task": task}
    ended = {"_id": {"$in": store.db.feed_jobs.distinct("run", jobs)}, "source.api": True, "state": {"$in": runs.ENDED}}
    for run_id in store.db.runs.distinct("_id", ended):
        feed_jobs.reconcile(store, feed=feed_id)
        runs.delete(store, run_id)
