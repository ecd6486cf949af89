"""The census of one domain: HTTPS then HTTP, redirects, retries, and the record that results."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime
from time import monotonic
from typing import Any

from core.jobs.census import CensusOptions
from core.net import concurrency
from core.net.browser_headers import browser_headers, navigation_headers
from core.net.challenges import WALL_HEADERS, is_challenge, requested_pause
from core.net.connectivity import MAX_OUTAGES, MAY_BE_OURS
from core.net.failures import Failure, Stage
from core.net.names import is_address
from core.net.probe.dialer import STALL, Dialer, Hop, HostCache
from core.net.redirects import MAX_REDIRECTS, Cookies, location
from core.net.targets import Target, from_url
from core.outcomes import TRANSIENT, Outcome, may_replace

MAX_PAUSE = 60.0  # a site that asks for more is not asked again
MAX_LINES = 20_000  # in a chain's heads: one more head must still fit MongoDB's 16 MB


@dataclass(slots=True, eq=False)
class Attempt:
    """One try at a domain."""

    target: Target
    retries_left: int
    responses: list[Hop] = field(default_factory=list)
    failure: Failure | None = None  # of the last request
    error: str | None = None
    known: HostCache = field(default_factory=HostCache)
    began: float = field(default_factory=monotonic)
    fell_back: float = 0.0  # when HTTP was first tried, if it was
    elapsed: float = 0.0


class Prober:
    def __init__(self, options: CensusOptions, dialer: Dialer) -> None:
        self._options = options
        self._dialer = dialer
        self.pausing_until = 0.0  # the end of the last wait before a retry
        self._attempts: set[Attempt] = set()  # under way
        self._headers = {secure: _fixed_headers(options.agent, secure) for secure in (False, True)}

    @property
    def seconds_left(self) -> float:
        """How long the attempts under way will last, if those that have had no answer get none."""
        now, timeout = monotonic(), self._options.timeout

        def due(attempt: Attempt) -> float:
            lasts = attempt.fell_back - attempt.began + timeout if attempt.fell_back else timeout + STALL
            return attempt.began + lasts * (1 + attempt.retries_left)

        slow = (attempt for attempt in self._attempts if attempt.known.stalled or now - attempt.began > timeout / 2)
        return max(0.0, self.pausing_until - now, max(map(due, slow), default=0) - now)

    async def probe(self, target: Target) -> dict[str, Any]:
        """The record of a target: that of its best attempt."""
        retries = self._options.retries
        attempt = best = await self._outlast_outages(target, retries)
        record, attempts = _record(attempt), 1
        while attempts <= retries and (pause := _pause_before_retry(attempt)) is not None:
            self.pausing_until = max(self.pausing_until, monotonic() + pause)
            concurrency.step_aside()
            await asyncio.sleep(pause)
            attempt = await self._outlast_outages(target, retries - attempts)
            attempts += 1
            if may_replace(again := _record(attempt), record):
                best, record = attempt, again
        if not best.responses and self._options.www and _may_live_at_www(best):
            www = await self._outlast_outages(target._replace(host=f"www.{target.host}"), 0)
            record = _record(www) if www.responses else record
        record["attempts"] = attempts
        return record

    async def _outlast_outages(self, target: Target, retries_left: int) -> Attempt:
        """Make an attempt, and make it again while outages of ours spoil it."""
        network = self._dialer.monitor.network
        for _ in range(MAX_OUTAGES):
            attempt = Attempt(target, retries_left)
            self._attempts.add(attempt)
            try:
                await self._make(attempt)
                attempt.elapsed = monotonic() - attempt.began
                if attempt.failure and attempt.failure.outcome in MAY_BE_OURS:
                    concurrency.step_aside()
                    spoiled = await network.was_our_fault(attempt.began)
                else:
                    spoiled = bool(attempt.fell_back) and network.interrupted(attempt.began)
            finally:
                self._attempts.remove(attempt)
            if not spoiled:
                break
        return attempt

    async def _make(self, attempt: Attempt) -> None:
        target, known, options = attempt.target, attempt.known, self._options
        one_port = bool(target.port) or options.https_port == options.http_port
        try:
            try:
                first = target.over(target.scheme or "https")
                response = await self._hop(first, "", known, scouting=not target.scheme and not one_port)
            except Failure as secure:
                if target.scheme or secure.stage < Stage.CONNECT or (one_port and not _may_be_plain(secure)):
                    raise
                attempt.fell_back = attempt.began + STALL if known.scouts else monotonic()
                try:
                    response = await self._hop(target.over("http"), "", known)
                except Failure as plain:
                    raise (plain if plain.stage > secure.stage else secure) from None
        except Failure as failure:
            attempt.failure, attempt.error = failure.with_traceback(None), failure.reason
            return
        finally:
            known.close()
        attempt.responses.append(response)
        if 300 <= response.head.status < 400:
            await self._follow(attempt, known)

    async def _follow(self, attempt: Attempt, known: HostCache) -> None:
        cookies = Cookies()
        response = attempt.responses[0]
        asked = {(response.target, cookies.state)}
        while (written := location(response.head)) is not None:
            try:
                target = from_url(written, base=response.target.url)
                cookies.take(response.target, response.head)
                if (request := (target, cookies.state)) in asked:
                    raise ValueError("it is a loop")
                if len(attempt.responses) > MAX_REDIRECTS:
                    raise ValueError(f"{MAX_REDIRECTS} have been followed")
                if sum(each.head.lines for each in attempt.responses) > MAX_LINES:
                    raise ValueError(f"the heads so far have over {MAX_LINES:,} lines")
                asked.add(request)
                response = await self._hop(target, cookies.header(target), known)
            except ValueError as reason:
                attempt.error = f"redirect not followed: {reason}"
                return
            except Failure as failure:
                attempt.failure = failure.with_traceback(None)
                attempt.error = f"redirect not followed: {failure.outcome}: {failure.reason}"
                return
            attempt.responses.append(response)
        if response.head.status in (301, 302, 303, 307, 308):
            attempt.error = "redirect not followed: it has no Location"

    async def _hop(self, target: Target, cookie: str, known: HostCache, scouting: bool = False) -> Hop:
        rest = f" {target.path} HTTP/1.1\r\nHost: {target.authority}\r\n".encode()
        rest += self._headers[target.scheme == "https"]
        rest += f"Cookie: {cookie}\r\n\r\n".encode("latin-1") if cookie else b"\r\n"
        if self._options.method == "head":
            try:
                response = await self._dialer.request(target, b"HEAD" + rest, known, scouting=scouting)
                if not _may_differ_from_get(response):
                    return response
            except Failure as failure:
                if failure.stage < Stage.REQUEST:
                    raise
        return await self._dialer.request(target, b"GET" + rest, known, scouting=scouting)


def _fixed_headers(agent: str, secure: bool) -> bytes:
    headers = browser_headers(agent, secure=secure) | navigation_headers(secure=secure) | {"Connection": "close"}
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()


def _may_be_plain(failure: Failure) -> bool:
    """Whether the port of a failed HTTPS attempt may speak plain HTTP. One that speaks TLS would only give a 400."""
    return failure.stage is Stage.HANDSHAKE and "alert" not in failure.reason


def _may_differ_from_get(response: Hop) -> bool:
    """Whether to repeat a HEAD as GET. Applications with no route for HEAD give all sorts of errors."""
    head = response.head
    return head.status >= 400 and requested_pause(head.status, next(iter(head.values("retry-after")), None)) is None


def _pause_before_retry(attempt: Attempt) -> float | None:
    if attempt.failure:
        pause_after = 0.0 if attempt.failure.outcome is Outcome.TIMEOUT else 0.5  # a timeout is pause enough
        return pause_after if attempt.failure.outcome in TRANSIENT else None
    head = attempt.responses[-1].head
    if head.status not in (429, 503) or is_challenge(head.status, head.headers):
        return None
    pause = requested_pause(head.status, next(iter(head.values("retry-after")), None))
    return pause if pause is not None and pause <= MAX_PAUSE else None


def _may_live_at_www(attempt: Attempt) -> bool:
    host = attempt.target.host
    unanswered = attempt.failure is not None and attempt.failure.stage in (Stage.NO_ADDRESS, Stage.CONNECT)
    return unanswered and not (attempt.target.scheme or host.startswith("www.") or is_address(host))


def _hop_record(hop: Hop) -> dict[str, Any]:
    tls = hop.handshake and hop.handshake.verdict
    return {"url": hop.target.url, **hop.head.to_document(), "ip": hop.address, "tls": tls}


def _record(attempt: Attempt) -> dict[str, Any]:
    record: dict[str, Any]
    if attempt.responses:
        *hops, last = attempt.responses
        head = last.head
        names = list(dict.fromkeys([name.lower() for name, _ in head.headers]))
        record = {"outcome": "ok", "url": last.target.url, **head.to_document(), "names": names}
        record["ip"], record["tls"] = last.address, last.handshake and last.handshake.verdict | last.handshake.facts
        if hops:
            record["hops"] = [_hop_record(hop) for hop in hops]
        if not WALL_HEADERS.isdisjoint(names) and is_challenge(head.status, head.headers):
            record["challenged"] = True
        if head.unterminated:
            attempt.error = attempt.error or "the connection closed before the head's blank line"
    else:
        assert attempt.failure
        record = {"outcome": attempt.failure.outcome.value}
    target = attempt.responses[-1].target if attempt.responses else attempt.target
    if (cname := attempt.known.cname(target.host)) is not None:
        record["cname"] = cname
    if attempt.error:
        record["error"] = attempt.error
    record["elapsed_ms"] = round(attempt.elapsed * 1000)
    record["fetched_at"] = datetime.now(UTC)
    return record
