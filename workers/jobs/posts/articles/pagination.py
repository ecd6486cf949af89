"""The URLs of a post that is split into pages."""

import re
from collections.abc import Iterable

from trawl.workers.jobs.posts.articles.words import PATTERNS


def split(url: str) -> tuple[str, int] | None:
    """The first page's URL and this page's number, if the URL has the shape of a later page."""
    found = PATTERNS["later_page"].search(url)
    return (url[: found.start()], int(found[1])) if found and url[: found.start()].count("/") > 2 else None


def linked_page(links: Iterable[str], first: str, number: int) -> str | None:
    """The one of these links that leads to a page of the post at `first`."""
    later = ((link, *parts) for link in links if (parts := split(link)))
    return next((link for link, base, n in later if n == number and base.rstrip("/") == first.rstrip("/")), None)


def wordpress_page(first: str, number: int) -> str:
    return f"{first}&page={number}" if "?" in first else re.sub(r"(/?)$", rf"/{number}\1", first, count=1)
