"""Step 4 of a visit: fetch one URL within a slot, and again if the failure may pass."""

from collections.abc import Mapping
from threading import Event

from trawl.core.entries import ROBOTS, Entry, site_of
from trawl.core.net.challenges import requested_pause
from trawl.core.net.credentials import visitor_headers
from trawl.core.net.fetch.fetcher import Consumer, Fetcher, Response, Send
from trawl.core.outcomes import TRANSIENT, Outcome
from trawl.workers.crawler.crawl import Request
from trawl.workers.crawler.job import SiteJob
from trawl.workers.crawler.politeness import Slots

MAX_PAUSE = 600.0  # whatever Retry-After says
EXCUSED_RESETS = 3  # of one URL, besides --retries, that were each followed by an outage


class Downloader:
    """Every request of a crawl passes through here."""

    def __init__(self, job: SiteJob, slots: Slots, fetcher: Fetcher) -> None:
        self._job, self._slots, self._fetcher = job, slots, fetcher

    def fetch(self, entry: Entry, request: Request, consume: Consumer, delay: float, until: Event) -> Response:
        """Returns the last attempt's response, and counts the attempts in the entry. Raises Halted."""

        def send(headers: Mapping[str, str], fresh: bool) -> Response:
            return self._fetcher.fetch(
                request.url, consume, headers, request.method, fresh=fresh, min_timeout=request.min_timeout
            )

        return self.send(entry, request, send, delay, until)

    def send(self, entry: Entry, request: Request, send: Send, delay: float, until: Event) -> Response:
        """As `fetch`, for a request that `send` makes."""
        site, retries, stale = site_of(request.url), self._job.crawl.options.retries, False
        while True:
            with self._slots.hold(site, delay, until):
                response = self._attempt(request, send, fresh=stale)
                stale, reset, status = response.stale, response.outcome is Outcome.RESET, response.status or 0
                # A request may itself be what brings a site down, each time: such resets cannot be excused for ever.
                entry.attempts += not response.ours or reset
                if response.ours and (not reset or entry.attempts <= retries + EXCUSED_RESETS):
                    continue
                pause = None if response.challenged else requested_pause(status, response.header("retry-after"))
                if pause is not None:
                    self._job.crawl.pause(site, min(pause, MAX_PAUSE))
                if entry.role != ROBOTS:
                    self._job.answered(entry, response)
            may_pass = pause is not None or response.outcome in TRANSIENT or (entry.role == ROBOTS and status >= 500)
            may_pass = may_pass or stale or response.lacks_end
            if (not may_pass or entry.attempts > max(retries, stale)) and not self._job.insists(entry, response):
                if response.truncated and entry.role != ROBOTS:
                    self._job.crawl.warn(
                        f"{site} breaks off responses. They are read as far as they come (`truncated`)"
                    )
                return response

    def _attempt(self, request: Request, send: Send, *, fresh: bool) -> Response:
        crawl, url, cookies = self._job.crawl, request.url, request.cookies
        headers = visitor_headers(url, crawl.options, request.headers, cookies.send(url) if cookies else "")
        response = send(headers, fresh)
        if cookies:
            cookies.receive(url, response.headers)
        if response.warning:
            crawl.warn(response.warning)
        return response
