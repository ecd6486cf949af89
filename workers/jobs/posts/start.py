"""Reads the URL that a pass begins with: the blog's front page, or its feed. Either says where the blog lives."""

import re

from trawl.core.blogs import ids
from trawl.core.blogs.scope import is_same_domain
from trawl.core.entries import Entry
from trawl.core.net.fetch.fetcher import Response
from trawl.core.parse import endings
from trawl.core.parse.html import Markup
from trawl.core.store.posts import feeds
from trawl.values import urls
from trawl.workers.jobs.posts import feed_source
from trawl.workers.jobs.posts.articles.metadata import decode, gather
from trawl.workers.jobs.posts.blog import BlogPass, trouble

_FEED_PATH = re.compile(r"(/(feeds?|rss|atom)(/.*)?|/[^/]*\.(xml|rss|atom|rdf|json))$")


def read(blog: BlogPass, entry: Entry, page: Response) -> list[Entry]:
    if channel := feed_source.channel_of(page, page.url):
        link = channel.link
        is_home = link and blog.key(link) != blog.key(page.url) and is_same_domain(link, page.url)
        home = link if link and is_home else _folder(page.url)
        blog.crawl.remember(homes=[home], feeds=[entry.url], starts_as_feed=True)
        _note_home(blog, home)
        return feed_source.take(blog, entry, channel, page.url)
    homes = list(dict.fromkeys([entry.url, page.url]))
    is_page = page.is_page and not endings.php_error((page.body or b"").decode(errors="replace"))
    if entry.url in blog.feed().get("sources", []) or (_FEED_PATH.search(_path(entry.url)) and not is_page):
        blog.crawl.remember(homes=[_folder(entry.url)], feeds=[entry.url], starts_as_feed=True)
        feed_source.note_unread(blog, entry, page)
    elif page.succeeded:
        _read_front_page(blog, page, homes)
    else:
        blog.crawl.remember(homes=homes, start_error=trouble(page))
        if page.status not in (403, 404):  # many a blog's folder has no page of its own
            blog.crawl.warn(f"the blog's page {entry.url} could not be read ({trouble(page)})")
    return []


def _read_front_page(blog: BlogPass, page: Response, homes: list[str]) -> None:
    body, content_type = page.body or b"", page.content_type
    blog.crawl.remember(homes=homes, feeds=feed_source.advertised(Markup(page.url, body, content_type)))
    _note_home(blog, page.url)
    if not blog.feed().get("sources"):  # a feed names a blog better than its page does
        clues = gather(decode(body, content_type))
        feeds.describe(blog.store, blog.feed_id, title=clues.titles.get("title"), description=clues.description)


def _note_home(blog: BlogPass, url: str) -> None:
    """Keep the front page's URL, and a key for it by which a blog that is added twice is known."""
    feeds.describe(blog.store, blog.feed_id, pretty_url=url)
    feeds.update(blog.store, blog.feed_id, home=ids.post_key("", url), is_dead_end=False)


def _path(url: str) -> str:
    return urls.target_of(url).partition("?")[0]


def _folder(feed_url: str) -> str:
    return f"{urls.origin_of(feed_url)}{_FEED_PATH.sub('', _path(feed_url)).rstrip('/')}/"
