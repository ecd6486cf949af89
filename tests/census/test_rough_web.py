"""Dead and crowded addresses hold up no other domain, and `status` says what limits a run."""

import csv
import io
import json
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

import pyarrow.parquet
import pytest

from tests.support.census import Sites
from tests.support.machine import eventually
from tests.support.probing import probe_all
from tests.support.web import own_name
from trawl.core.store.queue.outlook import Cause, Outlook, limit, seconds_left
from trawl.workers.scanner.batch_runner import Bottleneck

PARKED = "127.0.0.77"


@contextmanager
def silent(*ports):
    """With its backlog full, a port neither accepts nor refuses."""
    with ExitStack() as stack:
        for port in ports:
            stack.enter_context(socket.create_server((PARKED, port), backlog=0))
            stack.enter_context(socket.create_connection((PARKED, port)))
        yield


def park(web, domains):
    web.addresses |= {domain: [PARKED] for domain in domains}


def test_live_domains_pass_those_on_a_silent_address_and_are_saved(trawl, web, run, tmp_path):
    sites = Sites(web, tmp_path, 300)
    park(web, sites.domains[:200])
    with silent(web.https_port, web.http_port):
        trawl(*sites.census(run, "--concurrency", 20, "--detach"))
        eventually(lambda: trawl.progress(run).outcomes == {"ok": 100})
        now = eventually(lambda: (now := trawl.progress(run)).limited_by == "slow_sites" and now)
        assert 250 < now.seconds_left <= 410  # two tries of 200 s, which no rate so far could tell
        assert "slow and silent sites" in trawl("status", run).stdout
        trawl("delete", run)


def test_nobody_queues_at_a_silent_address(web):
    names = [f"site{number}.test" for number in range(100)]
    park(web, names)
    web.add("good.test", own_name)
    with silent(web.https_port, web.http_port):
        *records, _ = probe_all(web, [*names, "good.test"], per_address=1, timeout=3, retries=0, www=False)
    assert {record["outcome"] for record in records} == {"timeout"}
    assert min(record["elapsed_ms"] for record in records) >= 3000  # each had its own attempt
    assert max(record["elapsed_ms"] for record in records) < 60_000  # one by one, they would take ten minutes


class Busy:
    """A site that notes how many requests it has had at once."""

    def __init__(self):
        self.lock, self.present, self.peak = threading.Lock(), 0, 0

    def __call__(self, request):
        with self.lock:
            self.present += 1
            self.peak = max(self.peak, self.present)
        time.sleep(0.05)
        with self.lock:
            self.present -= 1
        return own_name(request)


@pytest.fixture
def busy(web):
    busy = Busy()
    busy.names = [f"site{number}.test" for number in range(40)]
    web.sites |= dict.fromkeys(busy.names, busy)
    park(web, busy.names)
    return busy


def test_a_live_port_keeps_its_limit_beside_a_silent_one(web, busy):
    web.listen(PARKED, web.http_port, secure=False)
    with silent(web.https_port):
        records = probe_all(web, busy.names, per_address=2, timeout=4, retries=0)
    assert [record["url"] for record in records] == [f"http://{name}/" for name in busy.names]
    assert busy.peak <= 2


def test_an_address_that_comes_back_is_noticed_and_protected(web, busy):
    def come_back():
        outage.close()
        web.listen(PARKED, web.https_port, secure=True)

    with ExitStack() as outage:
        outage.enter_context(silent(web.https_port))
        threading.Timer(3.5, come_back).start()
        records = probe_all(web, busy.names, per_address=2)
    assert {record["outcome"] for record in records} == {"ok"}
    assert busy.peak <= 2


def test_status_names_a_crowded_address(trawl, web, run, tmp_path):
    sites = Sites(web, tmp_path, 60, hold_after=10)
    trawl(*sites.census(run, "--per-address", 2, "--detach"))
    eventually(lambda: trawl.progress(run).limited_by == "addresses")
    assert "waiting for 127.0.0.1" in trawl.status(run)["limit"]
    sites.release()
    sites.assert_whole(trawl, run)
    assert trawl.status(run)["limited_by"] is None


@pytest.mark.parametrize("cause", [Cause.CPU, Cause.DATABASE, Cause.RATE])
def test_what_most_often_kept_visits_from_beginning_is_the_limit(cause):
    bottleneck = Bottleneck()
    for causes in [[cause, Cause.SLOW_SITES]] * 5 + [[Cause.CONCURRENCY]] * 2:
        bottleneck.sample(causes)
    idle = Outlook(Cause.SLOW_SITES, "", 0, 0, 0)
    assert limit([("a", bottleneck.outlook(1)), ("b", idle), ("c", idle)]).cause == cause


def test_time_left_counts_the_tail_and_the_longest_queue():
    waiting = Outlook(Cause.SLOW_SITES, "", under_way=100, tail=20, backlog=0)
    assert seconds_left([("a", waiting)], 100, rate=500) == 20
    assert seconds_left([("a", waiting)], 5100, rate=500) == 30
    assert seconds_left([("a", waiting._replace(backlog=90))], 100, rate=500) == 90
    assert seconds_left([], 100, rate=None) is None


def test_every_format_has_the_facts_of_the_certificate(trawl, web, run, tmp_path):
    trawl(*Sites(web, tmp_path, 1).census(run))
    [record] = trawl.export(run)
    assert (record["tls"]["names"], record["tls"]["version"], record["cname"]) == (["*.list.test"], "TLSv1.3", [])
    [row] = csv.DictReader(io.StringIO(trawl("export", run, "--format", "csv").stdout))
    assert (json.loads(row["tls"]), row["cname"]) == (record["tls"], "[]")
    trawl("export", run, "-o", tmp_path / "all.parquet")
    [row] = pyarrow.parquet.read_table(tmp_path / "all.parquet").to_pylist()
    assert all(row["tls"][name] is not None for name, value in record["tls"].items() if value is not None)
    assert (row["tls"]["sha256"], row["cname"]) == (record["tls"]["sha256"], [])
