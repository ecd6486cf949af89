"""The options of a posts run."""

from dataclasses import dataclass
from enum import StrEnum

from trawl.core.jobs import parsing
from trawl.core.jobs.flags import option
from trawl.core.jobs.site_options import RenderOptions


@dataclass(frozen=True, kw_only=True)
class PostsOptions(RenderOptions):
    list_only: bool = option(False, "Write the file without fetching any post.")
    crawl: bool = option(False, "Also follow the links under the blog's path.")
    # A day or a moment, in ISO 8601.
    lastmod_min: str | None = option(None, "Inclusive; undated URLs stay.", "DATE", spelling="--lastmod_min")
    published_after: str | None = option(None, "By the post's own date. Inclusive; undated posts stay.", "DATE")
    sitemap_urls: tuple[str, ...] = option(
        (), "Sitemaps to read, besides those in robots.txt.", "URL...", spelling="--sitemap_urls", parse=parsing.to_urls
    )
    ignore_sitemaps: tuple[str, ...] = option(
        (), "Sitemaps not to read.", "URL...", spelling="--ignore_sitemaps", parse=parsing.to_urls
    )
    sitemap_allow_list: tuple[str, ...] = option(
        (),
        "Take URLs only from sitemaps that match.",
        "PATTERN...",
        spelling="--sitemap_allow_list",
        parse=parsing.to_items,
    )
    path_allow_list: tuple[str, ...] = option(
        (),
        "Keep the URLs that match, in place of those under BLOG_URL.",
        "PATTERN...",
        spelling="--path_allow_list",
        parse=parsing.to_items,
    )
    path_ignore_list: tuple[str, ...] = option(
        (), "Leave out the URLs that match.", "PATTERN...", spelling="--path_ignore_list", parse=parsing.to_items
    )
    ignore_domain_paths: tuple[str, ...] = option(
        (), "Leave out the URLs that begin so.", "PREFIX...", spelling="--ignore_domain_paths", parse=parsing.to_items
    )
    use_robots_txt: bool = option(
        True, "Without it, read only --sitemap_urls. The rules of robots.txt hold either way."
    )
    task: str = "backfill"  # or, for given posts only: "add", "reindex"
    feed_only: bool = False
    wayback: str | None = None  # the archive's address, if it is to be used
    wayback_if_public: bool = False  # nobody asked for the archive, so it is told of no blog that may be private
    force: bool = False
    include_remote: bool = False


class Listing(StrEnum):
    """Why a page is no post."""

    URL = "its URL is that of a tag, author, archive, pagination or About page"
    MARKUP = "its markup is that of a list of posts, or of a later page"
    ABOUT = "its URL is that of a page about the site"
    PAGE = "its blog's engine marks it as a page"
    SITEMAP = "a sitemap of pages lists it"
    UNDATED = "it has no date, and lies among the site's pages"
    LATER_PAGE = "it is a later page of a post"
    SECTIONS = "its sections are posts of their own"
