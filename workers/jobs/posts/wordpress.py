"""Asks WordPress what its RSS feed and its sitemaps leave out: which posts were edited, and which are split."""

import re

from trawl.core.entries import Entry
from trawl.workers.jobs.posts.blog import FEED, Blog

EDITS, SPLIT = "edits", "split"  # the `purpose` of a feed that is not the blog's own
_RSS = re.compile(r"(/feed)(?:/rss2)?/?$|([?&]feed=)rss2$")


def further_feeds(blog: Blog, rss_url: str, mark: str) -> list[Entry]:
    """The Atom feed, last edited first; and a search for the posts that have a page break.

    `mark` is that of the RSS feed's first page, which a site that has turned its search off gives again.
    """
    if not _RSS.search(rss_url):
        return []
    atom = _RSS.sub(lambda found: "/feed/atom/" if found[1] else f"{found[2]}atom", rss_url)
    edits = [url for url in (_with_query(atom, "orderby=modified"), atom) if blog.allows(url)]
    split = _with_query(rss_url, "s=nextpage")  # a firewall takes the whole mark, an HTML comment, for an attack
    return [*_first_of(edits, EDITS), *_first_of([split] if blog.allows(split) else [], SPLIT, marks=[mark])]


def _first_of(places: list[str], purpose: str, **more: list[str]) -> list[Entry]:
    data = {"purpose": purpose, "guesses": places[1:], "told": True, **more}
    return [Entry(url, FEED, counted=False, data=data) for url in places[:1]]


def _with_query(url: str, query: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{query}"
