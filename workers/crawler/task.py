"""One batch of a site crawl: claim entries, have them visited, store what comes of it, and hand over."""

import random
import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from time import monotonic

from redis import RedisError

from core.net.fetch.fetcher import Fetcher
from core.store import optouts, runs, space
from core.store.crawl import tasks
from core.store.crawl.claims import Claims
from core.store.crawl.frontier import UNFINISHED
from core.store.queue import ledger, presence
from core.store.queue.dispatch import dispatch
from core.store.queue.ledger import Batch
from workers.crawler.crawl import Crawl
from workers.crawler.host_queues import MAX_THREADS, MIN_CLAIMED, HostQueues
from workers.crawler.job import SiteJob
from workers.crawler.visits import Visitor
from workers.runtime.context import JobContext

SECONDS = 20.0
MIN_SECONDS = 2.0  # before it makes way for a run that has no worker
GRACE = 3.0  # for requests under way, when the worker or the run is told to stop
IDLE = 1.0  # with nothing to claim, before it frees its worker
WORTH_SHARING = 5.0  # of known work left, at this slice's own rate
_TICK = 0.25
_LOOK_EVERY = 0.5
_MAX_KNOWN = 200_000


class CrawlTask:
    def __init__(self, context: JobContext, batch: Batch, crawl: Crawl, job: SiteJob, fetcher: Fetcher) -> None:
        self._context, self._store = context, context.store
        self._batch, self._run = batch, crawl.run
        self._crawl, self._frontier = crawl, crawl.frontier
        self._job = job
        self._fetcher = fetcher
        self._optouts = optouts.Subscription()
        self._visitor = Visitor(crawl, job, fetcher)
        crawl.fetch = self._visitor.fetch
        self._lanes = HostQueues(self._visitor, crawl.halted)
        self._claims = Claims(crawl.frontier, batch, crawl.options, self._visitor.judge, job.in_levels)
        self._known: dict[tuple[str, str, str], float] = {}  # entries that are in the frontier, and their priorities
        self._counts: Counter[str] = Counter()
        self._began = self._busy = self._looked = monotonic()
        self._estimate_at = self._began + _LOOK_EVERY
        self._stopped: float | None = None
        self._lead = self._complete = self._crowded = self._draining = self._planned = False
        self._hands = self._remaining = 0
        self._width = crawl.options.per_host
        self._hosts = set(map(tuple, self._run.witnesses.get("hosts", ())))  # the witnesses as last read or shared

    def work(self) -> None:
        lanes = self._lanes
        self._begin()
        try:
            while True:
                self._context.beat()
                lanes.changed.clear()
                at_rest = not lanes.threads  # read first: a thread leaves its visit before it ends
                self._save()
                if monotonic() - self._looked >= _LOOK_EVERY:
                    self._look_around()
                if self._is_over(at_rest):
                    break
                if not self._claim(at_rest):
                    lanes.changed.wait(_TICK if lanes.threads else 0.02)
            idle = not self._crawl.halted.is_set()
        finally:
            self._crawl.halt_now()
            self._visitor.turning.abandon()
        self._end(idle)

    def _begin(self) -> None:
        self._follow_optouts()
        self._lead = tasks.is_lead(self._store, self._batch)
        if self._batch.suspect:
            self._width = 1  # so that a crash takes as little as possible with it
        if self._lead:
            self._frontier.expire_robots()
        self._counts = self._frontier.count(self._batch.id)
        for entry in self._frontier.held_by(self._batch):
            if entry.key not in self._lanes.held:
                self._lanes.feed(entry.site, [entry])

    def _is_over(self, at_rest: bool) -> bool:
        now, lanes, halted = monotonic(), self._lanes, self._crawl.halted
        self._visitor.check()
        if self._context.stopping or self._crawl.error:
            self._stop()
        if now - self._began > SECONDS and not self._batch.suspect:
            halted.set()
        if self._stopped and now - self._stopped > GRACE:
            return True
        if not at_rest:
            self._busy = now
            return False
        if halted.is_set() or self._complete:
            return True
        if any(lane.waiting for lane in lanes.by_site.values()):
            return False
        return bool(lanes.errors) or self._batch.suspect or now - self._busy > IDLE

    def _stop(self) -> None:
        self._stopped = self._stopped or monotonic()
        self._crawl.halt_now()

    def _save(self) -> None:
        lanes, known = self._lanes, self._known
        visited = [lanes.visited.popleft() for _ in range(len(lanes.visited))]
        if not visited:
            return
        if len(known) > _MAX_KNOWN:
            known.clear()
        found = []
        for _, visit in visited:
            for entry in visit.found:
                identity = entry.url, entry.role, entry.variant
                if identity not in known or entry.priority < known[identity]:
                    known[identity] = entry.priority
                    found.append(entry)

        def save() -> Counter[str]:
            # First the fence: a worker that was frozen past its lease holds nothing but false timeouts.
            self._renew()
            for at in range(0, len(found), 20_000):
                self._frontier.add(found[at : at + 20_000], journaled=False)
                if at:
                    self._renew()
            self._frontier.keep_bodies({entry.key: visit.body for entry, visit in visited if visit.body})
            return self._frontier.finish(self._batch, [(entry, visit.record) for entry, visit in visited])

        self._counts += self._store.retry(save, whole=True)
        for entry, _ in visited:
            lanes.held.pop(entry.key, None)

    def _renew(self) -> None:
        self._context.beat()
        ledger.renew(self._store, self._batch, self._counts, self._visitor.trouble)
        self._visitor.turning.renew()

    def _claim(self, at_rest: bool) -> bool:
        """Returns whether there is more to do at once."""
        lanes, again = self._lanes, False
        if not (self._crawl.halted.is_set() or self._batch.suspect or lanes.errors or self._draining or self._complete):
            sites = self._frontier.waiting_sites()
            random.shuffle(sites)
            began, self._crowded = monotonic(), False
            for site in sites:
                lane = lanes.by_site.get(site)
                if lane and len(lane.waiting) > lane.appetite // 4:
                    continue
                if not (lane and lane.threads) and lanes.threads >= MAX_THREADS:
                    self._crowded = True
                    continue
                most = lane.appetite if lane else MIN_CLAIMED
                entries, more = self._claims.take(site, most, lanes.held)
                again |= more
                if entries:
                    lanes.feed(site, entries)
                    lanes.staff(self._width)
                if monotonic() - began > 1:
                    again = True
                    break
            if again:
                self._busy = monotonic()
            elif self._lead and at_rest and not sites and not lanes.held:
                self._ask_for_more()
        lanes.staff(self._width)
        return again

    def _ask_for_more(self) -> None:
        def ask() -> None:
            try:
                self._complete = not self._store.retry(self._job.drained)
            finally:
                self._draining = False

        if not self._frontier.has(UNFINISHED):
            self._look_around()  # the job decides by the newest details
            if self._lead and self._planned and not self._crawl.halted.is_set():
                self._draining = True
                self._lanes.aside(ask)

    def _look_around(self) -> None:
        store, now = self._store, monotonic()
        self._looked = now
        self._renew()
        run = runs.brief(store, self._run.id)
        if run is None or run.state not in runs.ACTIVE or run.revision != self._run.revision or space.hold(store):
            self._stop()  # after a new revision the options may differ, so the next slice reads them afresh
            return
        self._crawl.details, self._planned = run.details, run.planned
        self._follow_optouts()
        connector = self._fetcher.connector
        if run.witnesses.get("hosts") == []:
            connector.give_up()
        elif silence := connector.silence:
            self._crawl.stop(f"{silence}. The same command carries on")
        self._share_witnesses()
        if self._batch.suspect:
            return
        if now - self._began > (MIN_SECONDS if self._lead else 0) and tasks.is_awaited(store, self._batch):
            self._crawl.halted.set()
        running, opened = tasks.under_way(store, run)
        self._width = -(-self._crawl.options.per_host // max(1, running))
        self._lead = self._lead and tasks.is_lead(store, self._batch)
        if now - self._began > SECONDS + 1 and not (self._draining or self._stopped or self._lanes.errors):
            self._step_aside()
        if self._lead:
            if now >= self._estimate_at:
                self._estimate()
                self._estimate_at = monotonic() + max(1, 100 * (monotonic() - now))
            self._call_for_hands(opened)

    def _follow_optouts(self) -> None:
        if self._optouts.refresh(self._store):
            self._fetcher.opt_out(self._optouts.entries)

    def _share_witnesses(self) -> None:
        """Their loss too, or each later slice would wait as long again for a site that has closed down."""
        witnesses = self._fetcher.connector.witnesses
        hosts = set(witnesses["hosts"])
        if hosts == self._hosts:
            return
        runs.update(self._store, self._run.id, witnesses=witnesses)
        if not hosts:
            requeue = f"trawl requeue {shlex.quote(self._run.name)} --outcome refused,reset"
            self._crawl.warn(f"{min(self._hosts)[0]} stopped accepting connections. Once it is back: {requeue}")
        self._hosts = hosts

    def _step_aside(self) -> None:
        """A long visit is keeping this slice past its time. The rest of the crawl need not wait for it."""
        self._crawl.halted.set()
        if entries := self._lanes.unstarted():
            self._frontier.release(replace(self._batch, only=[entry.key for entry in entries]))
        if self._lead:
            tasks.add_lead(self._store, self._run, after=self._batch)
            self._lead = False
            dispatch(self._store)

    def _call_for_hands(self, opened: int) -> None:
        """Where a delay sets the pace, a second worker would only wait; and a short job is over before it is warm."""
        age = monotonic() - self._began
        if age < 1 or self._remaining * age < WORTH_SHARING * self._counts.total():
            return
        unpaced = sum(lane.backlog and not lane.paced for lane in self._lanes.by_site.values())
        useful = opened + 1 if self._crowded else unpaced * self._crawl.options.per_host
        if useful > opened and not self._crawl.halted.is_set():
            with suppress(RedisError):
                wanted = min(useful, len(presence.workers(self._store, self._batch.queue))) - opened
                if wanted > 0:
                    tasks.add_hands(self._store, self._run, self._batch, range(self._hands, self._hands + wanted))
                    self._hands += wanted
                    dispatch(self._store)

    def _estimate(self) -> None:
        done = sum(ledger.tally(self._store, self._run).values())
        self._remaining = self._frontier.remaining(self._crawl.options.max)
        runs.update(self._store, self._run.id, total=done + (self._remaining if self._job.adds_records() else 0))

    def _end(self, idle: bool) -> None:
        store, batch, lanes = self._store, self._batch, self._lanes
        counts = self._counts = self._frontier.count(batch.id)
        self._renew()
        self._share_witnesses()
        if lanes.errors:  # its entries stay claimed, for the retry worker to sort out
            raise lanes.errors[0]
        if self._crawl.error:
            runs.fail(store, self._run.id, self._crawl.error)
        if batch.suspect and lanes.held:
            self._frontier.note_attempts(lanes.held.values())
            ledger.release(store, batch, counts)
            return
        self._frontier.release(batch, list(lanes.held.values()))
        if self._complete and not self._crawl.error:
            self._estimate()
        elif self._lead and idle and not batch.suspect:  # it waits for entries that other batches hold
            ledger.release(store, batch, counts, delay=IDLE)
            return
        elif self._lead:
            tasks.add_lead(store, self._run, after=batch)
        ledger.finish(store, batch, counts)
