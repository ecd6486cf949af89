"""Decides which listed URLs are to be fetched, whichever source has listed them."""

from collections.abc import Iterator
from functools import partial
from typing import cast

from trawl.core.entries import Entry
from trawl.core.records.posts import StoredPost
from trawl.core.store.connections import Document
from trawl.core.store.posts import job_urls, posts
from trawl.core.store.posts.job_urls import UrlState
from trawl.values import urls
from trawl.workers.jobs.posts import revising
from trawl.workers.jobs.posts.blog import BlogPass


def entries(blog: BlogPass, rows: list[Document], *, crawls: bool) -> Iterator[Entry]:
    """The entries for the rows that need fetching. The job hears of them all. Anchored posts are stored at once."""
    stored = posts.by_keys(blog.store, [row["_id"] for row in rows], posts.LIGHT)
    found, expected = [], []
    for row in rows:
        key, url = row["_id"], urls.resolve(row["url"])
        post = stored.get(key)
        is_hub = crawls and post is not None and post.get("listing", False)
        is_recheck = key in blog.unwatched and not revising.update_dates(row)
        is_due = is_hub or is_recheck or blog.is_due(row, post, force=blog.options.force)
        state = UrlState.RETRIEVING if is_due else UrlState.SKIPPED
        if is_due and "page" in row:
            post, state = blog.change(key, partial(_from_entry, blog, row), blog.job), UrlState.RETRIEVED
        elif url and is_due:
            data = {"key": key, "crawls": crawls}
            if post and post["is_full_text"] and "read_at" in post and not (blog.options.force or is_hub):
                data["validators"] = {} if row.get("paged") else revising.validators(post)
            found.append(Entry(url, priority=1, linked=row["sources"] == ["links"], data=data))
        elif post and not post.get("deleted") and _says_more(row, post):
            blog.change(key, partial(_mentioned, row))
        expected.append(job_urls.row(blog.job, blog.feed_id, key, row["url"], state, post))
    job_urls.expect(blog.store, expected)
    return iter(found)


def add_old_entries(blog: BlogPass, rows: list[Document]) -> None:
    """Give posts that are already stored what the archive's snapshots of the feed say of them."""
    stored = posts.by_keys(blog.store, [row["_id"] for row in rows], posts.LIGHT)

    def edit(row: Document, post: StoredPost | None) -> StoredPost | None:
        return post and blog.with_metadata(revising.with_summary(revising.with_mention(post, row), row))

    for row in rows:
        post = stored.get(row["_id"])
        if post and "entry" in row and "entry" not in post.get("hints", {}) and not post.get("deleted"):
            blog.change(row["_id"], partial(edit, row), blog.job)


def _says_more(row: Document, post: Document) -> bool:
    """Whether a source says something of a post that is not stored yet."""
    return dict(revising.with_mention(cast(StoredPost, post), row)) != {"hints": {}} | post


def _mentioned(row: Document, post: StoredPost | None) -> StoredPost | None:
    return post and revising.with_mention(post, row)


def _from_entry(blog: BlogPass, row: Document, old: StoredPost | None) -> StoredPost | None:
    if old and old.get("deleted"):
        return None
    post = revising.with_mention(old or blog.blank(row["_id"], row["url"]), row)
    return blog.with_metadata(revising.with_entry(post, row) | {"read_at": blog.store.now()})
