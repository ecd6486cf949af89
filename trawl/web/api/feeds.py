"""/feeds."""

from uuid import UUID

from flask import Response, request

from core.blogs import archive
from core.net import urls
from core.store.connections import Document
from core.store.posts import feeds
from producer.plans import feed_work
from trawl.web.api import jobs, rss, schemas
from trawl.web.api.base import Blueprint, Invalid, among, containing, found, one_page
from trawl.web.context import store

blueprint = Blueprint("feeds", "A feed is a blog's whole history.")


def named(feed_id: UUID) -> Document:
    return found(feeds.get(store(), str(feed_id)), "feed")


@blueprint.endpoint("GET", "/feeds/", 200, schemas.Feeds)
@blueprint.takes(schemas.FeedFilters, "query")
def list_feeds(asked: Document) -> Document:
    """List the feeds"""
    matching = containing(asked, title="title", description="description", url="url")
    matching |= among(asked, id="_id", feed_type="type")
    by_posts = asked["sort"].startswith(("count", "earliest", "latest"))
    stages = (feeds.with_counts(), []) if by_posts else ([], feeds.with_counts())
    envelope, page = one_page(store().db.feeds, matching, asked, schemas.FEED_SORTS, stages)
    return envelope | {"feeds": page}


@blueprint.endpoint("POST", "/feeds/", 201, schemas.FeedWithJob)
@blueprint.takes(schemas.NewFeed)
def create_feed(sent: Document) -> Document:
    """Add a feed or a blog, and start its backfill"""
    wayback = _archive(sent)
    return _fetch(_create(sent, "blog"), sent, wayback)


@blueprint.endpoint("POST", "/feeds/skeleton/", 201, schemas.Feed)
@blueprint.takes(schemas.Skeleton)
def create_skeleton(sent: Document) -> Document:
    """Add an empty feed, to send posts to; nothing is fetched"""
    return _counted(_create(sent, "skeleton")["_id"])


@blueprint.endpoint("GET", "/feeds/<uuid:feed_id>/", 200, schemas.Feed)
def get_feed(feed_id: UUID) -> Document:
    """Show a feed"""
    return _counted(str(feed_id))


@blueprint.endpoint("PATCH", "/feeds/<uuid:feed_id>/", 201, schemas.Feed)
@blueprint.takes(schemas.FeedEdit, required=False)
def edit_feed(sent: Document, feed_id: UUID) -> Document:
    """Change a feed; no refresh undoes it"""
    feeds.edit(store(), str(feed_id), _given(sent))
    return _counted(str(feed_id))


@blueprint.endpoint("DELETE", "/feeds/<uuid:feed_id>/", 204)
def delete_feed(feed_id: UUID) -> None:
    """Delete a feed, with its posts, jobs and runs"""
    feed_work.delete_feed(store(), named(feed_id)["_id"])


@blueprint.endpoint("PATCH", "/feeds/<uuid:feed_id>/fetch/", 201, schemas.FeedWithJob)
@blueprint.takes(schemas.Refresh, required=False)
def refresh_feed(sent: Document, feed_id: UUID) -> Document:
    """Fetch what is new or changed"""
    feeds.edit(store(), str(feed_id), _given(sent))
    return _fetch(named(feed_id), sent, _archive(sent))


@blueprint.endpoint("GET", "/feeds/<uuid:feed_id>/rss/", 200, {"type": "string"}, content_type=rss.MEDIA_TYPE)
@blueprint.takes(schemas.RssPaging, "query")
def get_rss(asked: Document, feed_id: UUID) -> Response:
    """The feed as RSS 2.0, with full text"""
    feed = named(feed_id)
    size = asked.get("page_size", schemas.PAGE_SIZE) if asked else 0
    newest = store().db.posts.find({"feed": feed["_id"]} | feeds.SHOWN, {"text": False, "clues": False})
    page = newest.sort([("pubdate", -1), ("_id", -1)]).skip((asked.get("page", 1) - 1) * size).limit(size)
    answer = Response(rss.document(feed, page, request.url), content_type=f"{rss.MEDIA_TYPE}; charset=utf-8")
    answer.headers["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return answer


def _given(sent: Document) -> Document:
    given = {name: sent[name] for name in ("title", "description", "pretty_url", "source_category") if name in sent}
    return given | ({"description": ""} if given.get("description", "") is None else {})


def _create(sent: Document, feed_type: str) -> Document:
    address, given = urls.to_seed(sent["url"]), {name: value for name, value in _given(sent).items() if value}
    feed = feeds.create(store(), sent["url"], address, feed_type, **given)
    if feed is None:
        other = feeds.at(store(), address) or {}
        raise Invalid({"url": [f"A feed with this URL exists already: {other.get('_id')}."]})
    return feed


def _archive(sent: Document) -> str | None:
    return None if sent["use_feed_url_only"] else archive.address(store().settings.wayback)


def _fetch(feed: Document, sent: Document, wayback: str | None) -> Document:
    job = jobs.start(
        feed,
        "backfill",
        wayback=wayback,
        feed_only=sent["use_feed_url_only"],
        include_remote=sent["include_remote_blogs"],
        force=sent["force_full_fetch"],
        crawl=sent["use_search_index"] or feed.get("options", {}).get("crawl", False),
    )
    return _counted(feed["_id"]) | {"job_id": job["_id"], "job_state": job["state"]}


def _counted(feed_id: str) -> Document:
    return found(next(store().db.feeds.aggregate([{"$match": {"_id": feed_id}}, *feeds.with_counts()]), None), "feed")
