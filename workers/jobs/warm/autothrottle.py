"""Decides how far to slow down for an origin that is struggling, and has the whole fleet do so."""

import threading
from dataclasses import asdict, dataclass, field
from statistics import median
from time import monotonic, time

from trawl.core.net.fetch.fetcher import Response
from trawl.core.outcomes import Outcome
from trawl.core.parse.caches import Cache
from trawl.core.store.crawl import warming
from trawl.workers.crawler.crawl import Crawl

MIN_DELAY, MAX_DELAY = 0.5, 10.0  # seconds between requests, while it throttles
SLOWDOWN, NOTICEABLE_MS = 4, 250  # this many times slower than usual, and by this much
_STREAK = 3  # slow answers, one after another: a stall of our own delays only those that are in flight together
_MIN_SAMPLES, _MAX_SAMPLES = 3, 100  # answers that say what is usual

ERRORS, SLOW = "answered 429 or 5xx, or not at all", "slowed down badly"
_KEEP_EVERY = 1.0  # seconds


@dataclass
class AutoThrottle:
    """The extra delay for one site. Each error doubles the delay, and each good answer halves it."""

    delay: float = 0.0  # 0 when it is off
    waits: dict[str, list[int]] = field(default_factory=dict)  # the origin's latest, in ms, by the kind of URL
    streaks: dict[str, int] = field(default_factory=dict)

    @property
    def alarm(self) -> tuple[float, int]:
        return self.delay, sum(self.streaks.values())

    def observe(
        self, response: Response, cache: Cache, kind: str, usual_delay: float, *, stale: bool = False
    ) -> str | None:
        """The reason, if it slows down for this answer. A `stale` request began before `alarm` last rose."""
        from_origin = cache is not Cache.HIT and not response.challenged
        if from_origin and _is_distress(response):
            if not stale:
                self.delay = min(MAX_DELAY + usual_delay, max(MIN_DELAY, 2 * usual_delay, 2 * self.delay))
            return ERRORS
        if stale:
            return None
        eased = self.delay / 2
        if from_origin and response.status and self._has_slowed(kind, response.head_ms):
            rest = min(MAX_DELAY, response.head_ms / 1000)  # as long as the origin worked
            self.delay = max(eased, usual_delay + rest)
            return SLOW
        self.delay = eased if eased > max(usual_delay, MIN_DELAY / 4) else 0.0
        return None

    def _has_slowed(self, kind: str, wait_ms: int) -> bool:
        waits = self.waits.setdefault(kind, [])
        usual = median(waits) if len(waits) >= _MIN_SAMPLES else wait_ms
        slow = wait_ms > max(SLOWDOWN * usual, usual + NOTICEABLE_MS)
        streak = self.streaks[kind] = self.streaks.get(kind, 0) + 1 if slow else 0
        if streak % (_STREAK + 1) == 0:  # a few slow ones too, so that a part of a site that is just slow becomes usual
            waits[:] = [*waits, wait_ms][-_MAX_SAMPLES:]
        return streak >= _STREAK


def _is_distress(response: Response) -> bool:
    if response.status is None:
        return response.outcome in (Outcome.TIMEOUT, Outcome.RESET) and not response.stale
    return response.status == 429 or response.status >= 500


class FleetThrottle:
    """Applies each site's AutoThrottle to the whole fleet, and passes it from task to task."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._lock = threading.Lock()
        self._throttles: dict[str, AutoThrottle] = {}
        self._rose: dict[str, float] = {}
        self._kept: dict[str, float] = {}

    def observe(self, site: str, kind: str, response: Response, cache: Cache) -> None:
        crawl, now = self._crawl, monotonic()
        with self._lock:
            if site not in self._throttles:
                self._throttles[site] = AutoThrottle(**warming.throttle(crawl.store, crawl.run, site))
            throttle = self._throttles[site]
            before, alarm = throttle.delay, throttle.alarm
            stale = response.fetched_at.timestamp() < self._rose.get(site, 0)
            reason = throttle.observe(response, cache, kind, crawl.options.delay / 1000, stale=stale)
            if throttle.alarm > alarm:
                self._rose[site] = time()
            if throttle.delay or before:
                crawl.slow(site, throttle.delay, lasting=2 * throttle.delay + 2)
            if throttle.delay != before or now - self._kept.get(site, 0) > _KEEP_EVERY:
                self._kept[site] = now
                warming.keep_throttle(crawl.store, crawl.run, site, asdict(throttle))
        if reason:
            crawl.warn(f"{site} {reason}, so Trawl backed off")
