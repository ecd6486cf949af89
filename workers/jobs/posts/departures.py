"""Notes the posts that a blog has stopped listing, and those that it lists again."""

from collections.abc import Iterator
from datetime import UTC, datetime

from trawl.core.chunks import chunked
from trawl.core.records.posts import StoredPost
from trawl.core.store.connections import Document
from trawl.core.store.posts import feeds
from trawl.workers.jobs.posts.blog import BlogPass

UNLISTED = "the blog no longer lists it"
MIN_ROLLING_SITEMAP = 100  # posts. A sitemap of this many may hold only the latest
_NEVER = datetime.max.replace(tzinfo=UTC)


def note_returns(blog: BlogPass) -> None:
    """Make a post due if it is listed again. Its page will tell whether it is back."""
    for post, is_listed in _with_listing(blog, {"unlisted": True}):
        if is_listed:
            blog.change(post["_id"], lambda old: old and old | {"unlisted": False, "recheck": True})


def note_departures(blog: BlogPass, details: Document) -> None:
    """Mark the posts that are missing from a source that was read without trouble, and that should still have them."""
    if blog.options.list_only:
        return
    earlier = {"hints.view": details["view"], "manual": False, "unlisted": {"$ne": True}}
    missing, count, oldest = [], 0, _NEVER
    for post, is_listed in _with_listing(blog, earlier):
        if not is_listed:
            missing.append(post)
        elif post["hints"].get("in_sitemap"):
            count, oldest = count + 1, min(oldest, post.get("pubdate") or _NEVER)
    has_sitemap = details.get("sitemap_worked") and not details.get("sitemap_failed") and count
    reaches = [] if details.get("feed_failed") else list(details.get("reach", {}).values())
    reach = max(datetime.fromisoformat(each) if each else _NEVER for each in reaches or [None])
    for post in missing:
        date = post.get("pubdate")
        if post["hints"].get("in_sitemap"):
            has_left = has_sitemap and (count < MIN_ROLLING_SITEMAP or (date and date > oldest))
        else:
            has_left = "feed" in post["sources"] and not post.get("archived") and date and date > reach
        if has_left:
            blog.change(post["_id"], _unlisted, blog.job)


def _unlisted(post: StoredPost | None) -> StoredPost | None:
    return post and post | {"unlisted": True, "vanished": post.get("vanished") or UNLISTED}


def _with_listing(blog: BlogPass, matching: Document) -> Iterator[tuple[Document, bool]]:
    """The feed's matching posts, each with whether this pass has listed it."""
    fields = ["keys", "pubdate", "sources", "archived", "hints.in_sitemap"]
    found = blog.store.db.posts.find({"feed": blog.feed_id} | feeds.SHOWN | matching, fields, batch_size=2000)
    for piece in chunked(found, 2000):
        keys = [key for post in piece for key in post["keys"]]
        listed = set(blog.listed.rows.distinct("_id", {"_id": {"$in": keys}, "job": blog.job}))
        yield from ((post, not listed.isdisjoint(post["keys"])) for post in piece)
