"""The census of one domain: HTTPS then HTTP, redirects, retries, and the record that results."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime
from time import monotonic
from typing import Any

from core.net.answers import WALL_HEADERS, is_challenge, requested_pause
from core.net.dialer import Dialer, Findings, Response
from core.net.failures import Failure, Stage
from core.net.names import is_address
from core.net.redirects import MOST_REDIRECTS, Cookies, Target, location, to_target
from core.options import CensusOptions
from core.outcomes import TRANSIENT, Outcome

LONGEST_PAUSE = 60.0  # a site that asks for more is not asked again
MOST_LINES = 20_000  # in a chain's heads: one more head must still fit MongoDB's 16 MB
MOST_OUTAGES = 10  # so that a flapping network cannot keep one domain for ever
_COULD_BE_US = TRANSIENT | {Outcome.REFUSED, Outcome.UNREACHABLE}


@dataclass(slots=True)
class Visit:
    """One try at a domain."""

    responses: list[Response] = field(default_factory=list)
    failure: Failure | None = None  # of the last request
    error: str | None = None
    fell_back: bool = False
    elapsed: float = 0.0


class Prober:
    def __init__(self, options: CensusOptions, dialer: Dialer) -> None:
        self._options = options
        self._dialer = dialer
        self.pausing_until = 0.0  # the end of the last wait before a retry
        self._common = (
            f"User-Agent: {options.agent}\r\nAccept: text/html,application/xhtml+xml,*/*;q=0.8\r\n"
            "Accept-Encoding: gzip, deflate, br\r\nConnection: close\r\n"
        ).encode()

    async def probe(self, domain: str, start: Target | None = None) -> dict[str, Any]:
        """The record of a domain. With `start`, that URL is requested and nothing else is guessed."""
        visit = await self._fair_visit(domain, start)
        attempts = 1
        while attempts <= self._options.retries and (pause := _pause_before_retry(visit)) is not None:
            self.pausing_until = max(self.pausing_until, monotonic() + pause)
            await asyncio.sleep(pause)
            again = await self._fair_visit(domain, start)
            attempts += 1
            if again.responses or not visit.responses:
                visit = again
        if not visit.responses and self._options.www and not start and _may_live_at_www(domain, visit):
            www = await self._fair_visit(f"www.{domain}", None)
            if www.responses:
                visit = www
        return _record(visit, attempts)

    async def _fair_visit(self, host: str, start: Target | None) -> Visit:
        """A visit that no outage of ours has spoiled."""
        watch = self._dialer.lookout.network
        for _ in range(MOST_OUTAGES):
            began = monotonic()
            visit = await self._visit(host, start)
            visit.elapsed = monotonic() - began
            if visit.failure and visit.failure.outcome in _COULD_BE_US:
                spoiled = await watch.was_our_fault(began)
            else:
                spoiled = visit.fell_back and watch.interrupted(began)
            if not spoiled:
                break
        return visit

    async def _visit(self, host: str, start: Target | None) -> Visit:
        visit = Visit()
        known = Findings()
        try:
            try:
                response = await self._hop(start or Target(True, host), "", known, scouting=not start)
            except Failure as secure:
                if start or secure.stage < Stage.CONNECT:
                    raise
                visit.fell_back = True
                try:
                    response = await self._hop(Target(False, host), "", known)
                except Failure as plain:
                    raise (plain if plain.stage > secure.stage else secure) from None
        except Failure as failure:
            visit.failure, visit.error = failure.with_traceback(None), failure.reason
            return visit
        finally:
            known.close()
        visit.responses.append(response)
        if 300 <= response.head.status < 400:
            await self._follow(visit, known)
        return visit

    async def _follow(self, visit: Visit, known: Findings) -> None:
        cookies = Cookies()
        response = visit.responses[0]
        # By cookie names, not values: a site that sets a new value each time is still a loop.
        asked = {(response.target, cookies.names)}
        while (written := location(response.head)) is not None:
            try:
                target = to_target(written, base=response.target.url)
                cookies.take(response.target, response.head)
                if (request := (target, cookies.names)) in asked:
                    raise ValueError("it is a loop")
                if len(visit.responses) > MOST_REDIRECTS:
                    raise ValueError(f"{MOST_REDIRECTS} have been followed")
                if sum(each.head.lines for each in visit.responses) > MOST_LINES:
                    raise ValueError(f"the heads so far have over {MOST_LINES:,} lines")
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
        rest = f" {target.path} HTTP/1.1\r\nHost: {target.authority}\r\n".encode() + self._common
        rest += f"Cookie: {cookie}\r\n\r\n".encode("latin-1") if cookie else b"\r\n"
        if self._options.method == "head":
            try:
                response = await self._dialer.request(target, b"HEAD" + rest, known, scouting=scouting)
                if response.head.status not in (400, 405, 501):
                    return response
            except Failure as failure:
                if failure.stage < Stage.REQUEST:
                    raise
        return await self._dialer.request(target, b"GET" + rest, known, scouting=scouting)


def _pause_before_retry(visit: Visit) -> float | None:
    if visit.failure:
        pause_after = 0.0 if visit.failure.outcome is Outcome.TIMEOUT else 0.5  # a timeout is pause enough
        return pause_after if visit.failure.outcome in TRANSIENT else None
    head = visit.responses[-1].head
    if head.status not in (429, 503) or is_challenge(head.status, head.headers):
        return None
    pause = requested_pause(head.status, next(iter(head.values("retry-after")), None))
    return pause if pause is not None and pause <= LONGEST_PAUSE else None


def _may_live_at_www(domain: str, visit: Visit) -> bool:
    unanswered = visit.failure is not None and visit.failure.stage in (Stage.NO_ADDRESS, Stage.CONNECT)
    return unanswered and not domain.startswith("www.") and not is_address(domain)


def _record(visit: Visit, attempts: int) -> dict[str, Any]:
    record: dict[str, Any]
    if visit.responses:
        *hops, last = visit.responses
        head = last.head
        names = list(dict.fromkeys([name.lower() for name, _ in head.headers]))
        record = {"outcome": "ok", "url": last.target.url, **head.to_document(), "names": names}
        record["ip"], record["tls"] = last.address, last.tls
        if hops:
            record["hops"] = [
                {"url": hop.target.url, **hop.head.to_document(), "ip": hop.address, "tls": hop.tls} for hop in hops
            ]
        if not WALL_HEADERS.isdisjoint(names) and is_challenge(head.status, head.headers):
            record["challenged"] = True
        if head.unterminated:
            visit.error = visit.error or "the connection closed before the head's blank line"
    else:
        assert visit.failure
        record = {"outcome": visit.failure.outcome.value}
    if visit.error:
        record["error"] = visit.error
    record["attempts"] = attempts
    record["elapsed_ms"] = round(visit.elapsed * 1000)
    record["fetched_at"] = datetime.now(UTC)
    return record
