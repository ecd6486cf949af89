"""Finds in three requests that a blog has not changed: robots.txt, a feed that gives update dates, and one sitemap.

Any news or trouble there leads to a full pass, and a full pass leaves the next shortcut with its feed.
"""

from collections.abc import Iterator

from trawl.core.chunks import chunked
from trawl.core.entries import START, Entry, sitemap_entry
from trawl.core.store.connections import Document
from trawl.core.store.posts import feeds, job_urls, posts
from trawl.core.store.posts.job_urls import UrlState
from trawl.values import urls
from trawl.workers.jobs.posts import notices, revising
from trawl.workers.jobs.posts.blog import FEED, BlogPass


def find(blog: BlogPass, details: Document) -> Document | None:
    """The shortcut that a full pass has shown, if any."""
    if not (feed := details.get("dated_feed")) or details.get("crawls") or _had_trouble(details):
        return None
    from_sitemaps = {"job": blog.job, "sitemap": {"$exists": True}, "listing": {"$ne": True}}
    fullest = blog.listed.rows.count_by("sitemap", from_sitemaps).most_common(1)
    sitemaps = [url for url, _ in fullest if urls.origin_of(url) == urls.origin_of(feed["url"])]
    asked = [*details["asked"], blog.options.feed_only]
    found = {"feed": feed, "sitemaps": sitemaps, "listed": _count_listed(blog, sitemaps), "homes": blog.scope.homes}
    return found | {"asked": asked, "at": blog.store.now()}


def ask(_blog: BlogPass, details: Document) -> Iterator[Entry]:
    feed = details["shortcut"]["feed"]
    yield Entry(feed["url"], FEED, counted=False, data={"purpose": feed["purpose"]})
    yield from map(sitemap_entry, details["shortcut"]["sitemaps"])


def judge(blog: BlogPass, details: Document) -> Iterator[Entry]:
    """Set `unchanged` in the details, which ends the pass; or begin a full one."""
    shortcut = details["shortcut"]
    answered = details.get("sitemap_worked") or not shortcut["sitemaps"]
    is_same = (
        details.get("dated_feed") == shortcut["feed"]
        and _count_listed(blog, shortcut["sitemaps"]) >= shortcut["listed"]
    )
    if (
        not (answered and is_same)
        or _had_trouble(details)
        or any(_is_news(blog, shortcut, *pair) for pair in _listed(blog))
    ):
        blog.forget_scope()
        yield Entry(blog.url, START, counted=False)
        return
    for pairs in chunked(_listed(blog), 500):
        rows = [job_urls.row(blog.job, blog.feed_id, r["_id"], r["url"], UrlState.SKIPPED, post) for r, post in pairs]
        job_urls.expect(blog.store, rows)
    feeds.update(blog.store, blog.feed_id, paged_through=details["view"])
    notices.give(blog)
    details["unchanged"] = True


def _count_listed(blog: BlogPass, sitemaps: list[str]) -> int:
    return blog.listed.rows.count({"job": blog.job, "sitemap": {"$in": sitemaps}})


def _had_trouble(details: Document) -> bool:
    return any(details.get(f"{source}_failed") for source in ("feed", "sitemap", "wayback"))


def _listed(blog: BlogPass) -> Iterator[tuple[Document, Document | None]]:
    """What this pass has listed, each with its stored post."""
    listed = blog.listed.rows.find(blog.listed.of_pass(blog.job), {"entry.html": False}, batch_size=500)
    for rows in chunked(listed, 500):
        stored = posts.by_keys(blog.store, [row["_id"] for row in rows], posts.LIGHT)
        yield from ((row, stored.get(row["_id"])) for row in rows)


def _is_news(blog: BlogPass, shortcut: Document, row: Document, post: Document | None) -> bool:
    """Whether a URL is due. One that robots.txt forbids, or that answered with no text, can wait for a full pass."""
    if post and post.get("status") in (200, *revising.GONE):
        post = {"read_at": shortcut["at"]} | post
    is_due = blog.is_due(row, post) or bool(post and post.get("unlisted"))
    url = urls.resolve(row["url"]) if is_due else None
    return url is not None and blog.allows(url)
