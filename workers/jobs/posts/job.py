"""The posts job's hooks on the site crawler: each entry goes to the source or the reader that its role names."""

from http import HTTPStatus
from typing import Any

from trawl.core.entries import PAGE, SITEMAP, START, Entry
from trawl.core.jobs.posts import PostsOptions
from trawl.core.net.fetch.fetcher import Body, Response, keep_html
from trawl.core.store.connections import Document
from trawl.core.store.posts import feed_jobs
from trawl.workers.crawler.crawl import Crawl
from trawl.workers.crawler.job import Request, SiteJob, Visit, basic_record
from trawl.workers.crawler.kind import SiteKind
from trawl.workers.jobs.posts import feed_source, links_source, phases, sitemap_source, start, wayback_source
from trawl.workers.jobs.posts.articles.listings import is_login_wall
from trawl.workers.jobs.posts.blog import ARCHIVED, COPY, FEED, INDEX, LOOKUP, SNAPSHOT, BlogPass, trouble
from trawl.workers.jobs.posts.links_source import HUB
from trawl.workers.jobs.posts.reading import REDIRECTS, PostReader


class PostsCrawler(SiteJob):
    options_type = PostsOptions
    explores = False  # scrolling can append the next post

    def __init__(self, crawl: Crawl) -> None:
        super().__init__(crawl)
        self._blog = BlogPass(crawl)
        self._reader = PostReader(self._blog)
        feed_jobs.begin(crawl.store, self._blog.job)

    def obeys_robots(self, entry: Entry) -> bool:
        """The archive's API is meant for programs."""
        return entry.role not in ARCHIVED and super().obeys_robots(entry)

    def is_page(self, entry: Entry) -> bool:
        return entry.role in (PAGE, HUB, START)

    def request(self, entry: Entry) -> Request:
        # A shell that has not changed says nothing of what its scripts load.
        validators = None if self._blog.options.render else entry.data.get("validators")
        min_timeout = wayback_source.TIMEOUT if entry.role in ARCHIVED else 0
        return Request(entry.url, validators or {}, follow=REDIRECTS, min_timeout=min_timeout)

    def consume(self, entry: Entry, response: Response, body: Body) -> Any:
        if entry.role in (PAGE, HUB, COPY):
            keep_html(response, body)
        elif response.succeeded and entry.role == SITEMAP:
            return sitemap_source.consume(self._blog, entry, response, body)
        elif response.succeeded:
            body.keep()
        return None

    def answered(self, entry: Entry, response: Response) -> None:
        if entry.role in ARCHIVED:
            wayback_source.pace(self._blog, entry, response)

    def insists(self, entry: Entry, response: Response) -> bool:
        return entry.role in ARCHIVED and wayback_source.may_pass(entry, response)

    def read(self, entry: Entry, response: Response) -> Visit:
        blog = self._blog
        if response.status == HTTPStatus.UNAUTHORIZED or (response.hops and is_login_wall(response.url)):
            blog.note("wants_login")
        if entry.role == PAGE:
            found = wayback_source.look_up(blog, entry) if self._reader.read(entry, response) else []
            found += links_source.read(blog, response) if entry.data.get("crawls") else []
            return Visit(dict(basic_record(entry, response)), found)
        readers = {
            START: lambda: start.read(blog, entry, response),
            SITEMAP: lambda: sitemap_source.read(blog, entry, response),
            FEED: lambda: feed_source.read(blog, entry, response),
            HUB: lambda: links_source.read(blog, response),
            INDEX: lambda: wayback_source.read_index(blog, entry, response),
            SNAPSHOT: lambda: feed_source.read_snapshot(blog, entry, response),
            LOOKUP: lambda: wayback_source.read_lookup(blog, entry, response),
            COPY: lambda: self._reader.read_copy(entry, response),
        }
        return Visit(found=readers[entry.role]() or ())

    def failed(self, entry: Entry, response: Response) -> Document | None:
        if entry.role != PAGE:
            self._blog.failed(entry.role, f"{entry.url} was given up ({response.error})")
            return None
        self._reader.fail(entry, response, trouble(response))
        return dict(basic_record(entry, response))

    def drained(self) -> bool:
        return phases.advance(self._blog)


KIND = SiteKind(PostsCrawler)
