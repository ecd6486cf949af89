"""What the API takes and gives. The OpenAPI document is made from these."""

from collections.abc import Iterable
from typing import Any

from marshmallow import EXCLUDE, Schema, ValidationError, fields, validate, validates_schema

from core.store.posts.feed_jobs import JobState
from core.store.posts.feeds import TYPES
from trawl.web.api.fields import Boolean, Link, Moment, Several, Text

PAGE_SIZE, MAX_PAGE_SIZE, MAX_POSTED = 50, 1000, 5000
# What each list can be sorted by, and its stored name.
FEED_SORTS = {
    "datetime_added": "added_at", "title": "title", "url": "url", "count_of_posts": "count",
    "earliest_item_pubdate": "earliest", "latest_item_pubdate": "latest",
}  # fmt: skip
POST_SORTS = {"pubdate": "pubdate", "title": "title", "datetime_updated": "updated_at", "datetime_added": "added_at"}
JOB_SORTS = {"run_datetime": "at", "state": "state"}
ONE_POST = ["title", "link", "pubdate"]
_STATES = [state.value for state in JobState]


def _about(text: str) -> dict[str, Any]:
    return {"metadata": {"description": text}}


def _id(attribute: str | None = None, **options: Any) -> fields.String:
    return fields.String(attribute=attribute, required=True, metadata={"format": "uuid"}, **options)


def _maybe(kind: Any, attribute: str | None = None) -> Any:
    return kind(attribute=attribute, required=True, allow_none=True, dump_default=None)


def _sort(names: Iterable[str], default: str) -> fields.String:
    choices = [f"{name}_{way}" for name in names for way in ("descending", "ascending")]
    return fields.String(load_default=default, validate=validate.OneOf(choices))


class Sent(Schema):
    class Meta:
        unknown = EXCLUDE  # history4feed's clients send fields that mean nothing here


class Error(Schema):
    code = fields.Integer(required=True)
    message = fields.String(required=True)
    details = fields.Dict(**_about("For each bad field, what is wrong with it."))


class Paging(Schema):
    page = fields.Integer(load_default=1, validate=validate.Range(1, 10**9))
    page_size = fields.Integer(
        load_default=PAGE_SIZE, validate=validate.Range(1), **_about(f"More than {MAX_PAGE_SIZE} counts as that.")
    )


class Page(Schema):
    page_size = fields.Integer(required=True)
    page_number = fields.Integer(required=True)
    page_results_count = fields.Integer(required=True)
    total_results_count = fields.Integer(required=True)


class Feed(Schema):
    id = _id("_id")
    url = fields.String(required=True)
    title = fields.String(required=True)
    description = fields.String(required=True)
    pretty_url = _maybe(fields.String)
    feed_type = fields.String(attribute="type", required=True, validate=validate.OneOf(TYPES))
    count_of_posts = fields.Integer(attribute="count", required=True)
    earliest_item_pubdate = _maybe(Moment, "earliest")
    latest_item_pubdate = _maybe(Moment, "latest")
    datetime_added = Moment(attribute="added_at", required=True)
    source_category = fields.List(fields.String(), required=True, dump_default=list)


class FeedWithJob(Feed):
    job_id = _id()
    job_state = fields.String(required=True, validate=validate.OneOf(_STATES))


class Feeds(Page):
    feeds = fields.List(fields.Nested(Feed), required=True)


class FeedFilters(Paging):
    sort = _sort(FEED_SORTS, "datetime_added_descending")
    title = Text()
    description = Text()
    url = Text()
    id = Several(fields.UUID())
    feed_type = Several(fields.String(validate=validate.OneOf(TYPES)))


class _Categorised(Sent):
    source_category = fields.List(Text(200), validate=validate.Length(max=100), **_about("Stored and shown."))


class FeedEdit(_Categorised):
    title = Text(shortest=1)
    description = Text(10_000, allow_none=True)
    pretty_url = Link(allow_none=True)


class Skeleton(FeedEdit):
    url = Link(required=True)
    title = Text(shortest=1, required=True)


class Refresh(_Categorised):
    use_feed_url_only = Boolean(load_default=True, **_about("Leave out the archive, the sitemaps and the links."))
    include_remote_blogs = Boolean(load_default=False, **_about("Keep the feed's entries that are on other domains."))
    force_full_fetch = Boolean(load_default=False, **_about("Fetch every post again, changed or not."))
    use_search_index = Boolean(
        load_default=False, **_about("No search engine is asked. The blog's own links are followed instead.")
    )
    use_scrapfly_asp = Boolean(load_default=False, **_about("No effect: Trawl does not try to get past a bot wall."))


class NewFeed(FeedEdit, Refresh):
    url = Link(required=True, about="A feed, or a blog.")
    use_feed_url_only = Boolean(load_default=False, **_about("Leave out the archive, the sitemaps and the links."))


class Post(Schema):
    id = _id()
    feed_id = _id("feed")
    profile_id = _maybe(fields.String)
    datetime_added = Moment(attribute="added_at", required=True, exact=True)
    datetime_updated = Moment(attribute="updated_at", required=True, exact=True)
    title = fields.String(required=True)
    description = fields.String(attribute="html", required=True, **_about("The article, as clean HTML."))
    link = fields.String(required=True)
    pubdate = _maybe(Moment)
    author = _maybe(fields.String)
    is_full_text = fields.Boolean(required=True)
    content_type = _maybe(fields.String)
    added_manually = fields.Boolean(attribute="manual", required=True)
    categories = fields.List(fields.String(), required=True)
    sources = fields.List(fields.String(), required=True, **_about("sitemap, feed, links, wayback or manual."))


class Posts(Page):
    posts = fields.List(fields.Nested(Post), required=True)


class PostFilters(Paging):
    sort = _sort(POST_SORTS, "pubdate_descending")
    title = Text()
    description = Text()
    link = Text()
    feed_id = Several(fields.UUID())
    job_id = Several(fields.UUID(), **_about("The posts that this job added or changed."))
    pubdate_min = Moment()
    pubdate_max = Moment(ends_day=True)
    updated_after = Moment()


class RssPaging(Schema):
    page = fields.Integer(validate=validate.Range(1, 10**9))
    page_size = fields.Integer(validate=validate.Range(1, 10**9), **_about("With neither, the feed has every post."))


class PostEdit(Sent):
    title = Text(shortest=1)
    pubdate = Moment()
    author = Text(allow_none=True)
    categories = fields.List(Text(200), validate=validate.Length(max=100))


class NewPost(PostEdit):
    title = Text(shortest=1, required=True)
    link = Link(required=True)
    pubdate = Moment(required=True)


class NewPosts(PostEdit):
    """One post, or several under `posts`."""

    link = Link()
    posts = fields.List(fields.Nested(NewPost), validate=validate.Length(1, MAX_POSTED))

    @validates_schema(skip_on_field_errors=False, pass_original=True)
    def _is_whole(self, _: Any, sent: Any, **__: Any) -> None:
        if isinstance(sent, dict) and "posts" not in sent:
            lacking = [name for name in ONE_POST if name not in sent]
            if lacking:
                raise ValidationError({name: ["Missing data for required field."] for name in lacking})


class JobUrl(Schema):
    url = fields.String(required=True)
    id = _id(allow_none=True, dump_default=None)


class FailedUrl(JobUrl):
    error = _maybe(fields.String)


class JobUrls(Schema):
    retrieved = fields.List(fields.Nested(JobUrl), required=True)
    retrieving = fields.List(fields.Nested(JobUrl), required=True)
    skipped = fields.List(fields.Nested(JobUrl), required=True)
    cancelled = fields.List(fields.Nested(JobUrl), required=True)
    timed_out = fields.List(fields.Nested(JobUrl), required=True)
    failed = fields.List(fields.Nested(FailedUrl), required=True)


class Job(Schema):
    id = _id("_id")
    feed_id = _id("feed")
    state = fields.String(required=True, validate=validate.OneOf(_STATES))
    run_datetime = Moment(attribute="at", required=True)
    completion_time = _maybe(Moment, "ended_at")
    count_of_items = fields.Integer(attribute="count", required=True)
    urls = fields.Nested(JobUrls, required=True)
    error = _maybe(fields.String)
    warnings = fields.List(fields.String(), required=True)
    run = fields.String(attribute="run_name", required=True, **_about("Its name in `trawl status`."))


class PostJob(Job):
    post_id = fields.String(metadata={"format": "uuid", "description": "Where a single post was sent."})


class Jobs(Page):
    jobs = fields.List(fields.Nested(Job), required=True)


class JobFilters(Paging):
    sort = _sort(JOB_SORTS, "run_datetime_descending")
    feed_id = Several(fields.UUID())
    post_id = Several(fields.UUID())
    state = Several(fields.String(validate=validate.OneOf(_STATES)))
