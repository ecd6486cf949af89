"""Warns of what the user would otherwise miss: a blog that was added twice, and a date filter that could not apply."""

from trawl.core.blogs import ids
from trawl.core.store.connections import Document
from trawl.core.store.posts import feeds, posts
from trawl.core.text import counted
from trawl.values import urls
from trawl.workers.jobs.posts.blog import BlogPass

_POSTS_COMPARED = 10  # posts


def give(blog: BlogPass) -> None:
    _of_duplicates(blog)
    _of_undated(blog)


def _of_duplicates(blog: BlogPass) -> None:
    feed = blog.feed()
    same = [other for other in feeds.of_same_blog(blog.store, feed) if _shares_posts(blog, other)]
    for other in same:
        later = max(feed, other, key=lambda each: each["added_at"])
        blog.crawl.warn(
            f"this blog was also added as {other['url']}, so its posts are stored twice. The earlier feed has the "
            f"longer history, so to keep only one, delete {later['url']}: DELETE /api/v1/feeds/{later['_id']}/"
        )
    if (named := [other["url"] for other in same]) != feed.get("same_as", []):
        feeds.update(blog.store, blog.feed_id, same_as=named)


def _shares_posts(blog: BlogPass, other: Document) -> bool:
    """Whether it has one of this feed's newest posts. The feeds of two categories share only their front page."""
    newest = posts.newest(blog.store, blog.feed_id, _POSTS_COMPARED)
    links = (post["link"] if post.get("anchored") else urls.resolve(post["link"]) for post in newest)
    keys = [ids.post_key(other["_id"], link) for link in links if link]
    return any(post["shown"] for post in posts.by_keys(blog.store, keys, {"keys": True, "shown": True}).values())


def _of_undated(blog: BlogPass) -> None:
    options = blog.options
    if options.lastmod_min and not options.published_after:
        unjudged = {"sitemap": {"$exists": True}, "lastmod": {"$exists": False}, "listing": {"$ne": True}}
        if count := blog.listed.rows.count(blog.listed.of_pass(blog.job) | unjudged):
            blog.crawl.warn(
                f"--lastmod_min had no effect on {counted(count, 'URL')} for which the sitemap gives no lastmod; "
                "--published-after goes by the post's own date"
            )
    undated = {"feed": blog.feed_id, "pubdate": None} | feeds.SHOWN
    if options.published_after and (count := blog.store.db.posts.count_documents(undated)):
        blog.crawl.warn(f"--published-after kept {counted(count, 'post')} without a date")
