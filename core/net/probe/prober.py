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
from core.net.failures import Failure, Stage
from core.net.names import is_address
from core.net.probe.dialer import STALL, Dialer, Findings, Response
from core.net.redirects import MAX_REDIRECTS, Cookies, Target, location, to_target
from core.outcomes import TRANSIENT, Outcome

MAX_PAUSE = 60.0  # a site that asks for more is not asked again
MAX_LINES = 20_000  # in a chain's heads: one more head must still fit MongoDB's 16 MB
MAX_OUTAGES = 10  # so that a flapping network cannot keep one domain for ever
_COULD_BE_US = TRANSIENT | {Outcome.REFUSED, Outcome.UNREACHABLE}


@dataclass(slots=True, eq=False)
class Visit:
    """One try at a domain."""

    responses: list[Response] = field(default_factory=list)
    failure: Failure | None = None  # of the last request
    error: str | None = None
    known: Findings = field(default_factory=Findings)
    host: str = ""
    retries_left: int = 0
    began: float = field(default_factory=monotonic)
    fell_back: float = 0.0  # when HTTP was first tried, if it was
    elapsed: float = 0.0


class Prober:
    def __init__(self, options: CensusOptions, dialer: Dialer) -> None:
        self._options = options
        self._dialer = dialer
        self.pausing_until = 0.0  # the end of the last wait before a retry
        self._visits: set[Visit] = set()  # under way
        self._headers = {secure: _fixed_headers(options.agent, secure) for secure in (False, True)}

    @property
    def seconds_left(self) -> float:
        """How long the visits under way will last, if those that have had no answer get none."""
        now, timeout = monotonic(), self._options.timeout

        def due(visit: Visit) -> float:
            lasts = visit.fell_back - visit.began + timeout if visit.fell_back else timeout + STALL
            return visit.began + lasts * (1 + visit.retries_left)

        doubtful = (visit for visit in self._visits if visit.known.stalled or now - visit.began > timeout / 2)
        return max(0.0, self.pausing_until - now, max(map(due, doubtful), default=0) - now)

    async def probe(self, domain: str, start: Target | None = None, port: int | None = None) -> dict[str, Any]:
        """The record of a domain. With `start`, that URL is requested and nothing else is guessed.

        `port` is asked in place of the usual two, and named in the URL.
        """
        retries = self._options.retries
        visit = await self._fair_visit(domain, start, port, retries)
        attempts = 1
        while attempts <= retries and (pause := _pause_before_retry(visit)) is not None:
            self.pausing_until = max(self.pausing_until, monotonic() + pause)
            concurrency.step_aside()
            await asyncio.sleep(pause)
            again = await self._fair_visit(domain, start, port, retries - attempts)
            attempts += 1
            if again.responses or not visit.responses:
                visit = again
        if not visit.responses and self._options.www and not start and _may_live_at_www(domain, visit):
            www = await self._fair_visit(f"www.{domain}", None, port, 0)
            if www.responses:
                visit = www
        return _record(visit, attempts)

    async def _fair_visit(self, host: str, start: Target | None, port: int | None, retries_left: int) -> Visit:
        """A visit that no outage of ours has spoiled."""
        watch = self._dialer.monitor.network
        for _ in range(MAX_OUTAGES):
            visit = Visit(host=host, retries_left=retries_left)
            self._visits.add(visit)
            try:
                await self._visit(visit, start, port)
                visit.elapsed = monotonic() - visit.began
                if visit.failure and visit.failure.outcome in _COULD_BE_US:
                    concurrency.step_aside()
                    spoiled = await watch.was_our_fault(visit.began)
                else:
                    spoiled = bool(visit.fell_back) and watch.interrupted(visit.began)
            finally:
                self._visits.remove(visit)
            if not spoiled:
                break
        return visit

    async def _visit(self, visit: Visit, start: Target | None, port: int | None) -> None:
        known, options = visit.known, self._options
        one_port = bool(port) or options.https_port == options.http_port
        try:
            try:
                first = start or Target(True, visit.host, None if port == 443 else port)
                response = await self._hop(first, "", known, scouting=not start and not one_port)
            except Failure as secure:
                if start or secure.stage < Stage.CONNECT or (one_port and not _may_be_plain(secure)):
                    raise
                visit.fell_back = visit.began + STALL if known.scouts else monotonic()
                try:
                    response = await self._hop(Target(False, visit.host, None if port == 80 else port), "", known)
                except Failure as plain:
                    raise (plain if plain.stage > secure.stage else secure) from None
        except Failure as failure:
            visit.failure, visit.error = failure.with_traceback(None), failure.reason
            return
        finally:
            known.close()
        visit.responses.append(response)
        if 300 <= response.head.status < 400:
            await self._follow(visit, known)

    async def _follow(self, visit: Visit, known: Findings) -> None:
        cookies = Cookies()
        response = visit.responses[0]
        asked = {(response.target, cookies.state)}
        while (written := location(response.head)) is not None:
            try:
                target = to_target(written, base=response.target.url)
                cookies.take(response.target, response.head)
                if (request := (target, cookies.state)) in asked:
                    raise ValueError("it is a loop")
                if len(visit.responses) > MAX_REDIRECTS:
                    raise ValueError(f"{MAX_REDIRECTS} have been followed")
                if sum(each.head.lines for each in visit.responses) > MAX_LINES:
                    raise ValueError(f"the heads so far have over {MAX_LINES:,} lines")
                asked.add(request)
                response = await self._hop(target, cookies.header(target), known)
            except ValueError as reason:
                visit.error = f"redirect not followed: {reason}"
                return
            except Failure as failure:
                visit.failure = failure.with_traceback(None)
                visit.error = f"redirect not followed: {failure.outcome}: {failure.reason}"
                return
            visit.responses.append(response)
        if response.head.status in (301, 302, 303, 307, 308):
            visit.error = "redirect not followed: it has no Location"

    async def _hop(self, target: Target, cookie: str, known: Findings, scouting: bool = False) -> Response:
        rest = f" {target.path} HTTP/1.1\r\nHost: {target.authority}\r\n".encode() + self._headers[target.secure]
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


def _may_differ_from_get(response: Response) -> bool:
    """Applications that lack a route for HEAD give all sorts of errors. A plea for a pause is heeded, though."""
    head = response.head
    return head.status >= 400 and requested_pause(head.status, next(iter(head.values("retry-after")), None)) is None


def _pause_before_retry(visit: Visit) -> float | None:
    if visit.failure:
        pause_after = 0.0 if visit.failure.outcome is Outcome.TIMEOUT else 0.5  # a timeout is pause enough
        return pause_after if visit.failure.outcome in TRANSIENT else None
    head = visit.responses[-1].head
    if head.status not in (429, 503) or is_challenge(head.status, head.headers):
        return None
    pause = requested_pause(head.status, next(iter(head.values("retry-after")), None))
    return pause if pause is not None and pause <= MAX_PAUSE else None


def _may_live_at_www(domain: str, visit: Visit) -> bool:
    unanswered = visit.failure is not None and visit.failure.stage in (Stage.NO_ADDRESS, Stage.CONNECT)
    return unanswered and not domain.startswith("www.") and not is_address(domain)


def _hop_record(hop: Response) -> dict[str, Any]:
    tls = hop.handshake and hop.handshake.verdict
    return {"url": hop.target.url, **hop.head.to_document(), "ip": hop.address, "tls": tls}


def _record(visit: Visit, attempts: int) -> dict[str, Any]:
    record: dict[str, Any]
    if visit.responses:
        *hops, last = visit.responses
        head = last.head
        names = list(dict.fromkeys([name.lower() for name, _ in head.headers]))
        record = {"outcome": "ok", "url": last.target.url, **head.to_document(), "names": names}
        record["ip"], record["tls"] = last.address, last.handshake and last.handshake.verdict | last.handshake.facts
        if hops:
            record["hops"] = [_hop_record(hop) for hop in hops]
        if not WALL_HEADERS.isdisjoint(names) and is_challenge(head.status, head.headers):
            record["challenged"] = True
        if head.unterminated:
            visit.error = visit.error or "the connection closed before the head's blank line"
    else:
        assert visit.failure
        record = {"outcome": visit.failure.outcome.value}
    if (cname := visit.known.cname(visit.responses[-1].target.host if visit.responses else visit.host)) is not None:
        record["cname"] = cname
    if visit.error:
        record["error"] = visit.error
    record["attempts"] = attempts
    record["elapsed_ms"] = round(visit.elapsed * 1000)
    record["fetched_at"] = datetime.now(UTC)
    return record
