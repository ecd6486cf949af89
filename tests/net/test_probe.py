"""One domain's visit: requests, redirects and retries."""

import socket
import struct
import time
from itertools import count

import bson
import pytest

from tests.support.probing import probe, verdict
from tests.support.web import own_name, redirect
from trawl.demo.loopback import Response


def silent(request):
    request.connection.recv(1)


def reset(request):
    request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    request.connection.close()


def test_a_plain_site(web):
    web.add("a.test", lambda _: Response(404, [("Set-Cookie", "a=1"), ("set-cookie", "b=2")]))
    record = probe(web, "a.test")
    assert record["headers"] == [["Set-Cookie", "a=1"], ["set-cookie", "b=2"], ["Content-Length", "0"]]
    assert (record["outcome"], record["status"], record["url"]) == ("ok", 404, "https://a.test/")
    assert (record["ip"], verdict(record), record["attempts"]) == ("127.0.0.1", {"verified": True}, 1)
    [request] = web.requests
    assert request.method == "GET"
    assert "Trawl" in request.headers["User-Agent"]


def test_the_body_is_not_awaited(web):
    def endless(request):
        request.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n")
        silent(request)

    web.add("a.test", endless)
    assert probe(web, "a.test")["status"] == 200


def test_the_timeout_covers_a_head_that_drips(web):
    def drip(request):
        request.connection.sendall(b"HTTP/1.1 200 OK\r\n")
        while True:
            request.connection.sendall(b"X-More: 1\r\n")
            time.sleep(0.05)

    web.add("a.test", drip)
    assert probe(web, "a.test", timeout=0.5, retries=0)["outcome"] == "timeout"


def test_a_head_that_only_lacks_its_blank_line_counts_over_tls_too(web):
    web.add("a.test", lambda _: b"HTTP/1.1 200 OK\r\nA: 1\r\n")
    record = probe(web, "a.test")
    assert (record["url"], record["headers"]) == ("https://a.test/", [["A", "1"]])
    assert "blank line" in record["error"]


def test_every_hop_is_kept(web):
    web.add("a.test", redirect("http://b.test/x y?é#top", 301))
    web.add("b.test", own_name)
    record = probe(web, "a.test")
    assert (record["url"], record["tls"], record["headers"][0]) == (
        "http://b.test/x%20y?%C3%A9",
        None,
        ["X-Site", "b.test"],
    )
    [hop] = record["hops"]
    assert (hop["url"], hop["status"], hop["headers"][0][0]) == ("https://a.test/", 301, "Location")


def test_a_302_to_the_same_url_that_sets_a_cookie_is_followed_once(web):
    gate = redirect("/", headers=[("Set-Cookie", "seen=1; Path=/")])
    web.add("a.test", lambda request: own_name(request) if request.headers["Cookie"] == "seen=1" else gate(request))
    assert probe(web, "a.test")["status"] == 200
    assert [request.headers["Cookie"] for request in web.requests] == [None, "seen=1"]


def test_a_cookie_goes_to_a_subdomain_only_if_it_says_so_and_is_kept_for_the_way_back(web):
    cookies = [("Set-Cookie", "own=1"), ("Set-Cookie", "shared=2; Domain=a.test")]
    away = redirect("https://www.a.test/", headers=cookies)
    web.add("a.test", lambda request: own_name(request) if request.headers["Cookie"] else away(request))
    web.add("www.a.test", redirect("https://a.test/"))
    assert probe(web, "a.test")["status"] == 200
    sent = [set((request.headers["Cookie"] or "").split("; ")) for request in web.requests]
    assert sent == [{""}, {"shared=2"}, {"own=1", "shared=2"}]


def test_a_bounce_through_another_host_for_a_cookie_is_no_loop(web):
    first, second = redirect("https://a.test/", headers=[("Set-Cookie", "in=1")]), redirect("https://a.test/?ticket")
    web.add("sso.test", lambda request: (second if request.headers["Cookie"] else first)(request))
    web.add("a.test", lambda request: (own_name if "?" in request.path else redirect("https://sso.test/"))(request))
    record = probe(web, "a.test")
    assert (record["url"], record["status"], len(record["hops"])) == ("https://a.test/?ticket", 200, 4)


def test_a_cookie_stays_with_its_site(web):
    web.add("a.test", redirect("https://b.test/", headers=[("Set-Cookie", "secret=1")]))
    web.add("b.test", own_name)
    assert probe(web, "a.test")["status"] == 200
    assert web.asked("b.test")[0].headers["Cookie"] is None


@pytest.mark.parametrize(
    ("location", "why"),
    [
        ("/", "loop"),
        ("ftp://a.test/", "not an HTTP URL"),
        ("http://[oops", "not a valid URL"),
        ("//no.test", "dns_not_found"),
    ],
)
def test_a_redirect_that_cannot_be_followed_stands(web, location, why):
    web.add("a.test", redirect(location))
    record = probe(web, "a.test")
    assert (record["outcome"], record["status"], len(web.requests)) == ("ok", 302, 1)
    assert why in record["error"]


def test_twenty_redirects_at_most(web):
    steps = count(1)
    web.add("a.test", lambda request: redirect(f"/{next(steps)}")(request))
    record = probe(web, "a.test")
    assert (record["url"], len(record["hops"]), len(web.requests)) == ("https://a.test/20", 20, 21)


def test_a_chain_of_enormous_heads_still_fits_one_document(web):
    steps = count(1)
    web.add("a.test", lambda _: b"HTTP/1.1 302 On\nLocation: /%d\n" % next(steps) + b"\xe9:\xe9\n" * 60_000 + b"\n")
    record = probe(web, "a.test")
    assert len(record["headers"]) == 60_001
    assert len(bson.encode(record)) < 16_000_000


def test_only_a_3xx_is_followed(web):
    web.add("a.test", redirect("/elsewhere", 201))
    assert probe(web, "a.test")["status"] == 201


@pytest.mark.parametrize(
    "refusal",
    [*(lambda _, s=status: Response(s) for status in (404, 405, 500, 501)), silent, lambda _: b"", reset],
)
def test_head_falls_back_to_get(web, refusal):
    web.add("a.test", lambda request: refusal(request) if request.method == "HEAD" else own_name(request))
    record = probe(web, "a.test", method="head", timeout=3 if refusal is silent else 30)
    assert (record["status"], record["url"], record["headers"][0]) == (200, "https://a.test/", ["X-Site", "a.test"])


def test_head_is_enough_where_it_works(web):
    web.add("a.test", own_name)
    assert probe(web, "a.test", method="head")["status"] == 200
    assert [request.method for request in web.requests] == ["HEAD"]


@pytest.mark.parametrize(
    ("first", "status", "attempts"),
    [
        (Response(429, [("Retry-After", "0")]), 200, 2),
        (Response(503, [("Retry-After", "0")]), 200, 2),
        (Response(503), 503, 1),
        (Response(429, [("Retry-After", "86400")]), 429, 1),
        (Response(429, [("cf-mitigated", "challenge")]), 429, 1),
    ],
)
def test_which_answers_are_asked_again(web, first, status, attempts):
    web.add("a.test", lambda request: first if len(web.requests) == 1 else own_name(request))
    record = probe(web, "a.test")
    assert (record["status"], record["attempts"]) == (status, attempts)
    assert record.get("challenged", False) == ("cf-mitigated" in record["names"])


def test_a_reset_is_retried_and_then_stands(web):
    web.add("a.test", reset)
    record = probe(web, "a.test", retries=2)
    assert (record["outcome"], record["attempts"]) == ("reset", 3)


def test_of_two_failures_the_one_that_got_furthest_decides(web):
    web.add("a.test", lambda _: b"220 mail ready\r\n")
    web.certificates["a.test"] = None
    record = probe(web, "a.test")
    assert record["outcome"] == "not_http"
    assert "220 mail ready" in record["error"]


def test_a_proxy_in_the_environment_is_not_used(web, monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{web.http_port}")
    web.add("a.test", own_name)
    assert probe(web, "a.test")["url"] == "https://a.test/"


@pytest.mark.parametrize("needed", ["Accept", "Accept-Language", "Accept-Encoding", "Sec-Fetch-Mode"])
def test_it_sends_what_every_browser_sends(web, needed):
    web.add("a.test", lambda request: Response(200 if request.headers[needed] else 500))
    assert probe(web, "a.test")["status"] == 200


def test_a_chain_of_twelve_redirects_is_followed_with_its_cookies(web):
    def site(request):
        step = int(request.path[1:] or 0)
        if step == 12:
            return Response(200, [("X-Cookie", request.headers["Cookie"])])
        return Response(302, [("Location", f"/{step + 1}"), ("Set-Cookie", f"step={step}")])

    web.add("a.test", site)
    record = probe(web, "a.test")
    assert (record["url"], record["headers"][0]) == ("https://a.test/12", ["X-Cookie", "step=11"])


@pytest.mark.parametrize("line", ["HTTP/1.1 44 Denied", "HTTP/1.1200 OK"])
def test_an_odd_status_line_does_not_cost_the_headers(web, line):
    web.add("a.test", lambda _: f"{line}\r\nX-Kept: yes\r\n\r\n".encode())
    record = probe(web, "a.test")
    assert (record["outcome"], record["headers"]) == ("ok", [["X-Kept", "yes"]])
