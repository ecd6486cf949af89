"""Posts from the links under the blog's path."""

from trawl.core.blogs.ids import without_tracking
from trawl.core.entries import Entry
from trawl.core.net.fetch.fetcher import Response
from trawl.core.parse.html import Markup
from trawl.core.store.posts.listed import Mention
from trawl.values import urls
from trawl.workers.jobs.posts import due
from trawl.workers.jobs.posts.articles.listings import is_listing, is_non_post
from trawl.workers.jobs.posts.blog import BlogPass

HUB = "hub"  # the role of a page that is read only for its links


def first_entries(blog: BlogPass) -> list[Entry]:
    return [Entry(home, HUB, counted=False) for home in blog.scope.homes[-1:]]


def read(blog: BlogPass, page: Response) -> list[Entry]:
    if page.body is None:
        return []
    scope, homes = blog.scope, set(map(blog.key, blog.scope.homes))
    hubs, mentions = [], {}
    for url in Markup(page.url, page.body, page.content_type).links:
        key = blog.key(url)
        if key in homes or is_non_post(url) or urls.is_trap(url):
            continue
        is_wanted = scope.keeps(url) and not scope.ignores(url)
        if is_listing(url, scope.folder(url)) and scope.is_under(url) and (blog.options.list_only or not is_wanted):
            hubs.append(Entry(url, HUB, linked=True))
        elif is_wanted:
            mentions[key] = Mention(key, without_tracking(url), "links")
    if not mentions:
        return hubs
    blog.worked("links")
    blog.list(mentions.values())
    if blog.options.list_only:
        return hubs
    kept = {"_id": {"$in": list(mentions)}} | blog.listed.of_pass(blog.job)
    return [*hubs, *due.entries(blog, list(blog.listed.rows.find(kept)), crawls=True)]
