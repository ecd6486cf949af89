"""Tells posts from tag, author and pagination pages, and from standing pages such as About."""

from urllib.parse import urlsplit

from trawl.workers.jobs.posts.articles.metadata import PageMetadata
from trawl.workers.jobs.posts.articles.words import PATTERNS

MIN_ESSAY_LENGTH = 3000  # characters


def is_listing(url: str, folder: str = "", claims: str | None = None) -> bool:
    """Whether a page lists posts, or is about the site. `folder` is the blog's path, and `claims` the page's type."""
    parts = urlsplit(url)
    path = _below(url, folder)
    if claims == "listing" or is_about_site(url, folder, claims):
        return True
    if PATTERNS["post_query"].search(parts.query):
        return False
    by_url = PATTERNS["listing_path"].search(path) or PATTERNS["listing_query"].search(parts.query)
    return bool(by_url) and (claims not in ("post", "article") or not path)


def is_about_site(url: str, folder: str, claims: str | None = None) -> bool:
    """Whether it is About, Contact or the like. Some engines put those in the feed, and call them articles."""
    return claims != "post" and bool(PATTERNS["standing_path"].search(_below(url, folder)))


def is_essay(text: str, metadata: PageMetadata) -> bool:
    """Whether a page reads as a post, whatever its engine calls it: a long text with a date, such as an open letter.

    Plug-ins give every page a date in JSON-LD, so that counts only for an article.
    """
    is_dated = metadata.dateline or metadata.dates.keys() & {"meta", "markup", "time"} or metadata.is_dated_article
    return bool(is_dated) and len(text) >= MIN_ESSAY_LENGTH


def is_on_top(url: str, folder: str) -> bool:
    """Whether a page lies directly in the blog's folder."""
    return "/" not in _below(url, folder).removesuffix("index.html").rstrip("/")


def is_among_pages(url: str, folder: str, *, pages_on_top: bool) -> bool:
    """Whether a URL is where the blog keeps its standing pages."""
    return _below(url, folder).startswith("pages/") or (pages_on_top and is_on_top(url, folder))


def is_non_post(url: str, *, strict: bool = False) -> bool:
    """Whether it is a file, a login or another view of a post; with `strict`, also a query that names no post."""
    parts = urlsplit(url)
    if strict and parts.query and not PATTERNS["post_query"].search(parts.query):
        return True
    return bool(PATTERNS["no_post_path"].search(parts.path) or PATTERNS["no_post_query"].search(parts.query))


def is_login_wall(url: str) -> bool:
    """Whether it is a page that asks to log in, subscribe or consent."""
    return bool(PATTERNS["wall_path"].search(urlsplit(url).path))


def _below(url: str, folder: str) -> str:
    return urlsplit(url).path.removeprefix(folder).lstrip("/")
