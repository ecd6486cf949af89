"""What the API's lists take in their query strings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from trawl.analysis.query.parser import MAX_LENGTH
from trawl.core.store.posts.feeds import TYPES
from trawl.web.api.fields import Moment, Several, Text
from trawl.web.api.schemas import MAX_PAGE_SIZE, STATES, Paging, about

# What each list can be sorted by, and its stored name.
FEED_SORTS = {
    "datetime_added": "added_at", "title": "title", "url": "url", "count_of_posts": "count",
    "earliest_item_pubdate": "earliest", "latest_item_pubdate": "latest",
}  # fmt: skip
POST_SORTS = {"pubdate": "pubdate", "title": "title", "datetime_updated": "updated_at", "datetime_added": "added_at"}
JOB_SORTS = {"run_datetime": "at", "state": "state"}
BEST, NEWEST = "relevance_descending", "pubdate_descending"
UNCATEGORIZED = "uncategorized"
MAX_RSS_ITEMS = 10**9


def _sorts(names: Iterable[str], *more: str) -> validate.OneOf:
    return validate.OneOf([*(f"{name}_{way}" for name in names for way in ("descending", "ascending")), *more])


def unknown_parameters(sent: Iterable[str], known: Sequence[str]) -> dict[str, list[str]]:
    """An error for each unknown filter, which would give everything. What defeats a cache or tracks a link is none."""
    unknown = (name for name in sent if name not in (*known, "format") and not name.startswith(("_", "utm_")))
    return {name: [f"This list has no such parameter. It takes {', '.join(known)}."] for name in unknown}


class _Strict(Schema):
    @validates_schema(skip_on_field_errors=False, pass_original=True)
    def _refuse_unknown(self, _: Any, sent: Mapping[str, Any], **__: Any) -> None:
        if errors := unknown_parameters(sent, list(self.fields)):
            raise ValidationError(errors)


class ListFilters(_Strict, Paging):
    pass


class FeedFilters(ListFilters):
    sort = fields.String(load_default="datetime_added_descending", validate=_sorts(FEED_SORTS))
    title = Text()
    description = Text()
    url = Text()
    id = Several(fields.UUID())
    feed_type = Several(fields.String(validate=validate.OneOf(TYPES)))
    source_category = Several(Text(200), **about(f"In any case. `{UNCATEGORIZED}` also gives the feeds with none."))
    earliest_item_pubdate_min = Moment()
    earliest_item_pubdate_max = Moment(ends_day=True)
    latest_item_pubdate_min = Moment()
    latest_item_pubdate_max = Moment(ends_day=True)


class _OfPosts(_Strict):
    q = Text(MAX_LENGTH, about='Words, "phrases" and terms, as in `trawl search`.')
    sort = fields.String(validate=_sorts(POST_SORTS, BEST), **about(f"By default `{NEWEST}`, or `{BEST}` with `q`."))
    title = Text()
    description = Text()
    link = Text()
    feed_id = Several(fields.UUID())
    job_id = Several(fields.UUID(), **about("The posts that this job added or changed."))
    job_state = Several(fields.String(validate=validate.OneOf(STATES)), **about("Of the last job that wrote the post."))
    pubdate_min = Moment()
    pubdate_max = Moment(ends_day=True)
    updated_after = Moment()


class PostFilters(_OfPosts, Paging):
    pass


class RssFilters(_OfPosts):
    page = fields.Integer(validate=validate.Range(1, 10**9))
    page_size = fields.Integer(
        validate=validate.Range(1, MAX_RSS_ITEMS),
        **about(f"It may be over {MAX_PAGE_SIZE}. Without it and `page`, the feed has every post."),
    )


class JobFilters(ListFilters):
    sort = fields.String(load_default="run_datetime_descending", validate=_sorts(JOB_SORTS))
    feed_id = Several(fields.UUID())
    post_id = Several(fields.UUID())
    state = Several(fields.String(validate=validate.OneOf(STATES)))
