"""The options of a spider run, and the schema of its records."""

from dataclasses import dataclass
from datetime import datetime

from trawl.core.jobs import Fields
from trawl.core.jobs.flags import option
from trawl.core.jobs.site_options import RenderOptions


@dataclass(frozen=True, kw_only=True)
class SpiderOptions(RenderOptions):
    depth: int | None = option(None, "Clicks from a seed; 0 is the seeds alone.", "N", within=(0, 10**6))
    include: tuple[str, ...] = option((), "Follow only URLs that match. May be repeated.", "PATTERN")
    exclude: tuple[str, ...] = option((), "Leave out URLs that match. May be repeated.", "PATTERN")
    sitemap: bool = option(False, "Also fetch the URLs in the site's sitemaps.")
    check_external: bool = option(False, "Check each link to another site, once.")
    audit: bool = option(False, "Also check the assets, anchors, canonicals and hreflang of each page.")
    html: bool = option(True, "Store each page's HTML, compressed.")
    ignored: tuple[str, ...] = ()  # the rules of --ignore-file, one a line


FIELDS: Fields = {
    "url": str,
    "outcome": str,
    "status": int,
    "title": str,
    "depth": int,
    "links": [str],
    "rank": float,
    "content_type": str,
    "bytes": int,
    "location": str,
    "external": bool,
    "sitemap": str,
    "challenged": bool,
    "truncated": bool,
    "error": str,
    "attempts": int,
    "elapsed_ms": int,
    "fetched_at": datetime,
    # With --audit
    "asset": bool,
    "description": str,
    "h1": str,
    "headings": [{"level": int, "text": str}],
    "robots": [str],
    "canonical": str,
    "hreflang": [{"lang": str, "url": str}],
    "assets": [str],
    "link_texts": [{"url": str, "text": str}],
    # With --render
    "requests": [str],
}
HTML_FIELDS = {"html": str}
