"""The outage policy, and the way to connect, which the census and the crawler share."""

import asyncio
import socket
from contextlib import closing

import dns.rcode
import pytest

from tests.support.machine import eventually
from trawl.core.jobs.options import Options
from trawl.core.net import canaries, connect
from trawl.core.net.connectivity import ConnectivityMonitor
from trawl.core.net.failures import Failure, Stage, Starved
from trawl.core.net.fetch.connector import Connector
from trawl.core.net.guard import Guard
from trawl.core.outcomes import Outcome

ONE_SERVER = [(f"{name}.a.test", "127.0.0.2", port) for port, name in enumerate(("www", "blog", "shop"), 80)]
ONE_NAME = [("a.test", f"127.0.0.{number}", 80) for number in (2, 3, 4)]
THREE_SITES = [(f"site{number}.test", f"127.0.0.{number}", 80) for number in (2, 3, 4)]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(canaries, "SILENCE_PATIENCE", 0.01)


def monitor_of(web, hosts, *, for_list, exclude=()):
    """Its canaries have all fallen silent."""

    async def hang_up(host, timeout):
        raise Failure(Outcome.TIMEOUT, Stage.CONNECT, "silent")

    guard = Guard(allow_private=True, exclude=exclude)
    return ConnectivityMonitor(web.resolver, guard, {"hosts": hosts}, hang_up, for_list=for_list)


@pytest.mark.parametrize(("hosts", "stops"), [(ONE_SERVER, True), (ONE_NAME, True), (THREE_SITES, False)])
def test_a_crawl_stops_for_one_silent_site_and_waits_for_a_silent_network(web, hosts, stops):
    async def run():
        monitor = monitor_of(web, hosts, for_list=False)
        held = asyncio.create_task(monitor.network.was_our_fault(0))
        while monitor.down_for < 0.02:
            await asyncio.sleep(0.02)
        assert (bool(monitor.silence), held.done()) == (stops, False)
        assert monitor.trouble.startswith("no answer from" if stops else "no network")
        await monitor.close()

    asyncio.run(run())


def test_a_list_tells_that_it_gave_its_canaries_up_so_that_no_later_job_waits_for_them(web):
    async def run():
        monitor = monitor_of(web, ONE_NAME, for_list=True)
        assert monitor.news() == (None, set(), None)
        await monitor.network.was_our_fault(0)
        news = monitor.news()
        assert (news.canaries["hosts"], news.canaries["stamp"], news.lost) == ([], None, "a.test")
        assert ["no other site answered" in warning for warning in news.warnings] == [True]
        assert monitor.news() == (None, set(), None)
        await monitor.close()

    asyncio.run(run())


def test_a_canary_that_has_opted_out_is_not_said_to_have_closed_down(web):
    async def run():
        monitor = monitor_of(web, ONE_NAME, for_list=False, exclude=["a.test"])
        assert (monitor.network.canaries, monitor.news().lost) == ([], None)
        await monitor.close()

    asyncio.run(run())


def test_an_opt_out_holds_for_a_connection_that_waited_for_a_descriptor(web, monkeypatch):
    monkeypatch.setattr(connect, "SHORTAGE_PAUSE", 0)

    async def run():
        monitor, tried = monitor_of(web, [], for_list=False), []

        async def use(address):
            tried.append(address)
            monitor.guard.opt_out(["127.0.0.0/24"])
            raise Starved("Too many open files")

        with pytest.raises(Failure, match="excluded network"):
            await connect.connect(monitor, "127.0.0.1", use, {})
        assert (tried, "Too many open files" in monitor.trouble) == (["127.0.0.1"], True)
        await monitor.close()

    asyncio.run(run())


def test_a_crawl_does_not_wait_for_ever_for_the_name_servers_of_its_only_site(web):
    def servfail(name, answer):
        answer.answer.clear()
        answer.set_rcode(dns.rcode.SERVFAIL)
        return answer

    web.on_query = servfail
    shared = {"names": ["a.test"]}
    with closing(Connector(Options(resolver=web.resolver), Guard(allow_private=True), shared)) as connector:
        lookup = connector.monitor.resolver.resolve("a.test", socket.AF_INET)
        waiting = asyncio.run_coroutine_threadsafe(lookup, connector._loop)
        assert "lookups under a.test have failed" in eventually(lambda: connector.monitor.silence)
        assert waiting.cancel()  # it has had no verdict
