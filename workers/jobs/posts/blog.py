"""One pass over a blog, as a task sees it."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import cached_property
from typing import cast

from trawl.core.blogs import ids
from trawl.core.blogs.scope import Scope, is_before, prefix_of
from trawl.core.chunks import chunked
from trawl.core.jobs.posts import PostsOptions
from trawl.core.net.fetch.fetcher import Response
from trawl.core.outcomes import Outcome
from trawl.core.records.posts import StoredPost
from trawl.core.store import runs
from trawl.core.store.connections import Document
from trawl.core.store.posts import feeds, posts
from trawl.core.store.posts.listed import Listed, Mention, stated_date
from trawl.workers.crawler.crawl import Crawl
from trawl.workers.crawler.sitemaps import has_room
from trawl.workers.jobs.posts import revising

# The roles of entries, besides those of trawl.core.entries.
FEED, SNAPSHOT, INDEX, LOOKUP, COPY = "feed", "snapshot", "index", "lookup", "copy"
ARCHIVED = (SNAPSHOT, INDEX, LOOKUP, COPY)
_MAX_OFFSET = timedelta(hours=14)  # a feed's date is often in UTC, and the post's own day may be the next
Edit = Callable[[StoredPost | None], StoredPost | None]


def trouble(response: Response) -> str:
    """Why a page is of no use."""
    if response.outcome is not Outcome.OK:
        return f"{response.outcome.value}: {response.error}"
    if response.challenged:
        return "a bot wall"
    return "too many redirects" if response.location else f"status {response.status}"


class BlogPass:
    def __init__(self, crawl: Crawl) -> None:
        assert isinstance(crawl.options, PostsOptions)
        self.crawl, self.store, self.options = crawl, crawl.store, crawl.options
        self.feed_id: str = crawl.details["feed"]
        self.job: str = crawl.details["job"]
        self.url: str = crawl.run.source["seeds"][0]
        self.listed = Listed(crawl.store, crawl.run)

    def details(self) -> Document:
        """The run's details, read afresh: another worker may have written them a moment ago."""
        run = runs.brief(self.store, self.crawl.run.id)
        return run.details if run else {}

    def feed(self) -> Document:
        return feeds.get(self.store, self.feed_id) or {}

    @cached_property
    def scope(self) -> Scope:
        """Which URLs are the blog's. Not to be asked for before the start page has been read."""
        return Scope(self.details().get("homes") or [self.url], self.options)

    def forget_scope(self) -> None:
        """Have `scope` made again, since the start page may say that the blog has moved."""
        self.__dict__.pop("scope", None)

    @cached_property
    def profile(self) -> revising.SiteProfile:
        return revising.SiteProfile.of(self.feed())

    @cached_property
    def unwatched(self) -> set[int]:
        """The keys of the recent posts that this pass asks for again."""
        newest = posts.newest(self.store, self.feed_id, revising.MAX_RECHECKED)
        again = revising.unwatched(newest, self.store.now())
        began = self.crawl.run.created_at
        return {
            key
            for post in again
            if post.get("read_at", began) < began and not post.get("anchored")
            for key in post["keys"]
        }

    def is_due(self, row: Document, post: Document | None, *, force: bool = False) -> bool:
        """Whether a listed URL is new, changed, or still without its text, and not left out by --published-after."""
        if post and post.get("published"):
            if self._is_too_early(post["published"]):
                return False
        elif self._is_too_early(stated_date(row), _MAX_OFFSET):
            return False
        return revising.is_due(row, post, force or bool(post and post.get("early")))

    def change(self, key: int, edit: Edit, job: str | None = None) -> Document | None:
        """Store what `edit` makes of the post under `key`, as `posts.change` does, with its fields checked by mypy."""
        return posts.change(self.store, key, cast(Callable[[Document | None], Document | None], edit), job)

    def blank(self, key: int, link: str) -> StoredPost:
        return cast(StoredPost, posts.blank(self.feed_id, key, link))

    def with_metadata(self, post: StoredPost) -> StoredPost:
        """Choose a post's title, date and the rest. A new post from before --published-after stays out of the feed."""
        post = post.copy()
        post.pop("early", None)
        post = revising.with_metadata(post, self.profile)
        is_early = "id" not in post and not post["manual"] and self._is_too_early(post.get("published"))
        return post | {"shown": False, "early": True} if is_early else post

    def _is_too_early(self, published: str | None, margin: timedelta = timedelta()) -> bool:
        least = self.options.published_after
        return bool(least and published and is_before(datetime.fromisoformat(published) + margin, least))

    def allows(self, url: str) -> bool:
        """Whether robots.txt allows a URL, as far as is known."""
        robots = None if self.options.ignore_robots else self.crawl.robots(url)
        return robots is None or robots.allows(url, self.options.robot)

    def key(self, url: str) -> int:
        return ids.post_key(self.feed_id, url)

    def list(self, mentions: Iterable[Mention]) -> None:
        view = self.crawl.details["view"]
        for piece in chunked(mentions, 2000):
            if not has_room(self.crawl, self.listed.size()):
                return
            self.listed.add(piece, self.job, view)

    def worked(self, source: str) -> None:
        self.note(f"{source}_worked")

    def note(self, flag: str) -> None:
        if not self.crawl.details.get(flag):
            self.crawl.remember(**{flag: True})

    def failed(self, source: str, warning: str) -> None:
        self.crawl.warn(warning)
        self.crawl.remember(**{f"{source}_failed": warning})


class Outsiders:
    """Counts the URLs that were not the blog's, so that a user who gave the wrong URL can be shown the right one."""

    def __init__(self, blog: BlogPass) -> None:
        self._blog = blog
        self._prefixes: Counter[str] = Counter()

    def add(self, url: str) -> None:
        if (prefix := prefix_of(url)) in self._prefixes or len(self._prefixes) < 1000:
            self._prefixes[prefix] += 1

    def save(self) -> None:
        self._blog.listed.note_outside(self._prefixes)
