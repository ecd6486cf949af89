"""Applies each site's brake to the whole fleet, and hands it from slice to slice."""

import threading
from dataclasses import asdict
from time import monotonic, time

from core.net.fetch.fetcher import Response
from core.parse.caches import Cache
from core.store.crawl import warming
from workers.crawler.crawl import Crawl
from workers.jobs.warm.autothrottle import AutoThrottle

_KEEP_EVERY = 1.0  # seconds


class FleetThrottle:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._lock = threading.Lock()
        self._brakes: dict[str, AutoThrottle] = {}
        self._rose: dict[str, float] = {}
        self._kept: dict[str, float] = {}

    def observe(self, site: str, kind: str, page: Response, cache: Cache) -> None:
        crawl, now = self._crawl, monotonic()
        with self._lock:
            if site not in self._brakes:
                self._brakes[site] = AutoThrottle(**warming.brake(crawl.store, crawl.run, site))
            brake = self._brakes[site]
            before, alarm = brake.delay, brake.alarm
            stale = page.fetched_at.timestamp() < self._rose.get(site, 0)
            reason = brake.observe(page, cache, kind, crawl.options.delay / 1000, stale=stale)
            if brake.alarm > alarm:
                self._rose[site] = time()
            if brake.delay or before:
                crawl.slow(site, brake.delay, lasting=2 * brake.delay + 2)
            if brake.delay != before or now - self._kept.get(site, 0) > _KEEP_EVERY:
                self._kept[site] = now
                warming.keep_brake(crawl.store, crawl.run, site, asdict(brake))
        if reason:
            crawl.warn(f"{site} {reason}, so Trawl backed off")
