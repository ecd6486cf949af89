"""Step 5 of a visit: follow the redirects that the request allows."""

from collections.abc import Callable
from dataclasses import replace

from core.entries import Entry
from core.net import urls
from core.net.cookies import ChainCookies
from core.net.fetch.fetcher import Response
from core.outcomes import Outcome
from workers.crawler.crawl import Request
from workers.crawler.job import SiteJob


def follow(job: SiteJob, entry: Entry, request: Request, fetch: Callable[[Entry, Request], Response]) -> Response:
    """Returns the last response. Each later hop is fetched for a copy of the entry, with attempts of its own."""
    hops: list[Response] = []
    request = replace(request, cookies=ChainCookies(job.crawl.cookies if job.keeps_cookies else None))
    while True:
        response = fetch(entry, request)
        target = response.location if response.outcome is Outcome.OK else None
        if target is None or len(hops) >= request.follow:
            response.hops = hops
            return response
        hops.append(response)
        headers = request.headers if urls.is_same_site(request.url, target) else {}
        headers = request.onward(target) if request.onward else headers
        request, entry = replace(request, url=target, headers=headers), replace(entry, attempts=0)
