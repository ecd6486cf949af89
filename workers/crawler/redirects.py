"""Step 5 of a visit: follow the redirects that the request allows, and those that only fetch a cookie."""

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import parse_qsl

from trawl.core.entries import Entry
from trawl.core.net.credentials import may_receive_credentials
from trawl.core.net.fetch.fetcher import Response
from trawl.core.outcomes import Outcome
from trawl.core.parse.html import Markup, may_refresh
from trawl.core.store.crawl.loops import LOOPS
from trawl.values import urls
from trawl.values.cookies import ChainCookies
from trawl.values.names import registrable_domain
from trawl.values.urls import MAX_REDIRECTS
from trawl.workers.crawler.crawl import Request
from trawl.workers.crawler.job import SiteJob

Fetch = Callable[[Entry, Request], Response]


def follow(job: SiteJob, entry: Entry, request: Request, fetch: Fetch) -> Response:
    """Fetch along the redirects, and return the last response: without `request.follow`, the URL's own.

    Each later hop is fetched for a copy of the entry, with attempts of its own.
    """
    cookies = ChainCookies(job.crawl.cookies if job.keeps_cookies else None)
    request = replace(request, cookies=cookies)
    start, chain = request.url, [fetch(entry, request)]
    while len(chain) <= (request.follow or MAX_REDIRECTS) and chain[-1].outcome is Outcome.OK:
        target = _onward(chain, cookies) if request.follow else _way_back(entry, chain, cookies)
        if target is None:
            break
        headers = request.headers if may_receive_credentials(target, [request.url]) else {}
        request = replace(request, url=target, headers=request.onward(target) if request.onward else headers)
        chain.append(fetch(replace(entry, attempts=0), request))
    while not request.follow and chain[-1].url != start and len(chain) > 1:
        chain.pop()
    chain[-1].hops = chain[:-1]
    return chain[-1]


def _onward(chain: list[Response], cookies: ChainCookies) -> str | None:
    """Where a browser would go next. A loop is left once a request has been made twice."""
    last = chain[-1]
    target = last.location or _refreshed_to(last)
    if target == last.url and not last.location:
        return target if _reloads_for_cookie(chain, cookies) else None
    return target if target and cookies.times_sent(target) < 2 else None


def _way_back(entry: Entry, chain: list[Response], cookies: ChainCookies) -> str | None:
    """The next step of a round trip for a cookie. Any other redirect is left to the job, as an entry of its own."""
    first, last = chain[0], chain[-1]
    target = first.url if last.location == entry.url else last.location
    if target is None:
        return last.url if _reloads_for_cookie(chain, cookies) else None
    if target != first.url:
        is_round_trip = entry.data.get(LOOPS) or any(_promises_return(first.url, each.location) for each in chain)
        if not (is_round_trip and _has_same_owner(first.url, target)):
            return None
    return None if cookies.times_sent(target) else target


def _reloads_for_cookie(chain: list[Response], cookies: ChainCookies) -> bool:
    """Whether a page sets a cookie and refreshes itself. Only once: a live page may do so for ever."""
    last = chain[-1]
    if last.header("set-cookie") is None or any(each.url == last.url and not each.location for each in chain[:-1]):
        return False
    return not cookies.times_sent(last.url) and _refreshed_to(last) == last.url


def _refreshed_to(response: Response) -> str | None:
    header, body = response.header("refresh"), (response.body or b"") if response.is_html else b""
    if not (response.succeeded and may_refresh(header, body)):
        return None
    return Markup(response.url, body, response.content_type, header).moves_to


def _promises_return(url: str, target: str | None) -> bool:
    """Whether a redirect leads to another host, such as one for single sign-on, and names a way back."""
    if not target or "?" not in target or urls.is_same_site(url, target):
        return False
    named = (urls.resolve(value) for _, value in parse_qsl(target.partition("?")[2]))
    return any(each and urls.host_of(each) == urls.host_of(url) for each in named)


def _has_same_owner(url: str, other: str) -> bool:
    one, another = urls.hostname_of(url), urls.hostname_of(other)
    return one == another or registrable_domain(one) == registrable_domain(another)
