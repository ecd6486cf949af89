"""The options of a posts run."""

from dataclasses import dataclass

from core.jobs.options import SiteOptions


@dataclass(frozen=True, kw_only=True)
class PostsOptions(SiteOptions):
    task: str = "backfill"  # or, for given posts only: "add", "reindex"
    feed_only: bool = False
    crawl: bool = False
    wayback: str | None = None  # the archive's address, if it is to be used
    list_only: bool = False
    force: bool = False
    include_remote: bool = False
    use_robots_txt: bool = True
    lastmod_min: str | None = None  # a day or a moment, in ISO 8601
    sitemap_urls: tuple[str, ...] = ()
    sitemap_allow_list: tuple[str, ...] = ()
    ignore_sitemaps: tuple[str, ...] = ()
    ignore_domain_paths: tuple[str, ...] = ()
    path_allow_list: tuple[str, ...] = ()
    path_ignore_list: tuple[str, ...] = ()
