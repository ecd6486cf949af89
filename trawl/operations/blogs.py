"""Reads or refreshes many blogs at once. Each has a run of its own, so one that fails stops no other."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Event
from typing import Self

from trawl.core.errors import StateError, TrawlError
from trawl.core.store import groups, runs, space, status
from trawl.core.store.connections import Document, Store, is_outage
from trawl.core.store.posts import feed_jobs, feeds
from trawl.core.store.queue import ledger
from trawl.core.store.retrying import RetryingStore
from trawl.core.store.runs import ENDED, Run, State
from trawl.core.verdict import Verdict
from trawl.operations import control, posts_verdict
from trawl.operations.follow import Keeper
from trawl.operations.session import Session
from trawl.producer.inputs.blog_list import ListedBlog
from trawl.producer.plans import blogs

_STARTED_AT_ONCE = 4  # so that MongoDB journals their writes together
_POLL_EVERY = 0.5
_ROOM_EVERY = 500  # blogs, after which a list waits while the disk is full


@dataclass
class Member:
    """One blog of a round."""

    url: str
    find_feed: Callable[[Store], Document | None] = field(repr=False)
    run: Run | None = None  # as it was started, and then as it ended
    error: str | None = None  # why it failed, or could not be started
    is_left_out: bool = False  # its feed has been deleted, or is another member's too

    @property
    def has_ended(self) -> bool:
        return bool(self.error or (self.run and self.run.state in ENDED))


class Round:
    """One pass over each of many blogs. `start` it; or `follow` it to its end, which starts it too.

    `changes` are the fields of PostsOptions that are to differ from those of a blog's last pass.
    """

    def __init__(self, store: Store, members: list[Member], changes: Document, allow_private: bool) -> None:
        self.began = store.now()
        self._store, self._members, self._changes, self._allow_private = store, members, changes, allow_private
        self._by_feed: dict[str, Member] = {}
        self.run: Run | None = None  # stands for the round in a series

    @classmethod
    def of_list(cls, store: Store, listed: Iterable[ListedBlog], changes: Document, *, allow_private: bool) -> Self:
        members = [Member(each.url, partial(blogs.feed_for, listed=each)) for each in listed]
        return cls(store, members, changes, allow_private)

    @classmethod
    def of_all(cls, store: Store, changes: Document, *, allow_private: bool, only: str | None = None) -> Self:
        """Every feed, or the one with the id `only`. Skeletons are filled through the API alone."""
        chosen: Document = {"_id": only} if only else {}
        found = store.db.feeds.find({"type": {"$ne": "skeleton"}} | chosen, ["url"]).sort("added_at")
        members = [Member(each["url"], partial(feeds.get, feed_id=each["_id"])) for each in found]
        return cls(store, members, changes, allow_private)

    @property
    def members(self) -> list[Member]:
        return [each for each in self._members if not each.is_left_out]

    @property
    def unfinished(self) -> list[Run]:
        return [each.run for each in self._members if each.run and not each.has_ended]

    def join(self, series: str, name: str | None = None) -> Run:
        """Have this round be the next run of a series, or carry on as its unfinished one. Call it before starting."""
        self.run, _ = control.open_run(self._store, blogs.RoundPlan(), name, series=series)
        return self.run

    def start(self) -> None:
        """Enqueue every blog, for the workers that are alive."""
        with self._starting() as starts:
            for each in starts:
                each.result()
        self._list_members()

    def follow(
        self, session: Session, stop: Event | None = None, workers: int | None = None
    ) -> Generator[Sequence[str], None, None]:
        """Keep workers running until every blog has ended or `stop` is set. Yields, now and then, why they wait."""
        stop, keeper = stop or Event(), Keeper(session, workers)
        with self._starting() as starts:
            while not all(each.has_ended for each in self.members) and not stop.wait(_POLL_EVERY):
                keeper.check_up("the blogs")
                starts[:] = [each for each in starts if not each.done() or each.result()]  # which raises its error
                try:
                    if not starts:
                        self._list_members()
                    self._note_endings()
                    waiting = self.unfinished
                    keeper.keep({run.queue for run in waiting}, at_once=True)
                    yield self._reasons(keeper, waiting[0]) if waiting else ()
                except Exception as error:
                    if not is_outage(error):
                        raise
                    yield [keeper.outage(error)]
        feed_jobs.reconcile(self._store)
        if self.run and not stop.is_set():
            self._list_members()
            ledger.settle(self._store, self.run.id)

    def pause(self) -> None:
        for run in filter(None, [*self.unfinished, self.run]):
            with suppress(StateError):
                control.pause(self._store, run)

    def verdict(self) -> Verdict:
        members = [(each.run.id if each.run else None, each.error) for each in self.members]
        return posts_verdict.of_round(self._store, members)

    def new_posts(self) -> int:
        added = {"feed": {"$in": list(self._by_feed)}, "added_at": {"$gte": self.began}}
        return self._store.db.posts.count_documents(added | feeds.SHOWN)

    def duplicates(self) -> list[tuple[str, ...]]:
        """The pairs of URLs under which one blog was added."""
        found = self._store.db.feeds.find({"_id": {"$in": list(self._by_feed)}}, ["url", "same_as"])
        return sorted({tuple(sorted((feed["url"], other))) for feed in found for other in feed.get("same_as", [])})

    @contextmanager
    def _starting(self) -> Iterator[list[Future[None]]]:
        leaving = Event()

        def give_up_if_leaving() -> None:
            if leaving.is_set():
                raise TrawlError("the database was away")

        store, pool = RetryingStore(self._store, give_up_if_leaving), ThreadPoolExecutor(_STARTED_AT_ONCE)
        try:
            yield [pool.submit(self._start, store, member, place) for place, member in enumerate(self._members, 1)]
        finally:
            leaving.set()
            pool.shutdown(cancel_futures=True)

    def _start(self, store: Store, member: Member, place: int) -> None:
        try:
            if place % _ROOM_EVERY < _STARTED_AT_ONCE and place >= _ROOM_EVERY:  # so that every thread waits
                store.retry(lambda: space.require(store))
            feed = member.find_feed(store)
            if feed is None or self._by_feed.setdefault(feed["_id"], member) is not member:
                member.is_left_out = True
                return
            plan, run = blogs.plan(store, feed, self._changes, allow_private=self._allow_private)
            if plan:
                is_cancelled = run is not None and run.state is State.CANCELLED
                run = control.start(store, plan, run.name if run else None, fresh=plan.options.force or is_cancelled)
            elif run and run.state is State.PAUSED:
                control.resume(store, run)
            member.run, member.error = run, groups.error_of(run)
        except TrawlError as error:
            member.error = str(error)

    def _list_members(self) -> None:
        """Tell the series' run which blogs it stands for, once all have been started."""
        if self.run and not self.run.planned:
            plan, feed_of = blogs.RoundPlan(), {id(member): feed for feed, member in self._by_feed.items()}
            plan.members = [
                {"name": each.url, "feed": feed_of.get(id(each)), "run": each.run and each.run.id, "error": each.error}
                for each in self.members
            ]
            plan.feed(self._store, self.run)
            self.run = replace(self.run, planned=True)

    def _note_endings(self) -> None:
        watched = {each.run.id: each for each in self._members if each.run and not each.has_ended}
        going = self._store.db.runs.distinct("_id", {"state": {"$in": runs.UNFINISHED}})
        over = list(watched.keys() - going)
        ended = {run.id: run for run in runs.listing(self._store, {"_id": {"$in": over}})}
        for run_id in over:
            watched[run_id].run, watched[run_id].error = ended.get(run_id), groups.error_of(ended.get(run_id))

    def _reasons(self, keeper: Keeper, run: Run) -> list[str]:
        now = runs.brief(self._store, run.id)
        if now and now.state is State.PAUSED:
            return [f"{run.name} has been paused"]
        return keeper.reasons(now, status.of_run(self._store, now)) if now else []
