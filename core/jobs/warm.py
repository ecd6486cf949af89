"""The options of a warm run."""

from dataclasses import dataclass
from typing import Any

from core.jobs.options import SiteOptions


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
