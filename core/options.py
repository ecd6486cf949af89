"""A run's options: made at the front door, stored with the run, and followed by every worker."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from core.version import VERSION

DEFAULT_AGENT = f"Mozilla/5.0 (compatible; Trawl/{VERSION})"


@dataclass(frozen=True, kw_only=True)
class Options:
    """What all kinds of job share. A file is held by its content."""

    timeout: float = 10.0
    retries: int = 1
    agent: str = DEFAULT_AGENT
    ca_pem: str | None = None
    resolver: str | None = None
    allow_private: bool = False

    def to_document(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        """Options that a release added later take their defaults."""
        known: dict[str, Any] = {f.name: document[f.name] for f in fields(cls) if f.name in document}
        for name, value in known.items():
            if isinstance(value, list):
                known[name] = tuple(value)
        return cls(**known)


@dataclass(frozen=True, kw_only=True)
class ListOptions(Options):
    """For a job that visits each domain of a list."""

    batch_size: int | None = None
    rate: float | None = None
    concurrency: int = 1000


@dataclass(frozen=True, kw_only=True)
class CensusOptions(ListOptions):
    method: str = "get"
    per_address: int = 16
    www: bool = True
    exclude: tuple[str, ...] = ()
    https_port: int = 443
    http_port: int = 80


@dataclass(frozen=True, kw_only=True)
class SiteOptions(Options):
    """For a job on the site crawler."""

    max: int = 0  # counted entries for each site; 0 for no limit
    delay: int = 250  # milliseconds
    per_host: int = 8
    body_timeout: float = 60.0
    max_bytes: int = 16 * 2**20
    max_queries: int = 500  # for each path, among counted entries that were found by a link; 0 for no limit
    robot: str = "Trawl"  # the name looked up in robots.txt
    ignore_robots: bool = False
    trusted: tuple[str, ...] = ()  # host names that the user typed, which may be private


@dataclass(frozen=True, kw_only=True)
class SpiderOptions(SiteOptions):
    depth: int | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    html: bool = True
    sitemap: bool = False
    check_external: bool = False


@dataclass(frozen=True, kw_only=True)
class WarmOptions(SiteOptions):
    max: int = 10
    delay: int = 400
    robot: str = "Googlebot"
    agent: str = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
    query: tuple[str, ...] = ()  # each `name=value`, encoded
    headers: tuple[list[str], ...] = ()  # each a name and a value; never shown
    variants: tuple[dict[str, Any], ...] = ({"name": "default", "headers": []},)
    homes: tuple[str, ...] = ()  # a URL on each of the user's own sites
    assets: bool = False
    asset_hosts: tuple[str, ...] = ()
    find_sitemaps: bool = False
    sitemaps: tuple[str, ...] = ()
    follow: bool = True
    order_by: str | None = None
    verify: bool = False
    stop_on_error: bool = False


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
