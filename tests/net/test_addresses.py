"""From a name to a connection: the resolver, other addresses, `www.`, the guard, and shared addresses."""

import socket
import sys
import threading
import time
from contextlib import ExitStack

import dns.rcode
import pytest

from tests.support.probing import probe, probe_all
from tests.support.web import own_name, redirect
from trawl.core.net import canaries
from trawl.demo.loopback import Response

REFUSES = "127.0.0.9"


def servfail(answer):
    answer.answer.clear()
    answer.set_rcode(dns.rcode.SERVFAIL)
    return answer


@pytest.mark.parametrize("fault", [lambda answer: None, servfail], ids=["dropped", "SERVFAIL"])
def test_a_first_query_that_fails_is_tried_again(web, fault):
    web.add("a.test", own_name)
    web.on_query = lambda name, answer: fault(answer) if len(web.queries) == 1 else answer
    assert probe(web, "a.test", retries=0)["outcome"] == "ok"


def test_a_name_that_always_gives_servfail_is_not_called_missing(web):
    web.add("good.test", own_name)
    web.on_query = lambda name, answer: servfail(answer) if name == "lame.test" else answer
    assert [each["outcome"] for each in probe_all(web, ["good.test", "lame.test"], retries=0)] == ["ok", "dns_error"]


def test_a_lone_canary_that_goes_silent_is_not_waited_for_for_ever(web, monkeypatch):
    monkeypatch.setattr(canaries, "SILENCE_PATIENCE", 0.5)
    web.add("good.test", own_name)
    web.on_query = lambda name, answer: answer if name == "good.test" else servfail(answer)
    assert [each["outcome"] for each in probe_all(web, ["good.test", "lame.test"], retries=0)] == ["ok", "dns_error"]


def test_a_missing_name_gets_no_search_domain_and_no_www(web, monkeypatch):
    monkeypatch.setenv("LOCALDOMAIN", "corp.test")
    monkeypatch.setenv("RES_OPTIONS", "ndots:5")
    web.add("a.test.corp.test", own_name)
    assert probe(web, "a.test")["outcome"] == "dns_not_found"
    assert set(web.queries) == {"a.test"}


def test_a_name_with_only_an_aaaa_record(web):
    web.add("a.test", own_name)
    web.addresses["a.test"] = ["::ffff:127.0.0.1"]  # reachable even where the machine has no IPv6 address
    record = probe(web, "a.test")
    assert (record["outcome"], record["ip"]) == ("ok", "::ffff:127.0.0.1")


def test_when_one_address_refuses_the_other_is_tried(web):
    names = [f"site{number}.test" for number in range(10)]  # the resolver shuffles its answers
    for name in names:
        web.add(name, own_name)
        web.addresses[name] = [REFUSES, "127.0.0.1"]
    assert {(each["url"][:6], each["ip"]) for each in probe_all(web, names)} == {("https:", "127.0.0.1")}


@pytest.mark.parametrize(("addresses", "outcome"), [([], "dns_not_found"), ([REFUSES], "refused")])
def test_www_is_tried_once(web, addresses, outcome):
    web.addresses["a.test"] = web.addresses["b.test"] = addresses
    web.add("www.a.test", own_name)
    web.add("good.test", own_name)
    at_www, nowhere, _ = probe_all(web, ["a.test", "b.test", "good.test"])
    assert (at_www["url"], nowhere["outcome"]) == ("https://www.a.test/", outcome)
    assert "www.b.test" in web.queries
    assert probe_all(web, ["a.test", "good.test"], www=False)[0]["outcome"] == outcome
    assert len(web.asked("www.a.test")) == 1


@pytest.fixture
def trap():
    """A port that tells whether anything has connected to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener.getsockname()[1]
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_a_name_that_resolves_to_loopback_is_blocked(web, trap, address):
    web.addresses["a.test"] = [address]
    assert probe(web, "a.test", allow_private=False, https_port=trap, http_port=trap)["outcome"] == "blocked"


@pytest.mark.parametrize("host", ["inner.test", "127.0.0.1", "0x7f.1", "2130706433", "[::ffff:7f00:1]", "localhost"])
def test_a_redirect_to_loopback_stands_and_is_not_followed(web, trap, host):
    web.add("public.test", redirect(f"http://{host}:{trap}/"))
    web.addresses["inner.test"] = ["127.0.0.1"]
    record = probe(web, "public.test", allow_private=False, trusted=["public.test"])
    assert (record["outcome"], record["status"]) == ("ok", 302)
    assert "blocked" in record["error"]


def test_an_excluded_name_is_not_even_looked_up(web):
    web.add("a.test", redirect("https://www.private.test/"))
    listed, redirected = probe_all(web, ["private.test", "a.test"], exclude=("private.test",))
    assert (listed["outcome"], redirected["status"]) == ("blocked", 302)
    assert set(web.queries) == {"a.test"}


def test_names_on_one_address_wait_their_turn_without_timing_out(web):
    lock, present, peaks = threading.Lock(), set(), []

    def slow(request):
        with lock:
            present.add(request.host)
            peaks.append(len(present))
        time.sleep(0.1)
        with lock:
            present.remove(request.host)
        return own_name(request)

    names = [f"site{number}.shared.test" for number in range(150)]
    certificate = web.context(web.authority.issue_cert("*.shared.test"))
    for name in names:
        web.add(name, slow)
        web.certificates[name] = certificate
    records = probe_all(web, names, per_address=3, timeout=4, retries=0)  # the last one waits for 5 s
    assert {record["outcome"] for record in records} == {"ok"}
    assert max(peaks) == 3


def test_a_burst_of_429s_slows_the_address_and_they_are_tried_again(web):
    names = [f"site{number}.test" for number in range(20)]
    for name in names:
        web.add(
            name, lambda request: Response(429, [("Retry-After", "0")]) if len(web.requests) <= 5 else own_name(request)
        )
    records = probe_all(web, names, per_address=1)
    assert {record["status"] for record in records} == {200}
    assert sum(record["attempts"] == 2 for record in records) == 5
    assert web.requests[-1].at - web.requests[5].at > 0.7


@pytest.fixture
def silent_port():
    """Makes ports that neither accept nor refuse, because their backlog is full."""
    with ExitStack() as stack:

        def make():
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
            stack.enter_context(socket.create_connection(listener.getsockname()))
            return listener.getsockname()[1]

        yield make


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, where a full backlog drops connections")
def test_a_silent_https_port_falls_back_to_http_and_two_are_a_timeout(web, silent_port):
    web.add("a.test", own_name)
    given = {"https_port": silent_port(), "timeout": 2.5, "retries": 0}
    assert probe(web, "a.test", **given)["url"] == "http://a.test/"
    assert len(web.requests) == 1
    record = probe(web, "a.test", http_port=silent_port(), **given)
    assert (record["outcome"], record["error"]) == ("timeout", "127.0.0.1 did not accept a connection in time")
