"""Checks a warm run against --min-pages and --min-hit-rate. A high rate proves nothing if no page was reached."""

from analysis.base import Query
from core.entries import PAGE, Skip, site_of
from core.errors import TrawlError
from core.jobs.warm import WarmOptions
from core.parse.caches import Cache
from core.store.connections import Document
from core.store.crawl.frontier import Frontier
from core.text import counted
from trawl.cli.messages import say

_SERVED: Document = {"role": PAGE, "outcome": "ok", "challenged": False, "status": {"$gte": 200, "$lt": 300}}


def check_pages(query: Query, least: int) -> str:
    """Raise TrawlError if too few pages were warmed; otherwise say so. A page counts once, whatever its variants."""
    whole = _SERVED | {"truncated": {"$ne": True}}
    pipeline: list[Document] = [{"$match": whole}, {"$group": {"_id": "$url"}}, {"$count": "n"}]
    pages = sum(row["n"] for row in query.run.collection(query.store).aggregate(pipeline, allowDiskUse=True))
    measured = f"{counted(pages, 'page was', 'pages were')} warmed"
    if pages < least:
        raise TrawlError(f"{measured}, below --min-pages {least}")
    return f"Passed: {measured}, which meets --min-pages {least}"


def check(query: Query, options: WarmOptions, after: Document | None, least: float) -> None:
    """Raise TrawlError unless the run passes. `after` is the second pass's row of `hits`."""
    wanted = f"--min-hit-rate {least:g}"
    if after is None:
        raise TrawlError(f"nothing was warmed, so {wanted} is not met")
    silence = least > 0 and after["hit_rate"] is None and "no answer carried a cache's signal, and no hit can be shown"
    if gap := _unserved(query, options) or silence or _unlisted(query, options):
        raise TrawlError(f"{gap}, so {wanted} is not met")
    frontier = Frontier(query.store, query.run)
    errors = frontier.results.count_documents({"verify.cache": Cache.HIT, "verify.status": {"$gte": 400}})
    unasked = frontier.skipped()[Skip.ROBOTS_UNAVAILABLE]
    warm, urls = after["hit"] - errors, after["urls"] + unasked
    measured = f"the hit rate is {warm / urls:.1%} ({warm:,} of {urls:,})"
    if errors:
        measured += f", with {counted(errors, 'cached error')} taken as cold"
    if unasked:
        measured += f", with {counted(unasked, 'URL')} behind an unavailable robots.txt taken as cold"
    if warm / urls < least:
        raise TrawlError(f"{measured}, below {wanted}")
    say(f"Passed: {measured}, which meets {wanted}")


def _unserved(query: Query, options: WarmOptions) -> str | None:
    """Name a site with no warmed page, unless it is an alias. Only first answers count: they gave the links."""
    results = query.run.collection(query.store)
    whole = {"role": PAGE, "outcome": "ok", "challenged": False}
    by_host: list[Document] = [
        {"$match": _SERVED},
        {"$group": {"_id": {"$arrayElemAt": [{"$split": ["$url", "/"]}, 2]}, "url": {"$first": "$url"}}},
    ]
    served = {site_of(row["url"]) for row in results.aggregate(by_host)}
    moved = results.find(whole | {"location": {"$ne": None}}, ["url", "location"])
    aliases = {site_of(record["url"]) for record in moved if site_of(record["location"]) in served}
    missing = [site for site in map(site_of, options.homes) if site not in served and site not in aliases]
    return f"no page of {missing[0]} was warmed" if missing else None


def _unlisted(query: Query, options: WarmOptions) -> str | None:
    if unread := query.run.details.get("unread_sitemap"):
        return f"the pages of {unread[:200]} are not known"
    if (options.find_sitemaps or options.sitemaps) and not query.run.details.get("listed"):
        return "--sitemap gave no page to warm"
    return None
