"""Step 3 of a visit: wait for a slot at the site, which the fleet's politeness limiter gives out."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, get_ident
from time import monotonic

from trawl.core.store.crawl.politeness import Slot
from trawl.workers.crawler.crawl import Crawl, Halted

REUSED_FOR = 0.1  # seconds: without a delay, a slot serves all the requests that begin this soon after it was taken
_RENEW_EVERY = 2.0


class Slots:
    """The slots that a task's threads hold, at most one each."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl, self._limiter = crawl, crawl.limiter
        self._held: dict[int, tuple[Slot, float]] = {}  # by thread, with the time at which it was taken
        self._renewed = monotonic()
        self._pause = "", 0.0

    @property
    def trouble(self) -> str | None:
        site, until = self._pause
        return f"{site} has asked for a pause" if until > monotonic() else None

    @contextmanager
    def hold(self, site: str, delay: float, until: Event) -> Iterator[None]:
        """Hold a slot for one request. Raises Halted if `until` is set. Call `release` after a thread's last."""
        if delay or until.is_set() or not self._may_reuse(site):
            self.release()
            self._held[get_ident()] = self._take(Slot(site, secrets.token_hex(8), delay), until)
        try:
            yield
        finally:
            if not self._may_reuse(site):
                self.release()

    def release(self, thread: int | None = None) -> None:
        """Give up the slot of this thread, or of another."""
        thread = thread or get_ident()
        if held := self._held.get(thread):
            self._limiter.release(held[0])
            self._held.pop(thread, None)

    def renew(self, *, last: bool = False) -> None:
        """Keep the slots from lapsing; or with `last`, give up those of threads that are left behind."""
        if last or monotonic() - self._renewed >= _RENEW_EVERY:
            self._renewed = monotonic()
            self._limiter.renew([slot for slot, _ in list(self._held.values())], last=last)

    def _may_reuse(self, site: str) -> bool:
        slot, taken = self._held.get(get_ident(), (None, 0))
        is_recent = taken > max(self._crawl.throttled_at, monotonic() - REUSED_FOR)
        return slot is not None and slot.site == site and is_recent

    def _take(self, slot: Slot, until: Event) -> tuple[Slot, float]:
        while not until.is_set():
            asked = monotonic()
            wait, paced = self._limiter.take(slot, self._crawl.options.per_host)
            if not wait:
                return slot, float("-inf") if paced else asked
            if wait > slot.delay + 5:
                self._pause = slot.site, asked + wait
            until.wait(min(wait, 0.5))
        raise Halted
