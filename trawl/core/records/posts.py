"""What is stored and exported of a blog's post."""

from typing import Generic, TypedDict

from trawl.core.records import Moment


class PostRecord(TypedDict, Generic[Moment]):
    """A URL of a blog, as `trawl export` gives it."""

    url: str
    lastmod: str | None
    sitemap: str | None
    title: str | None
    pubdate: str | None  # in the blog's own zone
    author: str | None
    text: str | None
    html: str | None
    categories: list[str]
    listing: bool
    listing_reason: str | None
    id: str | None
    feed_id: str
    sources: list[str]
    title_source: str | None
    date_source: str | None
    is_full_text: bool
    archived: str | None
    outcome: str | None
    status: int | None
    error: str | None
    fetched_at: Moment | None
    edits: int
    edited_at: Moment | None
    vanished: str | None
    cut: str | None
