"""One pass over a blog, as a task sees it."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from core.blogs import ids
from core.blogs.scope import Scope, prefix_of
from core.jobs.posts import PostsOptions
from core.net.fetch.fetcher import Response
from core.outcomes import Outcome
from core.pieces import in_pieces
from core.store import runs
from core.store.connections import Document
from core.store.posts import feeds
from core.store.posts.listed import Listed, Mention
from workers.crawler.crawl import Crawl
from workers.crawler.sitemaps import has_room

# The roles of entries, besides those of core.entries.
FEED, SNAPSHOT, INDEX, LOOKUP, COPY = "feed", "snapshot", "index", "lookup", "copy"
ARCHIVED = (SNAPSHOT, INDEX, LOOKUP, COPY)


def trouble(response: Response) -> str:
    """Why a page is of no use."""
    if response.outcome is not Outcome.OK:
        return f"{response.outcome.value}: {response.error}"
    if response.challenged:
        return "a bot wall"
    return "too many redirects" if response.location else f"status {response.status}"


class Blog:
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

    def key(self, url: str) -> int:
        return ids.post_key(self.feed_id, url)

    def list(self, mentions: Iterable[Mention]) -> None:
        view = self.crawl.details["view"]
        for piece in in_pieces(mentions, 2000):
            if not has_room(self.crawl, self.listed.size()):
                return
            self.listed.add(piece, self.job, view)

    def worked(self, source: str) -> None:
        if not self.crawl.details.get(f"{source}_worked"):
            self.crawl.remember(**{f"{source}_worked": True})

    def failed(self, source: str, warning: str) -> None:
        self.crawl.warn(warning)
        self.crawl.remember(**{f"{source}_failed": True})


class Outsiders:
    """Counts the URLs that were not the blog's, so that a user who gave the wrong URL can be shown the right one."""

    def __init__(self, blog: Blog) -> None:
        self._blog = blog
        self._prefixes: Counter[str] = Counter()

    def add(self, url: str) -> None:
        if (prefix := prefix_of(url)) in self._prefixes or len(self._prefixes) < 1000:
            self._prefixes[prefix] += 1

    def save(self) -> None:
        self._blog.listed.note_outside(self._prefixes)
