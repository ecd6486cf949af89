"""The turns that a slice's threads wait for and hold."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, get_ident
from time import monotonic

from redis import RedisError

from workers.crawler.crawl import Crawl, Halted

KEPT = 0.1  # seconds: without a delay, a turn serves all the requests that begin this soon after it was taken
_RENEW_EVERY = 2.0


@dataclass(frozen=True)
class _Turn:
    site: str
    holder: str
    delay: float
    taken: float


class Turning:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._held: dict[int, _Turn] = {}  # by thread
        self._renewed = monotonic()
        self._pause = "", 0.0

    @property
    def trouble(self) -> str | None:
        site, until = self._pause
        return f"{site} has asked for a pause" if until > monotonic() else None

    @contextmanager
    def turn(self, site: str, delay: float, until: Event) -> Iterator[None]:
        """For one request. Raises Halted if `until` is set while it waits. Call `let_go` after a thread's last."""
        turn = self._held.get(get_ident())
        if turn is None or turn.site != site or delay or until.is_set() or not self._may_keep(turn):
            self.let_go()
            turn = self._held[get_ident()] = self._take(site, delay, until)
        try:
            yield
        finally:
            if not self._may_keep(turn):
                self.let_go()

    def let_go(self) -> None:
        if turn := self._held.get(get_ident()):
            self._crawl.patiently(lambda: self._crawl.turns.end(turn.site, turn.holder, turn.delay))
            del self._held[get_ident()]

    def renew(self) -> None:
        if monotonic() - self._renewed >= _RENEW_EVERY:
            self._renewed = monotonic()
            with suppress(RedisError):
                for turn in list(self._held.values()):
                    self._crawl.turns.renew(turn.site, turn.holder)

    def abandon(self) -> None:
        """End the turns of threads that are left behind. Without Redis they lapse by themselves."""
        with suppress(RedisError):
            for turn in list(self._held.values()):
                self._crawl.turns.end(turn.site, turn.holder, turn.delay)

    def _may_keep(self, turn: _Turn) -> bool:
        return not turn.delay and self._crawl.braked_at < turn.taken and monotonic() - turn.taken < KEPT

    def _take(self, site: str, delay: float, until: Event) -> _Turn:
        crawl, holder = self._crawl, secrets.token_hex(8)
        while not until.is_set():
            asked = monotonic()
            wait, paced = crawl.patiently(lambda: crawl.turns.take(site, holder, delay, crawl.options.per_host))
            if not wait:
                return _Turn(site, holder, delay, float("-inf") if paced else asked)
            if wait > delay + 5:
                self._pause = site, asked + wait
            until.wait(min(wait, 0.5))
        raise Halted
