"""Whether a resolver answers, tells the truth, and keeps up.

It is asked over bare UDP, because the census's own client would hide lost queries by asking again.
"""

import secrets
import selectors
import socket
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

import dns.exception
import dns.message
import dns.rcode
import dns.resolver

from trawl.doctor import Diagnosis

SECONDS = 2  # of load
TIMEOUT = 2.0  # for the next answer, once all is asked
RECHECKED, GENTLE_RATE = 20, 20
TOLERATED_LOSS = 0.02
SLOW = 0.5  # seconds, for the median answer
KNOWN_NAME = "example.com"
_VERDICTS = (dns.rcode.NOERROR, dns.rcode.NXDOMAIN)
_OWN_RESOLVER = "Run a caching resolver on each machine (deploy/unbound.conf), and give runs --resolver 127.0.0.1."


@dataclass(frozen=True)
class QueryResult:
    code: int
    has_records: bool
    seconds: float


@dataclass(frozen=True)
class Load:
    rate: int  # queries a second
    asked: int
    delays: list[float]  # of those that got a verdict
    dropped: float  # an estimate: those that got none, though their names can be resolved


def check(given: str | None, rate: int, names: Sequence[str]) -> Iterator[Diagnosis]:
    """Check the resolver at `given`, or the system's. Without `names`, the load is of names that cannot exist."""
    server = given or _of_the_system()
    if server is None:
        advice = "Add a nameserver line to /etc/resolv.conf, or give runs --resolver."
        yield Diagnosis("resolver", "failed", "this machine names no resolver", advice)
        return
    known = [each for each in ask(server, [names[0] if names else KNOWN_NAME] * 2 + [KNOWN_NAME], 4) if each]
    if not any(each.code in _VERDICTS for each in known):
        how = f"answers {dns.rcode.to_text(dns.rcode.Rcode(known[0].code))}" if known else "does not answer"
        advice = f"Check that it runs, serves this machine and can reach the internet on port 53. Or: {_OWN_RESOLVER}"
        yield Diagnosis("resolver", "failed", f"{server} {how}", advice)
        return
    if any(each and each.has_records for each in ask(server, _impossible_names(1), 1)):
        message = f"{server} invents addresses for names that do not exist, so dead domains would look alive"
        yield Diagnosis("resolver", "warning", message, _OWN_RESOLVER)
    yield judge(server, _load(server, names or _impossible_names(rate * SECONDS), rate))


def judge(server: str, load: Load) -> Diagnosis:
    trial = f"{load.asked:,} queries at {load.rate:,} a second"
    if load.dropped > TOLERATED_LOSS * load.asked:
        share = load.dropped / load.asked
        message = f"{server} cannot keep up: it dropped {share:.0%} of {trial}, and a census will slow to match"
        safe = max(1, load.rate * (1 - share) / 2)  # so short a trial also gets the resolver's allowance for bursts
        advice = f"{_OWN_RESOLVER} Or keep --rate under {safe:,.0f}."
        return Diagnosis("resolver", "warning", message, advice)
    if not load.delays:
        return Diagnosis("resolver", "warning", f"{server} resolved none of {trial}", _OWN_RESOLVER)
    median = statistics.median(load.delays)
    if median > SLOW:
        message = f"{server} cannot keep up: half of {trial} took over {median:.1f} s"
        return Diagnosis("resolver", "warning", message, _OWN_RESOLVER)
    return Diagnosis("resolver", "ok", f"{server} kept up with {trial}, answering in {median * 1000:.0f} ms")


def ask(server: str, names: Sequence[str], rate: float) -> list[QueryResult | None]:
    """Look up each name once, evenly paced. A query's id is its place in `names`."""
    host, _, port = server.rpartition(":")
    family, *_, address = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_DGRAM)[0]
    queries = [dns.message.make_query(name, "A", id=place).to_wire() for place, name in enumerate(names)]
    sent: list[float] = []
    answers: dict[int, QueryResult] = {}
    with socket.socket(family, socket.SOCK_DGRAM) as udp, selectors.DefaultSelector() as selector, suppress(OSError):
        udp.connect(address)
        with suppress(OSError):
            udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        selector.register(udp, selectors.EVENT_READ)
        due = monotonic()
        while len(answers) < len(queries):
            asking = len(sent) < len(queries)
            if selector.select(max(0, due - monotonic()) if asking else TIMEOUT):
                header = udp.recv(4096)  # only that is read, so that this side is never the slow one
                place = int.from_bytes(header[:2])
                if len(header) >= 12 and place < len(sent):
                    answers[place] = QueryResult(header[3] & 15, any(header[6:8]), monotonic() - sent[place])
            elif asking:
                udp.send(queries[len(sent)])
                sent.append(monotonic())
                due = max(due, sent[-1] - 0.05) + 1 / rate  # a late query may catch up a little, but not in a burst
            else:
                break
    return [answers.get(place) for place in range(len(names))]


def _load(server: str, names: Sequence[str], rate: int) -> Load:
    answers = ask(server, names, rate)
    delays = [each.seconds for each in answers if each and each.code in _VERDICTS]
    missed = [name for name, each in zip(names, answers, strict=True) if not (each and each.code in _VERDICTS)]
    if not missed:
        return Load(rate, len(names), delays, 0)
    # A name whose own servers are dead fails again when asked gently; one that was dropped does not.
    again = ask(server, missed[:: -(-len(missed) // RECHECKED)], GENTLE_RATE)
    recovered = sum(1 for each in again if each and each.code in _VERDICTS) / len(again)
    banned = not recovered and not any(each and each.code in _VERDICTS for each in ask(server, [KNOWN_NAME] * 2, 4))
    return Load(rate, len(names), delays, len(missed) * (1 if banned else recovered))


def _impossible_names(count: int) -> list[str]:
    """Names that RFC 6761 reserves, so that they burden nobody's name servers."""
    return [f"trawl-{secrets.token_hex(6)}.invalid" for _ in range(count)]


def _of_the_system() -> str | None:
    try:
        address = str(dns.resolver.Resolver().nameservers[0])
    except (dns.exception.DNSException, ValueError):
        return None
    return f"[{address}]:53" if ":" in address else f"{address}:53"
