"""What a visitor to the public app may ask for: how often, how much at once, and for how long."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from math import ceil
from time import monotonic
from typing import Any

import pymongo
from cachetools import LRUCache
from flask import g, request
from pymongo.errors import PyMongoError
from werkzeug.exceptions import TooManyRequests

from trawl.core.errors import InputError
from trawl.web.tasks import Task

QUERY_SECONDS = 10
QUERIES_AT_ONCE, DOWNLOADS_AT_ONCE = 3, 3  # of all visitors; each has at most one
# A visitor's allowance is in seconds of work. Every request costs a little, and a query also the time that it takes.
ALLOWANCE, REFILL, REQUEST_COST = 30.0, 0.2, 0.05
MAX_REQUESTS, MAX_QUERIES = 40, 40  # of one visitor, under way or waiting
MAX_VISITORS = 100_000  # who are remembered


@dataclass
class _Visitor:
    left: float = ALLOWANCE
    at: float = field(default_factory=monotonic)
    requests: int = 0
    queries: int = 0
    asking: threading.Lock = field(default_factory=threading.Lock)
    downloading: threading.Lock = field(default_factory=threading.Lock)


class Limits:
    def __init__(self) -> None:
        self._visitors: LRUCache[str, _Visitor] = LRUCache(MAX_VISITORS)
        self._lock = threading.Lock()
        self._queries, self._downloads = threading.Semaphore(QUERIES_AT_ONCE), threading.Semaphore(DOWNLOADS_AT_ONCE)

    def enter(self) -> None:
        """Charge the visitor for a request. Raises TooManyRequests."""
        if request.endpoint and request.endpoint.rpartition(".")[2] == "static":
            return
        with self._lock:
            who = _network_of(request.remote_addr or "")
            visitor = self._visitors.setdefault(who, _Visitor())
            if visitor.requests >= MAX_REQUESTS or visitor.queries >= MAX_QUERIES:
                raise TooManyRequests("You have too many requests under way.", retry_after=5)
            self._charge(visitor, REQUEST_COST)
            visitor.requests += 1
        g.visitor = visitor

    def leave(self, _error: BaseException | None) -> None:
        if visitor := g.pop("visitor", None):
            with self._lock:
                visitor.requests -= 1

    def admitted(self, work: Callable[[Task], Any], *, timed: bool) -> Callable[[Task], Any]:
        """Wrap `timed` work so that it waits its turn, is charged to this visitor, and is stopped if it overruns."""
        visitor: _Visitor = g.visitor

        def limited(task: Task) -> Any:
            with self._turn(visitor), pymongo.timeout(QUERY_SECONDS):
                try:
                    return work(task)
                except PyMongoError as error:
                    if not error.timeout:
                        raise
            raise InputError(f"that took over {QUERY_SECONDS} s, and was stopped. Narrow it, or download the records")

        return limited if timed else work

    @contextmanager
    def downloading(self) -> Iterator[None]:
        with _at_once(g.visitor.downloading, "You have a download"), _at_once(self._downloads, "Others have downloads"):
            yield

    @contextmanager
    def _turn(self, visitor: _Visitor) -> Iterator[None]:
        with self._lock:
            visitor.queries += 1
        try:
            with visitor.asking:
                with self._lock:
                    self._charge(visitor, 0)
                with self._queries:
                    began = monotonic()
                    try:
                        yield
                    finally:
                        with self._lock:
                            visitor.left -= monotonic() - began
        finally:
            with self._lock:
                visitor.queries -= 1

    def _charge(self, visitor: _Visitor, cost: float) -> None:
        now = monotonic()
        visitor.left, visitor.at = min(ALLOWANCE, visitor.left + REFILL * (now - visitor.at)), now
        if visitor.left < cost:
            wait = ceil((cost - visitor.left) / REFILL)
            raise TooManyRequests(f"You have asked for a lot. Ask again in {wait} s.", retry_after=wait)
        visitor.left -= cost


@contextmanager
def _at_once(lock: "threading.Lock | threading.Semaphore", holder: str) -> Iterator[None]:
    if not lock.acquire(timeout=1):  # one that has just ended may not have let go yet
        raise TooManyRequests(f"{holder} under way. Ask again shortly.", retry_after=10)
    try:
        yield
    finally:
        lock.release()


def _network_of(address: str) -> str:
    """What a visitor is known by: an IPv4 address, or an IPv6 /64."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return address
    if parsed.version == 4 or parsed.ipv4_mapped:
        return address
    return str(ip_network((parsed, 64), strict=False))
