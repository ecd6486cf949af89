"""Cookies within a chain of redirects, whose steps are entries of their own.

Each step is first asked for without a cookie, since that is the request that a cache keeps. Only if that gives no
page is the chain walked again, from the step that set a cookie. So no cookie has to be stored.
"""

from dataclasses import replace
from functools import partial

from trawl.core.entries import Entry
from trawl.core.net.fetch.fetcher import Response
from trawl.core.outcomes import Outcome
from trawl.core.store.connections import Document
from trawl.core.store.crawl.loops import LOOPS
from trawl.workers.crawler.job import SiteJob

_SINCE = "cookie_from"  # in an entry's data: the URL that set a cookie, and how many redirects ago


def pass_on(entry: Entry, response: Response, found: list[Entry]) -> None:
    """Tell the entry for a redirect's target where its chain was given a cookie."""
    url, steps = entry.data.get(_SINCE) or (response.url if response.header("set-cookie") else None, 0)
    for each in found if url and response.location else ():
        each.data[_SINCE] = [url, steps + 1]


def with_cookies(job: SiteJob, entry: Entry, response: Response) -> Response:
    """The answer that a visitor gets who came along the chain, if the one without cookies was no page."""
    if _SINCE not in entry.data or response.outcome is not Outcome.OK or (response.status or 0) < 300:
        return response
    (url, steps), request = entry.data[_SINCE], job.request(entry)
    assert request.onward
    request = replace(request, url=url, headers=request.onward(url), follow=steps)
    again = job.crawl.fetch(replace(entry, attempts=0), request, partial(job.consume, entry))
    return again if again.url in (entry.url, response.url) and again.outcome is Outcome.OK else response


def to_repeat(entry: Entry) -> Document:
    """What a record's `chain` must hold for --verify to ask in the same way."""
    return {name: entry.data[name] for name in (_SINCE, LOOPS) if name in entry.data}
