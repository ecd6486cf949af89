"""Fails a job that could read no post, and warns of one that could read few."""

from collections.abc import Iterator

from trawl.core.chunks import chunked
from trawl.core.entries import Entry
from trawl.core.records.posts import StoredPost
from trawl.core.store.connections import Document
from trawl.core.store.posts import feed_answers, feeds, job_urls, posts
from trawl.core.store.posts.job_urls import UrlState
from trawl.values import urls
from trawl.workers.jobs.posts import revising
from trawl.workers.jobs.posts.blog import BlogPass

MAX_WITNESSES = 3
MIN_ALIKE = 3  # posts with one title and one text, before that is taken for a wall


def ask_witnesses(blog: BlogPass, details: Document) -> Iterator[Entry]:
    """Ask for posts that were read before, to tell a blog that refuses us from one with a private or broken post.

    A refresh asks only for what is new or unread, so all its requests may fail although the blog is well; and after a
    refusal it may have nothing to ask, although the blog still refuses.
    """
    answers = feed_answers.of_job(blog.store, blog.job)
    if blog.options.list_only or answers.read or not (answers.refused or blog.feed().get("refuses")):
        return
    whole = {"feed": blog.feed_id, "hints.view": details["view"], "is_full_text": True, "anchored": {"$ne": True}}
    live = {"status": {"$nin": revising.GONE}, "archived": None}
    order = [("error", 1), ("pubdate", -1)]
    for post in blog.store.db.posts.find(whole | live | feeds.SHOWN, posts.LIGHT, sort=order, limit=MAX_WITNESSES):
        if url := urls.resolve(post["link"]):
            row = job_urls.row(blog.job, blog.feed_id, post["_id"], post["link"], UrlState.RETRIEVING, post)
            job_urls.expect(blog.store, [row])
            yield Entry(url, counted=False, data={"key": post["_id"]})


def judge_posts(blog: BlogPass, _details: Document) -> None:
    if blog.options.list_only:
        return
    answers, is_pass = feed_answers.of_job(blog.store, blog.job), blog.options.task == "backfill"
    fault = None
    if answers.read:
        fault = _same_page(blog)
    elif answers.refused or (answers.unread and not (is_pass and feed_answers.has_any_text(blog.store, blog.feed_id))):
        fault = str(answers)
    if is_pass and (fault or answers.read):
        feeds.update(blog.store, blog.feed_id, refuses=bool(fault))
    if fault:
        blog.crawl.stop(fault)
    elif answers.unread and (answers.refused >= answers.read > 0 or answers.unread >= _count_had(blog, answers.read)):
        blog.crawl.warn(str(answers))


def lists_a_post(blog: BlogPass) -> bool:
    """Whether this pass has listed anything but tag pages and the like, counting what the user's dates left out."""
    rows = blog.listed.rows.find({"job": blog.job, "listing": {"$ne": True}}, ["_id"], batch_size=500)
    for keys in chunked((row["_id"] for row in rows), 500):
        stored = posts.by_keys(blog.store, keys, {"keys": True, "listing": True})
        if any(not stored.get(key, {}).get("listing") for key in keys):
            return True
    return False


def _count_had(blog: BlogPass, read: int) -> int:
    return read + job_urls.count_unchanged(blog.store.db.feed_jobs.find_one({"_id": blog.job}) or {})


def _same_page(blog: BlogPass) -> str | None:
    """What is wrong, if every post that was read gave one and the same page. They are then to be read again."""
    everything = blog.store.db.posts
    read = {"feed": blog.feed_id, "jobs": blog.job, "marks.0": {"$exists": True}, "error": None} | feeds.SHOWN
    first = list(everything.find(read, ["marks", "title"], limit=MIN_ALIKE))
    if len(first) < MIN_ALIKE or everything.find_one(read | {"marks": {"$ne": first[0]["marks"]}}, ["_id"]):
        return None
    again: StoredPost = {"recheck": True, "etag": None, "modified_header": None}
    keys = everything.distinct("_id", read)
    for key in keys:
        blog.change(key, lambda post: post and post | again)
    return f"all {len(keys):,} posts gave the very same page, as a bot wall, a login or an app without --render does"
