"""Posts from the links under the blog's path; and, for every source, which listed URLs are to be fetched."""

from collections.abc import Iterator
from functools import partial

from core.blogs.ids import without_tracking
from core.entries import Entry
from core.net import urls
from core.net.fetch.fetcher import Response
from core.parse.html import Markup
from core.store.connections import Document
from core.store.posts import job_urls, posts
from core.store.posts.job_urls import UrlState
from core.store.posts.listed import Mention
from workers.jobs.posts import revising
from workers.jobs.posts.articles.listings import is_listing, is_non_post
from workers.jobs.posts.blog import Blog

HUB = "hub"  # the role of a page that is read only for its links


def first_entries(blog: Blog) -> list[Entry]:
    return [Entry(home, HUB, counted=False) for home in blog.scope.homes[-1:]]


def read(blog: Blog, page: Response) -> list[Entry]:
    if page.body is None:
        return []
    scope, homes = blog.scope, set(map(blog.key, blog.scope.homes))
    hubs, mentions = [], {}
    for url in Markup(page.url, page.body, page.content_type).links:
        key = blog.key(url)
        if key in homes or is_non_post(url) or urls.is_trap(url):
            continue
        is_wanted = scope.keeps(url) and not scope.ignores(url)
        if is_listing(url, scope.folder(url)) and scope.is_under(url) and (blog.options.list_only or not is_wanted):
            hubs.append(Entry(url, HUB, linked=True))
        elif is_wanted:
            mentions[key] = Mention(key, without_tracking(url), "links")
    if not mentions:
        return hubs
    blog.worked("links")
    blog.list(mentions.values())
    if blog.options.list_only:
        return hubs
    kept = {"_id": {"$in": list(mentions)}} | blog.listed.of_pass(blog.job)
    return [*hubs, *due(blog, list(blog.listed.rows.find(kept)), crawls=True)]


def due(blog: Blog, rows: list[Document], *, crawls: bool) -> Iterator[Entry]:
    """The entries for the rows that need fetching. The job hears of them all."""
    stored = posts.by_keys(blog.store, [row["_id"] for row in rows], posts.LIGHT)
    entries, expected = [], []
    for row in rows:
        key, url = row["_id"], urls.resolve(row["url"])
        post = stored.get(key)
        is_hub = crawls and post is not None and post.get("listing", False)
        is_due = is_hub or revising.is_due(row, post, blog.options.force)
        if url and is_due:
            data = {"key": key, "crawls": crawls}
            if post and post["is_full_text"] and "read_at" in post and not (blog.options.force or is_hub):
                data["validators"] = revising.validators(post)
            entries.append(Entry(url, priority=1, linked=row["sources"] == ["links"], data=data))
        elif post and not post.get("deleted") and revising.with_mention(post, row) != {"hints": {}} | post:
            posts.change(blog.store, key, partial(_mentioned, row))
        state = UrlState.RETRIEVING if is_due else UrlState.SKIPPED
        expected.append(job_urls.row(blog.job, blog.feed_id, key, row["url"], state, post))
    job_urls.expect(blog.store, expected)
    return iter(entries)


def _mentioned(row: Document, post: Document | None) -> Document | None:
    return post and revising.with_mention(post, row)
