"""Tells tag, author and pagination pages from posts."""

from urllib.parse import urlsplit

from workers.jobs.posts.articles.words import PATTERNS


def is_listing(url: str, folder: str = "", claims: str | None = None) -> bool:
    """Whether a page lists posts. `folder` is the blog's path, and `claims` the page's own type, once it is read."""
    parts = urlsplit(url)
    path = parts.path.removeprefix(folder).lstrip("/")
    if claims == "listing":
        return True
    if PATTERNS["post_query"].search(parts.query):
        return False
    by_url = PATTERNS["listing_path"].search(path) or PATTERNS["listing_query"].search(parts.query)
    return bool(by_url) and (claims != "article" or not path)


def is_non_post(url: str, *, strict: bool = False) -> bool:
    """Whether it is a file, a login or another view of a post; with `strict`, also a query that names no post."""
    parts = urlsplit(url)
    if strict and parts.query and not PATTERNS["post_query"].search(parts.query):
        return True
    return bool(PATTERNS["no_post_path"].search(parts.path) or PATTERNS["no_post_query"].search(parts.query))


def is_login_wall(url: str) -> bool:
    """Whether it is a page that asks to log in, subscribe or consent."""
    return bool(PATTERNS["wall_path"].search(urlsplit(url).path))
