"""Plans a posts run. Each pass of it is one job of its feed."""

from collections.abc import Iterable
from datetime import timedelta

from trawl.core.blogs.scope import filter_hash
from trawl.core.entries import START, Entry
from trawl.core.jobs.posts import PostsOptions
from trawl.core.store import runs
from trawl.core.store.connections import Document, Store
from trawl.core.store.crawl import frontier
from trawl.core.store.posts import feed_jobs, feeds, listed
from trawl.core.store.posts.feed_jobs import JobState
from trawl.core.store.runs import Run
from trawl.producer.plans.sites import SitePlan

FULL_PASS_EVERY = timedelta(days=7)


class PostsPlan(SitePlan):
    options: PostsOptions
    shared_parts = (*frontier.PARTS, *listed.PARTS)  # so that a thousand blogs cost MongoDB no files

    def __init__(self, url: str, seed: str, options: PostsOptions, feed_id: str | None = None) -> None:
        """Plan a pass over one blog. `url` is as the user wrote it, since a new feed's id is made from that."""
        super().__init__("posts", [seed], options)
        self._url, self._feed_id = url, feed_id
        self._notes: list[str] = []
        self.job = feed_jobs.new_id()

    def entries(self, store: Store, run: Run) -> Iterable[Entry]:
        begins_at_start = self.options.task == "backfill" and not run.details.get("shortcut")
        return [Entry(self.seeds[0], START, counted=False)] if begins_at_start else []

    def reopen(self, store: Store, run: Run) -> bool:
        runs.update(store, run.id, planned=False)  # or it could be found done before it is fed
        return True

    def check_same(self, store: Store, run: Run) -> None:
        super().check_same(store, run)
        if "feed" in run.details:
            feed_jobs.reconcile(store, feed=run.details["feed"])  # while the run still shows how its last pass ended

    def feed(self, store: Store, run: Run) -> None:
        if not self._carries_on(store, run):
            run = self.begin_pass(store, run)
        super().feed(store, run)

    def begin_pass(self, store: Store, run: Run) -> Run:
        feed = self._find_feed(store, run)
        earlier = run.details
        if "job" in earlier:
            runs.update(store, run.id, planned=False)
            feed_jobs.end(store, earlier["job"], JobState.CANCELLED)
            frontier.Frontier(store, run).clear()
        changes: Document = {} if run.source.get("api") else {"options": self.options.to_document()}
        listed.Listed(store, run).prepare()
        feed_jobs.create(store, self.job, feed["_id"], run)
        details = {"feed": feed["_id"], "job": self.job, "view": filter_hash(self.options), "asked": self._asked()}
        # What an earlier pass with the same filters has read to its end need not be read again.
        details["covered"] = earlier.get("covered", {}) if earlier.get("view") == details["view"] else {}
        has_listed = details["covered"].get("feed") or run.source.get("api")  # the API needs no list of its own
        details["covered"]["feed"] = bool(has_listed) and feed.get("paged_through") == details["view"]
        if self.options.task == "backfill":
            # A pass that is cut short leaves a gap behind the feed's first page, so it has to earn this again.
            changes["paged_through"] = None
            if details["covered"]["feed"] and (shortcut := self._shortcut(store, feed)):
                details |= {"shortcut": shortcut, "homes": shortcut["homes"]}
        if changes:
            feeds.update(store, feed["_id"], **changes)
        runs.update(store, run.id, details=details, warnings=[], total=0, created_at=store.now())
        return runs.named(store, run.name)

    def notes(self) -> list[str]:
        return self._notes

    def _find_feed(self, store: Store, run: Run) -> Document:
        seed = self.seeds[0]
        feed = feeds.get(store, self._feed_id or run.details.get("feed", "")) or feeds.known_as(store, seed)
        feed = feed or feeds.create(store, self._url, seed) or feeds.at(store, seed)
        assert feed
        if feed["address"] != seed:
            self._notes = [f"This blog is followed already, as {feed['url']}, so it is the same feed"]
        return feed

    def _shortcut(self, store: Store, feed: Document) -> Document | None:
        """What the last full pass found to be enough to ask, if that was recent and had the same options."""
        shortcut: Document | None = feed.get("shortcut")
        if not shortcut or self.options.force or shortcut["asked"] != [*self._asked(), self.options.feed_only]:
            return None
        return shortcut if store.now() - shortcut["at"] < FULL_PASS_EVERY else None

    def _carries_on(self, store: Store, run: Run) -> bool:
        details = run.details
        return details.get("asked") == self._asked() and feed_jobs.is_open(store, details["job"])

    def _asked(self) -> list[object]:
        options = self.options
        asked: list[object] = [filter_hash(options), options.crawl, options.wayback, options.list_only]
        return [*asked, "render"] if options.render else asked
