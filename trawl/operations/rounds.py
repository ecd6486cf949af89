"""A round: one pass over each of many blogs. Each has a run of its own, so one that fails stops no other."""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from threading import Event

from trawl.core.errors import TrawlError
from trawl.core.jobs.posts import PostsOptions
from trawl.core.store import groups, runs, space
from trawl.core.store.connections import Document, Store
from trawl.core.store.posts import feeds
from trawl.core.store.retrying import RetryingStore
from trawl.core.store.runs import Run, State
from trawl.operations import control
from trawl.producer.inputs.blog_list import BlogList
from trawl.producer.plans import Plan, another_input, blogs, planned
from trawl.producer.plans.posts import PostsPlan

_STARTED_AT_ONCE = 4  # so that MongoDB journals their writes together
_ROOM_EVERY = 500  # blogs, after which a list waits while the disk is full


@dataclass
class Member:
    """One blog of a round."""

    url: str
    find_feed: Callable[[Store], Document | None] = field(repr=False)
    feed: str | None = None  # its id
    run: Run | None = None
    error: str | None = None  # why it could not be started
    is_left_out: bool = False  # its feed has been deleted, or is another member's too


class RoundPlan(Plan):
    """The blogs of a list, or else all feeds. Its run does no work, and stands for theirs: see core.store.groups.

    `changes` are the fields of PostsOptions that are to differ from those of a blog's last pass.
    """

    kind = "posts"
    replans = is_group = True
    shared_parts = PostsPlan.shared_parts

    def __init__(
        self, listed: BlogList | None, changes: Document, *, allow_private: bool, only: str | None = None
    ) -> None:
        self.options, self.source = PostsOptions(), {"seeds": [], "noun": "blog"}
        self._listed, self._changes, self._allow_private, self._only = listed, changes, allow_private, only
        self._members: list[Member] = []
        self._by_feed: dict[str, Member] = {}

    @property
    def members(self) -> list[Member]:
        """As far as they are known."""
        return [each for each in self._members if not each.is_left_out]

    def default_name(self) -> str:
        return f"posts-round-{secrets.token_hex(3)}"

    def check_same(self, store: Store, run: Run) -> None:
        if run.source != self.source:
            raise another_input(run, "blog")

    def distrust(self) -> None:
        self._changes.pop("trusted", None)
        self._allow_private = self._changes.get("allow_private", False)  # and not by another web app's leave

    def notes(self) -> list[str]:
        return self._listed.notes if self._listed else []

    def feed(self, store: Store, run: Run) -> None:
        try:
            self.start(store)
        finally:  # so that pausing the round, as after Ctrl-C, reaches those that were started
            started = [each for each in self.members if each.run or each.error]
            members = [
                {"name": each.url, "feed": each.feed, "run": each.run and each.run.id, "error": each.error}
                for each in started
            ]
            runs.set_details(store, run.id, {"members": members})
        planned(store, run, len(members))

    def start(self, store: Store) -> None:
        """Enqueue every blog, for the workers that are alive."""
        self._members, leaving = self._find_members(store), Event()

        def give_up_if_leaving() -> None:
            if leaving.is_set():
                raise TrawlError("the database was away")

        patient, pool = RetryingStore(store, give_up_if_leaving), ThreadPoolExecutor(_STARTED_AT_ONCE)
        try:
            for started in [
                pool.submit(self._start, patient, each, place) for place, each in enumerate(self._members, 1)
            ]:
                started.result()
        finally:
            leaving.set()
            pool.shutdown(cancel_futures=True)

    def _find_members(self, store: Store) -> list[Member]:
        if self._listed:
            return [Member(each.url, partial(blogs.feed_for, listed=each)) for each in self._listed.blogs]
        # Skeletons are filled through the API alone.
        chosen: Document = {"type": {"$ne": "skeleton"}} | ({"_id": self._only} if self._only else {})
        found = store.db.feeds.find(chosen, ["url"]).sort("added_at")
        return [Member(each["url"], partial(feeds.get, feed_id=each["_id"])) for each in found]

    def _start(self, store: Store, member: Member, place: int) -> None:
        try:
            if place % _ROOM_EVERY < _STARTED_AT_ONCE and place >= _ROOM_EVERY:  # so that every thread waits
                store.retry(lambda: space.require(store))
            feed = member.find_feed(store)
            if feed is None or self._by_feed.setdefault(feed["_id"], member) is not member:
                member.is_left_out = True
                return
            member.feed = feed["_id"]
            plan, run = blogs.plan(store, feed, self._changes, allow_private=self._allow_private)
            if plan:
                is_cancelled = run is not None and run.state is State.CANCELLED
                run = control.start(store, plan, run.name if run else None, fresh=plan.options.force or is_cancelled)
            elif run and run.state is State.PAUSED:
                control.resume(store, run)
            member.run, member.error = run, groups.error_of(run)
        except TrawlError as error:
            member.error = str(error)


def new_posts(store: Store, run: Run) -> int:
    added = {"feed": {"$in": feeds.of_run(run)}, "added_at": {"$gte": run.created_at}}
    return store.db.posts.count_documents(added | feeds.SHOWN)


def duplicates(store: Store, run: Run) -> list[tuple[str, ...]]:
    """The pairs of URLs under which one blog of a round was added."""
    found = store.db.feeds.find({"_id": {"$in": feeds.of_run(run)}}, ["url", "same_as"])
    return sorted({tuple(sorted((feed["url"], other))) for feed in found for other in feed.get("same_as", [])})
