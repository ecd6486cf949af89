"""A web of any number of TLS hosts, in a network namespace that no packet can leave.

A host's name says how it behaves: `KIND-MILLISECONDS-NUMBER.bench.test`. Needs Linux, nginx-light and nftables.
"""

import gzip
import heapq
import multiprocessing
import os
import random
import select
import socket
import struct
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks import chains

# A kind's share of a mixed list, its outcome, and its block of addresses.
KINDS = {
    "ok": (58, "ok", 10),
    "moved": (22, "ok", 10),  # redirects to a second name
    "plain": (5, "ok", 11),  # has no TLS
    "gone": (8, "dns_not_found", None),
    "refused": (3, "refused", 12),
    "silent": (4, "timeout", 13),
    # Only in a rough list:
    "crowded": (0, "ok", 10),
    "parked": (0, "timeout", 13),
    "lame": (0, "dns_error", None),
}
BLOCK = 250
SHARED = {"crowded": 20, "parked": 1}  # the addresses that all hosts of the kind share
SLOW_RESOLVER = "127.0.0.2"
_INSIDE = "TLS_WEB_NAMESPACE"


def isolate() -> None:
    """Start this script again, in new network and mount namespaces."""
    if not os.environ.get(_INSIDE):
        as_root = ["--map-root-user"] * (os.geteuid() != 0)
        os.execvpe("unshare", ["unshare", "--net", "--mount", *as_root, *sys.orig_argv], os.environ | {_INSIDE: "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def fast_hosts(count: int) -> list[str]:
    return [f"ok-0000-{number}.bench.test" for number in range(count)]


def mixed_hosts(count: int) -> list[str]:
    """Answers take 0.37 s at the median, and up to 4.9 s."""
    chance = random.Random(0)
    kinds = chance.choices(list(KINDS), [share for share, _, _ in KINDS.values()], k=count)
    delays = (min(4900, round(370 * chance.lognormvariate(0, 0.9))) for _ in kinds)
    return [f"{kind}-{next(delays):04}-{number}.bench.test" for number, kind in enumerate(kinds)]


def rough_hosts(count: int) -> list[str]:
    """A fifth of the hosts are on twenty addresses, 1% on one silent address, and 4% of the names are broken."""
    kinds = random.Random(1).choices(["crowded", "parked", "lame", None], [20, 1, 4, 75], k=count)
    pairs = zip(kinds, mixed_hosts(count), strict=True)
    return [f"{kind}-{host.partition('-')[2]}" if kind else host for kind, host in pairs]


def lose_packets(percent: int) -> None:
    rules = "table inet loss { chain entry { type filter hook input priority 0; numgen random mod 100 < %d drop; }; }"
    subprocess.run(["nft", rules % percent], check=True)


def outcome_of(host: str) -> str:
    return KINDS[host.partition("-")[0]][1]


@contextmanager
def serving(folder: Path) -> Iterator[Path]:
    """Yields the CA file. The servers take the last core; this process, and all that it starts, the first."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[-1:])
    for authority in chains.AUTHORITIES:
        root, sent = chains.issue(authority, "*.bench.test")
        (folder / f"{authority}.pem").write_bytes(sent)
        with (folder / "ca.pem").open("ab") as roots:
            roots.write(root)
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", folder / "resolv.conf", "/etc/resolv.conf"], check=True)
    (folder / "nginx.conf").write_text(_nginx_settings())
    (folder / "index.html").write_text("<p>Forty kilobytes that a census does not read.</p>\n" * 800)
    _write_pages(folder)
    with ExitStack() as stack:
        for address in _addresses("silent"):
            for port in (80, 443):  # with its backlog full, a port drops whatever comes
                stack.enter_context(socket.create_server((address, port), backlog=0))
                stack.enter_context(socket.create_connection((address, port)))
        for address in ("127.0.0.1", SLOW_RESOLVER):
            names = multiprocessing.Process(target=_answer_queries, args=(address,), daemon=True)
            names.start()
            stack.callback(names.kill)
        nginx = stack.enter_context(subprocess.Popen(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"]))
        stack.callback(nginx.terminate)
        while not (folder / "nginx.pid").exists():
            if nginx.poll() is not None:
                sys.exit("nginx did not start")
            time.sleep(0.1)
        os.sched_setaffinity(0, cores[:1])
        yield folder / "ca.pem"


def _write_pages(folder: Path) -> None:
    """For --page: /shop.html is 120 kB, sent as gzip, and /huge.html is past the limit and not packed."""
    chance = random.Random(2)

    def each(count: int, template: str) -> str:
        return "".join(template.replace("#", chance.randbytes(16).hex()) + "\n" for _ in range(count))

    head = each(20, '<meta name="m#" content="#">') + each(20, '<link rel="preload" href="/static/#.css">')
    head += each(20, '<script src="/static/#.js"></script>') + f"<style>{each(300, '.c# { margin: 0 }')}</style>"
    body = each(650, '<div class="card"><a href="/items/#"><img src="/images/#.png" alt="">Only 5 €</a></div>')
    page = f"<!doctype html><title>A shop</title>{head}<body>{body}".encode()
    (folder / "shop.html.gz").write_bytes(gzip.compress(page))
    (folder / "huge.html").write_bytes(page + body.encode() * 10)


def _addresses(kind: str) -> list[str]:
    return [f"127.{KINDS[kind][2]}.0.{last}" for last in range(1, BLOCK + 1)]


def _nginx_settings() -> str:
    """Each address has one authority's chain, and one in seven speaks only TLS 1.2."""
    shares = [name for name, authority in chains.AUTHORITIES.items() for _ in range(authority.share)]
    listens: dict[tuple[str, str], list[str]] = {}
    for place, (secure, plain) in enumerate(zip(_addresses("ok"), _addresses("plain"), strict=True)):
        group = shares[place * len(shares) // BLOCK], "TLSv1.2 TLSv1.3" if place % 7 else "TLSv1.2"
        listens.setdefault(group, []).append(f"listen {secure}:443 ssl; listen {secure}:80; listen {plain}:80;")
    before, server, after = Path(__file__).with_name("tls_web.conf").read_text().split("# EACH")
    servers = (
        server.replace("LISTEN", "\n".join(lines)).replace("AUTHORITY", authority).replace("PROTOCOLS", protocols)
        for (authority, protocols), lines in listens.items()
    )
    return before + "".join(servers) + after


def _answer_queries(address: str) -> None:
    """Works on the bytes: a DNS library would be slower than the clients under test."""
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    server.bind((address, 53))
    known_at: dict[bytes, float] = {}
    due: list[tuple[float, bytes, tuple[str, int]]] = []
    while True:
        while due and due[0][0] <= time.monotonic():
            server.sendto(*heapq.heappop(due)[1:])
        if due and not select.select([server], [], [], max(0, due[0][0] - time.monotonic()))[0]:
            continue
        query, client = server.recvfrom(2048)
        question = query[12 : query.index(0, 12) + 5]
        kind, number = question[1:].partition(b"-")[0].decode("latin-1"), zlib.crc32(question)
        _, _, block = KINDS.get(kind, KINDS["gone"])
        answer = b""
        if block and question.endswith(b"\0\1\0\1"):
            answer = struct.pack("!3HIH4B", 0xC00C, 1, 1, 60, 4, 127, block, 0, number % SHARED.get(kind, BLOCK) + 1)
        header = struct.pack("!5H", 0x8180 if block else 0x8182 if kind == "lame" else 0x8183, 1, bool(answer), 0, 0)
        moment = 0.0
        if address == SLOW_RESOLVER:
            seconds = 10 if kind == "lame" else 2 + number % 301 / 100 if number // BLOCK % 25 == 0 else 0.06
            moment = known_at.setdefault(question, time.monotonic() + seconds)
        heapq.heappush(due, (moment, query[:2] + header + question + answer, client))
