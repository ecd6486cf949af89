"""The posts job's hooks on the site crawler: each entry goes to the source or the reader that its role names."""

from typing import Any

from core.blogs import archive
from core.entries import PAGE, SITEMAP, START, Entry
from core.jobs.posts import PostsOptions
from core.net.fetch.fetcher import Body, Response, keep_html
from core.store.connections import Document
from core.store.posts import feed_jobs
from workers.crawler.crawl import Crawl
from workers.crawler.job import Request, SiteJob, Visit, basic_record
from workers.crawler.kind import SiteKind
from workers.jobs.posts import feed_source, links_source, phases, sitemap_source, start, wayback_source
from workers.jobs.posts.blog import ARCHIVED, COPY, FEED, INDEX, LOOKUP, SNAPSHOT, Blog, trouble
from workers.jobs.posts.links_source import HUB
from workers.jobs.posts.reading import REDIRECTS, Reader

PUBLIC_ARCHIVE_DELAY = 4.0  # seconds: it is a charity, and turns faster clients away


class Posts(SiteJob):
    options_type = PostsOptions

    def __init__(self, crawl: Crawl) -> None:
        super().__init__(crawl)
        self._blog = Blog(crawl)
        self._reader = Reader(self._blog)
        feed_jobs.begin(crawl.store, self._blog.job)

    def obeys_robots(self, entry: Entry) -> bool:
        """The archive's API is meant for programs."""
        return entry.role not in ARCHIVED and super().obeys_robots(entry)

    def request(self, entry: Entry) -> Request:
        return Request(entry.url, entry.data.get("validators") or {}, follow=REDIRECTS)

    def consume(self, entry: Entry, page: Response, body: Body) -> Any:
        if entry.role in (PAGE, HUB, COPY):
            keep_html(page, body)
        elif page.succeeded and entry.role == SITEMAP:
            return sitemap_source.consume(self._blog, entry, page, body)
        elif page.succeeded:
            body.keep()
        return None

    def answered(self, entry: Entry, page: Response) -> None:
        if entry.role in ARCHIVED and self._blog.options.wayback == archive.PUBLIC:
            self.crawl.slow(entry.site, PUBLIC_ARCHIVE_DELAY, lasting=60)

    def read(self, entry: Entry, page: Response) -> Visit:
        blog = self._blog
        if entry.role == PAGE:
            found = wayback_source.look_up(blog, entry) if self._reader.read(entry, page) else []
            found += links_source.read(blog, page) if entry.data.get("crawls") else []
            return Visit(basic_record(entry, page), found)
        readers = {
            START: lambda: start.read(blog, entry, page),
            SITEMAP: lambda: sitemap_source.read(blog, entry, page),
            FEED: lambda: feed_source.read(blog, entry, page),
            HUB: lambda: links_source.read(blog, page),
            INDEX: lambda: wayback_source.read_index(blog, entry, page),
            SNAPSHOT: lambda: feed_source.read_snapshot(blog, entry, page),
            LOOKUP: lambda: wayback_source.read_lookup(blog, entry, page),
            COPY: lambda: self._reader.read_copy(entry, page),
        }
        return Visit(found=readers[entry.role]() or ())

    def failed(self, entry: Entry, page: Response) -> Document | None:
        if entry.role != PAGE:
            self._blog.failed(entry.role, f"{entry.url} was given up ({page.error})")
            return None
        self._reader.fail(entry, page, trouble(page))
        return basic_record(entry, page)

    def drained(self) -> bool:
        return phases.advance(self._blog)


KIND = SiteKind(Posts)
