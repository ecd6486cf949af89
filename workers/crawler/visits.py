"""One visit: its turn at the site, robots.txt, retries and redirects."""

from dataclasses import replace
from functools import partial
from threading import Event, get_ident
from time import monotonic

from core.entries import ROBOTS, Entry, Skip, robots_entry, site_of
from core.net import urls
from core.net.challenges import requested_pause
from core.net.fetch.fetcher import Body, Consumer, Fetcher, Response
from core.outcomes import TRANSIENT, Outcome
from core.parse import robots as robots_txt
from core.parse.robots import Robots
from core.store.crawl.claims import LATER
from core.text import duration
from workers.crawler.crawl import Crawl
from workers.crawler.job import Request, SiteJob, Visit
from workers.crawler.politeness import Turning

MAX_PAUSE = 600.0  # whatever Retry-After says
MAX_READ_SECONDS = 120.0  # seconds that a job may think about one page
ROBOTS_REDIRECTS = 5
EXCUSED_RESETS = 3  # of one URL, besides --retries, that were each followed by an outage


class Visitor:
    def __init__(self, crawl: Crawl, job: SiteJob, fetcher: Fetcher) -> None:
        self._crawl = crawl
        self._options = crawl.options
        self._job = job
        self._fetcher = fetcher
        self.turning = Turning(crawl)
        self._reading: dict[int, tuple[str, float]] = {}  # by thread: the URL that the job is reading, and since when

    @property
    def trouble(self) -> str | None:
        """Why work is waiting, for the operator."""
        return self._fetcher.connector.trouble or self.turning.trouble

    def judge(self, entry: Entry) -> str | None:
        """Whether an entry may be requested: None if so, else LATER or the reason."""
        if entry.role == ROBOTS:
            return None
        if entry.linked and urls.is_trap(entry.url):
            return Skip.TRAP
        if reason := self._job.refusal(entry):
            return reason
        if not self._job.obeys_robots(entry):
            return None
        robots = self._crawl.robots(entry.url)
        if robots is None:
            self._crawl.frontier.add([robots_entry(entry.url)])
            return LATER
        # Where the server gave no answer at all, that becomes the entry's own outcome.
        if robots.outcome != Outcome.OK or robots.allows(entry.url, self._options.robot):
            return None
        return Skip.ROBOTS_UNAVAILABLE if robots.error else Skip.ROBOTS

    def delay(self, entry: Entry, url: str | None = None) -> float:
        robots = (
            self._crawl.robots(url or entry.url) if entry.role != ROBOTS and self._job.obeys_robots(entry) else None
        )
        return max(self._options.delay / 1000, robots.delay(self._options.robot) if robots else 0)

    def check(self) -> None:
        """A thread cannot be interrupted, so one that hangs has to fail the whole batch."""
        for url, since in list(self._reading.values()):
            if monotonic() - since > MAX_READ_SECONDS:
                raise TimeoutError(f"overran: reading {url} took over {MAX_READ_SECONDS:g} s")

    def visit(self, entry: Entry) -> Visit:
        """Raises Halted."""
        if entry.role == ROBOTS:
            robots = self._crawl.robots(entry.url) or self._ask_for_robots(entry)
            return Visit(found=list(self._job.robots_read(robots)))
        page = self._follow(entry, self._job.request(entry), partial(self._job.consume, entry), begun=False)
        self._reading[get_ident()] = entry.url, monotonic()
        try:
            return self._job.read(entry, page)
        finally:
            self._reading.pop(get_ident(), None)

    def fetch(self, entry: Entry, request: Request, consume: Consumer) -> Response:
        """A further request within a visit."""
        reading = self._reading.pop(get_ident(), None)
        try:
            return self._follow(entry, request, consume, begun=True)
        finally:
            if reading:
                self._reading[get_ident()] = reading[0], monotonic()

    def _follow(self, entry: Entry, request: Request, consume: Consumer, *, begun: bool) -> Response:
        hops: list[Response] = []
        while True:
            # A visit that has begun outlasts its slice, or one with long waits between its requests would never end.
            until = self._crawl.stopped if begun or hops else self._crawl.halted
            page = self._forbidden(entry, request.url if begun or hops else entry.url)
            page = page or self._persist(entry, request, consume, until)
            target = page.location if page.outcome is Outcome.OK else None
            if target is None or len(hops) >= request.follow:
                page.hops = hops
                return page
            hops.append(page)
            headers = request.headers if urls.is_same_site(request.url, target) else {}
            headers = request.onward(target) if request.onward else headers
            request, entry = replace(request, url=target, headers=headers), replace(entry, attempts=0)

    def _forbidden(self, entry: Entry, url: str) -> Response | None:
        if entry.role == ROBOTS or not self._job.obeys_robots(entry):
            return None
        robots = self._crawl.robots(url) or self._ask_for_robots(robots_entry(url))
        if robots.outcome != Outcome.OK:
            entry.attempts += 1
            return Response(url, Outcome(robots.outcome), robots.error)
        if not robots.allows(url, self._options.robot):
            return Response(url, Outcome.BLOCKED, robots.error or "robots.txt forbids it")
        return None

    def _persist(self, entry: Entry, request: Request, consume: Consumer, until: Event) -> Response:
        site, stale = site_of(request.url), False
        while True:
            with self.turning.turn(site, self.delay(entry, request.url), until):
                page = self._fetcher.fetch(request.url, consume, request.headers, request.method, fresh=stale)
                stale = page.stale
                # A request may itself be what brings a site down, each time: such resets cannot be excused for ever.
                entry.attempts += not page.ours or page.outcome is Outcome.RESET
                if page.ours and (
                    page.outcome is not Outcome.RESET or entry.attempts <= self._options.retries + EXCUSED_RESETS
                ):
                    continue
                pause = None if page.challenged else requested_pause(page.status or 0, page.header("retry-after"))
                if pause is not None:
                    self._crawl.pause(site, min(pause, MAX_PAUSE))
                if entry.role != ROBOTS:
                    self._job.answered(entry, page)
            passing = pause is not None or page.outcome in TRANSIENT
            passing |= entry.role == ROBOTS and (page.status or 0) >= 500
            if not passing or entry.attempts > max(self._options.retries, page.stale):
                return page

    def _ask_for_robots(self, entry: Entry) -> Robots:
        request = replace(self._job.robots_request(entry.url), follow=ROBOTS_REDIRECTS)
        page = self._follow(entry, request, _read_robots, begun=False)
        status = page.status or 0
        if page.outcome is not Outcome.OK and not page.hops and not status:
            own = page.outcome in (Outcome.TIMEOUT, Outcome.RESET)  # the pages themselves may well answer
            error = f"{page.error}, asking for {entry.url}" if own else page.error
            robots = Robots(entry.url, error=error, outcome=page.outcome.value)
        elif page.outcome is not Outcome.OK or status >= 500 or (status == 429 and not page.challenged):
            robots = Robots(entry.url, error=f"{entry.url} is unavailable ({page.error or f'status {status}'})")
        else:
            robots = Robots(entry.url, page.consumed or "")
        if robots.error and "earlier" in entry.data:
            robots = Robots(entry.url, entry.data["earlier"])
        self._crawl.keep_robots(robots)
        if urls.hostname_of(entry.url).removeprefix("www.") in self._own_sites:
            self._tell(robots)
        return robots

    @property
    def _own_sites(self) -> set[str]:
        return {host.removeprefix("www.") for host in self._options.trusted}

    def _tell(self, robots: Robots) -> None:
        delay = robots.delay(self._options.robot)
        if self._options.ignore_robots:
            return
        if robots.error and robots.outcome == Outcome.OK:
            self._crawl.warn(f"{robots.error}, so nothing there is allowed for now; the same command asks again")
        elif delay > max(1.0, self._options.delay / 1000):
            self._crawl.warn(f"{robots.url} asks for {duration(delay)} between requests (Crawl-delay)")


def _read_robots(page: Response, body: Body) -> str:
    data = b""
    if page.succeeded:
        for chunk in body.chunks():
            data += chunk
            if len(data) > robots_txt.MAX_BYTES:
                break
    return robots_txt.to_text(data)
