"""The only site of a crawl goes away halfway. The crawl still ends."""

import socket
import sys
import threading
import time
from contextlib import ExitStack, suppress

import pytest

from tests.sites.support import html
from tests.support.machine import ROOT, eventually
from trawl.core.store import runs

pytestmark = pytest.mark.fault
SHORT_WAITS = [sys.executable, str(ROOT / "tests/sites/short_waits_worker.py")]
PAGES = 100  # so many that a wait for each would outlast the test


@pytest.fixture
def listener(tenant, run):
    """A site that has served its start page, and accepts no more."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener:
        listener.settimeout(90)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        tenant("spider", url, "--name", run, "--delay", 1, "--timeout", 3, "--ignore-robots", "--detach")
        tenant.start("worker", "sites", program=SHORT_WAITS, env={"PYTHONPATH": str(ROOT)})
        tenant.start("retry-worker")
        with listener.accept()[0] as connection:
            connection.recv(65536)
            yield listener, connection


def answer(connection):
    connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + html(*range(PAGES)).body)
    connection.close()


def test_a_site_that_closes_down_is_waited_for_once(tenant, run, listener):
    server, connection = listener
    server.close()
    answer(connection)
    tenant.await_done(run, 60)
    now = tenant.progress(run)
    assert now.outcomes == {"ok": 1, "refused": PAGES}
    assert f"trawl requeue {run} --outcome refused" in now.warnings[0]


def test_a_site_that_falls_silent_stops_the_run_and_gets_no_verdict(tenant, run, listener):
    server, connection = listener
    with ExitStack() as stack:
        for _ in range(3):  # with its queue full, a listener drops every attempt to connect
            filler = stack.enter_context(socket.socket())
            filler.setblocking(False)
            filler.connect_ex(server.getsockname())
        answer(connection)
        eventually(lambda: tenant.progress(run).state == "failed", 60)
    assert tenant.progress(run).outcomes == {"ok": 1}
    assert "127.0.0.1 has not answered" in runs.named(tenant.store, run).error


def test_a_page_that_brings_its_server_down_every_time_is_given_up(trawl, run):
    def serve(server):
        with suppress(OSError):
            while True:
                with server.accept()[0] as connection:
                    if not connection.recv(65536):
                        continue
                    server.close()
                time.sleep(0.5)
                server = stack.enter_context(socket.create_server(address))

    with ExitStack() as stack:
        first = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        address = first.getsockname()
        threading.Thread(target=serve, args=(first,), daemon=True).start()
        trawl("spider", f"http://127.0.0.1:{address[1]}/", "--name", run, "--retries", 0, "--ignore-robots")
    assert trawl.progress(run).outcomes == {"reset": 1}
