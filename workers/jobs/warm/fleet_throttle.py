"""Applies each site's auto-throttle to the whole fleet, and passes it from task to task."""

import threading
from dataclasses import asdict
from time import monotonic, time

from trawl.core.net.fetch.fetcher import Response
from trawl.core.parse.caches import Cache
from trawl.core.store.crawl import warming
from trawl.workers.crawler.crawl import Crawl
from trawl.workers.jobs.warm.autothrottle import AutoThrottle

_KEEP_EVERY = 1.0  # seconds


class FleetThrottle:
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
