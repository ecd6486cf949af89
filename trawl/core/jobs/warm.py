"""The options of a warm run."""

from dataclasses import dataclass
from typing import Any

from trawl.core.jobs import parsing, warm_parsing
from trawl.core.jobs.flags import declare, option
from trawl.core.jobs.site_options import MAX_PAGES, RenderOptions


@dataclass(frozen=True, kw_only=True)
class WarmOptions(RenderOptions):
    max: int = option(
        10, "Pages to visit on each site, redirects included; 0 for no limit.", "N", within=(0, MAX_PAGES)
    )
    delay: int = 400
    robot: str = "Googlebot"
    agent: str = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
    query: tuple[str, ...] = option(
        (), "Added to each page. Repeatable.", "NAME=VALUE", parse=warm_parsing.to_query
    )  # encoded
    stop_on_error: bool = option(False, "End at the first URL that fails, and exit 1.")
    assets: bool = option(False, "Also warm images, scripts, styles, fonts and media, beyond --max.")
    asset_hosts: tuple[str, ...] = option(
        (),
        "Warm assets on this host too; implies --assets. Repeatable.",
        "HOST",
        spelling="--asset-host",
        parse=warm_parsing.to_hosts,
    )
    follow: bool = option(True, "Follow links from the seeds, sitemaps and --urls.")
    order_by: str | None = option(None, "Warm in this spider run's PageRank order.", "RUN")
    verify: bool = option(False, "Ask again, and show hit rates, latencies and why a URL stays cold.")
    cache_headers: tuple[list[str], ...] = option(  # each a name in lower case, and its word for a hit or ""
        (),
        "Read this response header for hits: by the usual words, or by WORD. Repeatable.",
        "NAME[=WORD]",
        spelling="--cache-header",
        parse=parsing.to_cache_headers,
    )
    variants: tuple[dict[str, Any], ...] = option(
        warm_parsing.ONE_VARIANT,
        f"Warm each URL as {', '.join(warm_parsing.PRESETS)}, or with headers such as 'Accept-Language: de'. "
        "Repeatable.",
        "VARIANT",
        spelling="--variant",
        parse=warm_parsing.to_variants,
    )
    # One without a value takes a header of the browser's away.
    headers: tuple[list[str], ...] = declare(RenderOptions.flags()["headers"], parse=parsing.to_headers)
    find_sitemaps: bool = False
    sitemaps: tuple[str, ...] = ()
