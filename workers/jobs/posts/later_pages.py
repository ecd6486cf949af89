"""Fetches the rest of a post that is split into pages."""

from trawl.core.entries import Entry
from trawl.core.net.fetch.fetcher import Response, keep_html
from trawl.core.outcomes import Outcome
from trawl.core.store.posts import posts
from trawl.values.urls import MAX_REDIRECTS
from trawl.workers.crawler.job import Request
from trawl.workers.jobs.posts.articles import pagination
from trawl.workers.jobs.posts.articles.pages import Article, joined, read_article
from trawl.workers.jobs.posts.blog import BlogPass, trouble
from trawl.workers.jobs.posts.revising import GONE

MAX_PAGES = 50


def read(blog: BlogPass, first: str, article: Article, *, is_split: bool) -> tuple[Article, str | None]:
    """The article with its later pages, and why it is incomplete for now, if it is.

    `is_split` says that it has later pages whether or not it links to them. Some WordPress themes do not.
    """
    while True:
        number = article.pages + 1
        linked = pagination.linked_page(article.numbered, first, number)
        if not (linked or is_split):
            return article, None
        if number > MAX_PAGES:
            blog.crawl.warn_of(f"only the first {MAX_PAGES} pages were read of", first)
            return article, None
        url = linked or pagination.wordpress_page(first, number)
        page = blog.crawl.fetch(Entry(url), Request(url, follow=MAX_REDIRECTS if linked else 0), keep_html)
        if _may_pass(page):
            return (
                article,
                f"its page {number} could not be read ({'it broke off' if page.succeeded else trouble(page)})",
            )
        if linked and not page.succeeded:
            blog.crawl.warn_of("a later page could not be read of", f"{first} ({trouble(page)})")
        if not (
            page.is_page and (more := joined(article, read_article(page.body or b"", page.url, page.content_type)))
        ):
            return article, None
        article = more


def is_one(blog: BlogPass, url: str) -> bool:
    """Whether a URL is a later page of a stored post."""
    parts = pagination.split(url)
    first = parts and posts.by_key(blog.store, blog.key(parts[0]))
    return bool(parts and first and first.get("pages", 1) >= parts[1])


def _may_pass(page: Response) -> bool:
    is_final = page.status in GONE or page.location or page.outcome is Outcome.BLOCKED
    return page.lacks_end or not (page.succeeded or is_final)
