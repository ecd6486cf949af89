"""A web of any number of TLS hosts, in a network namespace that no packet can leave.

A host's name says how it behaves: `KIND-MILLISECONDS-NUMBER.bench.test`. Needs Linux and nginx-light.
"""

import multiprocessing
import os
import random
import socket
import struct
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import trustme

# A kind's share of a mixed list, its outcome, and its block of addresses.
KINDS = {
    "ok": (58, "ok", 10),
    "moved": (22, "ok", 10),  # redirects to a second name
    "plain": (5, "ok", 11),  # has no TLS
    "gone": (8, "dns_not_found", None),
    "refused": (3, "refused", 12),
    "silent": (4, "timeout", 13),
}
BLOCK = 250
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


def outcome_of(host: str) -> str:
    return KINDS[host.partition("-")[0]][1]


@contextmanager
def serving(folder: Path) -> Iterator[Path]:
    """Yields the CA file. The servers take the last core; this process, and all that it starts, the first."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[-1:])
    root = trustme.CA()
    root.cert_pem.write_to_path(folder / "ca.pem")
    root.create_child_ca().issue_cert("*.bench.test").private_key_and_cert_chain_pem.write_to_path(folder / "web.pem")
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", folder / "resolv.conf", "/etc/resolv.conf"], check=True)
    listens = [f"listen {address}:80;" for kind in ("ok", "plain") for address in _addresses(kind)]
    listens += [f"listen {address}:443 ssl;" for address in _addresses("ok")]
    template = Path(__file__).with_name("tls_web.conf").read_text()
    (folder / "nginx.conf").write_text(template.replace("LISTEN", "\n".join(listens)))
    (folder / "index.html").write_text("<p>Forty kilobytes that a census does not read.</p>\n" * 800)
    with ExitStack() as stack:
        for address in _addresses("silent"):
            for port in (80, 443):  # with its backlog full, a port drops whatever comes
                stack.enter_context(socket.create_server((address, port), backlog=0))
                stack.enter_context(socket.create_connection((address, port)))
        names = multiprocessing.Process(target=_answer_queries, daemon=True)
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


def _addresses(kind: str) -> list[str]:
    return [f"127.{KINDS[kind][2]}.0.{last}" for last in range(1, BLOCK + 1)]


def _answer_queries() -> None:
    """Works on the bytes: a DNS library would be slower than the clients under test."""
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    server.bind(("127.0.0.1", 53))
    while True:
        query, client = server.recvfrom(2048)
        question = query[12 : query.index(0, 12) + 5]
        _, _, block = KINDS.get(question[1:].partition(b"-")[0].decode("latin-1"), KINDS["gone"])
        answer = b""
        if block and question.endswith(b"\0\1\0\1"):
            answer = struct.pack("!3HIH4B", 0xC00C, 1, 1, 60, 4, 127, block, 0, zlib.crc32(question) % BLOCK + 1)
        header = struct.pack("!5H", 0x8180 if block else 0x8183, 1, bool(answer), 0, 0)
        server.sendto(query[:2] + header + question + answer, client)
