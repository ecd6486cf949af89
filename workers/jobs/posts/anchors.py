"""Finds the feeds whose entries are sections of one page, as in a changelog. Each such entry is a post."""

import hashlib
from collections import defaultdict
from dataclasses import replace
from urllib.parse import quote

from trawl.workers.jobs.posts.articles.words import PATTERNS
from trawl.workers.jobs.posts.syndication import FeedChannel, Item

_MIN_SHARING = 3  # entries with the very same link. Two may be one post that was published twice


def settled(channel: FeedChannel) -> list[Item]:
    """The items, each with an `anchor` only if it is a section of its page. Most anchors only count readers."""
    items = [
        replace(item, anchor="") if PATTERNS["idle_anchor"].search(item.anchor) else item for item in channel.items
    ]
    by_page = defaultdict(list)
    for item in items:
        by_page[item.url].append(item)
    shared = {url for url, each in by_page.items() if _are_sections(each, len(items))}
    items = [replace(item, anchor=_anchor_for(item.guid)) if item.url in shared else item for item in items]
    has_sections = shared or any(len({item.anchor for item in each if item.anchor}) > 1 for each in by_page.values())
    return [item if has_sections or item.url == channel.link else replace(item, anchor="") for item in items]


def _are_sections(items: list[Item], total: int) -> bool:
    """Whether these are distinct entries, although they all link to the top of one page."""
    is_distinct = len({item.guid for item in items}) == len({item.digest for item in items}) == len(items) > 1
    return is_distinct and not any(item.anchor for item in items) and len(items) >= min(_MIN_SHARING, total)


def _anchor_for(guid: str) -> str:
    return quote(guid.partition("#")[2]) or hashlib.sha256(guid.encode()).hexdigest()[:12]
