"""What the API takes and gives. The OpenAPI document is made from these."""

from typing import Any

from marshmallow import EXCLUDE, Schema, ValidationError, fields, validate, validates_schema

from trawl.core.store.posts.feed_jobs import JobState
from trawl.core.store.posts.feeds import TYPES
from trawl.web.api.fields import Boolean, Categories, Link, Moment, Text

PAGE_SIZE, MAX_PAGE_SIZE, MAX_POSTED = 50, 1000, 5000
ONE_POST = ["title", "link", "pubdate"]
_NO_SCRAPFLY = "Stored and shown, with no effect: Trawl does not try to get past a bot wall."
_FEED_ONLY = "Leave out the archive, the sitemaps and the links."
STATES = [state.value for state in JobState]


def about(text: str) -> dict[str, Any]:
    return {"metadata": {"description": text}}


def _id(attribute: str | None = None, **options: Any) -> fields.String:
    return fields.String(attribute=attribute, required=True, metadata={"format": "uuid"}, **options)


def _maybe(kind: Any, attribute: str | None = None) -> Any:
    return kind(attribute=attribute, required=True, allow_none=True, dump_default=None)


class Sent(Schema):
    class Meta:
        unknown = EXCLUDE  # history4feed's clients send fields that mean nothing here


class Error(Schema):
    code = fields.Integer(required=True)
    message = fields.String(required=True)
    details = fields.Dict(**about("For each bad field, what is wrong with it."))


class Paging(Schema):
    page = fields.Integer(load_default=1, validate=validate.Range(1, 10**9))
    page_size = fields.Integer(
        load_default=PAGE_SIZE, validate=validate.Range(1), **about(f"More than {MAX_PAGE_SIZE} counts as that.")
    )


class Envelope(Schema):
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
    datetime_modified = Moment(attribute="modified_at", required=True, **about("When a caller last changed it."))
    source_category = Categories(required=True, dump_default=list)
    use_scrapfly_asp = fields.Boolean(required=True, dump_default=False)


class FeedWithJob(Feed):
    job_id = _id()
    job_state = fields.String(required=True, validate=validate.OneOf(STATES))


class Feeds(Envelope):
    feeds = fields.List(fields.Nested(Feed), required=True)


class _Categorised(Sent):
    source_category = Categories()


class FeedEdit(_Categorised):
    title = Text(allow_none=True, about="Null or empty brings the blog's own title back.")
    description = Text(10_240, allow_none=True)
    pretty_url = Link(allow_none=True)
    use_scrapfly_asp = Boolean(**about(_NO_SCRAPFLY))


class Skeleton(FeedEdit):
    url = Link(required=True)
    title = Text(shortest=1, required=True)


class Refresh(_Categorised):
    use_feed_url_only = Boolean(**about(f"{_FEED_ONLY} By default true, but for a `blog` or `search_index` feed."))
    use_wayback_machine = Boolean(
        **about("By default it is asked unless `use_feed_url_only` is true, or the blog may be private.")
    )
    include_remote_blogs = Boolean(load_default=False, **about("Keep the feed's entries that are on other domains."))
    force_full_fetch = Boolean(load_default=False, **about("Fetch every post again, changed or not."))
    use_search_index = Boolean(
        load_default=False, **about("No search engine is asked. The blog's own links are followed instead.")
    )
    use_scrapfly_asp = Boolean(**about(_NO_SCRAPFLY))


class NewFeed(FeedEdit, Refresh):
    url = Link(required=True, about="A feed, or a blog.")
    use_feed_url_only = Boolean(load_default=False, **about(_FEED_ONLY))


class Post(Schema):
    id = _id()
    feed_id = _id("feed")
    profile_id = _maybe(fields.String)
    datetime_added = Moment(attribute="added_at", required=True, exact=True)
    datetime_updated = Moment(attribute="updated_at", required=True, exact=True)
    title = fields.String(required=True)
    description = fields.String(attribute="html", required=True, **about("The article, as clean HTML."))
    link = fields.String(required=True)
    pubdate = _maybe(Moment)
    published = fields.String(
        required=True, allow_none=True, dump_default=None, **about("`pubdate` in the post's own offset.")
    )
    author = _maybe(fields.String)
    is_full_text = fields.Boolean(required=True)
    content_type = _maybe(fields.String)
    added_manually = fields.Boolean(attribute="manual", required=True)
    categories = fields.List(fields.String(), required=True)
    sources = fields.List(fields.String(), required=True, **about("sitemap, feed, links, wayback or manual."))


class FoundPost(Post):
    score = fields.Float(attribute="found.score", **about("With `q`: how well it matches."))
    snippet = fields.String(
        attribute="found.snippet", **about("With `q`: the passage that matches best, as plain text.")
    )
    marks = fields.List(
        fields.List(fields.Integer()),
        attribute="found.marks",
        **about("With `q`: each match's start and end in `snippet`."),
    )


class Posts(Envelope):
    posts = fields.List(fields.Nested(FoundPost), required=True)
    notes = fields.List(fields.String(), **about("With `q`: what the search could not check."))


class PostValues(Sent):
    title = Text(shortest=1)
    pubdate = Moment()
    author = Text(allow_none=True)
    categories = fields.List(Text(200), validate=validate.Length(max=100))


class PostEdit(PostValues):
    title = Text(allow_none=True, about="Null or empty brings the page's own title back.")


class NewPost(PostValues):
    title = Text(shortest=1, required=True)
    link = Link(required=True)
    pubdate = Moment(required=True)


class NewPosts(PostValues):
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


class JobOptions(Schema):
    force_full_fetch = fields.Boolean(attribute="force")
    use_feed_url_only = fields.Boolean(attribute="feed_only")
    use_scrapfly_asp = fields.Boolean()


class Job(Schema):
    id = _id("_id")
    feed_id = _id("feed")
    state = fields.String(required=True, validate=validate.OneOf(STATES))
    run_datetime = Moment(attribute="at", required=True)
    completion_time = _maybe(Moment, "ended_at")
    count_of_items = fields.Integer(attribute="count", required=True)
    urls = fields.Nested(JobUrls, required=True)
    earliest_item_requested = _maybe(Moment, "earliest")
    latest_item_requested = _maybe(Moment, "latest")
    include_remote_blogs = fields.Boolean(attribute="asked.include_remote", required=True, dump_default=False)
    extra_data = fields.Nested(JobOptions, attribute="asked", required=True, dump_default=dict)
    info = fields.String(required=True, **about("`error` and `warnings`, a line each."))
    error = _maybe(fields.String)
    warnings = fields.List(fields.String(), required=True)
    run = fields.String(attribute="run_name", required=True, **about("Its name in `trawl status`."))


class PostJob(Job):
    post_id = fields.String(metadata={"format": "uuid", "description": "Where a single post was sent."})


class Jobs(Envelope):
    jobs = fields.List(fields.Nested(Job), required=True)
