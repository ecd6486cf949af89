"""What a census asks for, and which of its attempts is recorded."""

import socket
import time

import pytest

from tests.support.probing import probe, probe_all
from tests.support.web import own_name, redirect
from trawl.core.jobs.parsing import to_headers
from trawl.demo.loopback import Response
from trawl.values.targets import Target, from_name, from_text


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("A.test.", Target("a.test")),
        ("a.test:443", Target("a.test", port=443)),
        ("a.test:80", Target("a.test", port=80)),
        ("[::1]:8443", Target("[::1]", port=8443)),
        ("a.test/health?x#y", Target("a.test", path="/health?x")),
        ("a.test:80/?to=http://b.test", Target("a.test", port=80, path="/?to=http://b.test")),
        ("2001:DB8:0::1", Target("[2001:db8::1]")),
        ("HTTP://bücher.test:80", Target("xn--bcher-kva.test", "http")),
    ],
)
def test_a_target_holds_what_was_typed_and_no_guess(text, target):
    assert from_text(text) == target == from_name(target.name)


def test_a_url_names_a_port_only_if_it_is_not_the_schemes_own():
    target = Target("a.test", port=443, path="/health")
    assert [target.over(each).url for each in ("https", "http")] == [
        "https://a.test/health",
        "http://a.test:443/health",
    ]


def test_a_retry_that_is_turned_away_does_not_replace_the_sites_own_answer(web):
    answers = iter([Response(301, [("Location", web.url("b.test"))]), Response(503)])
    web.add("a.test", lambda _: next(answers))
    web.add("b.test", lambda _: None)
    record = probe(web, "a.test", retries=1)
    assert (record["status"], record["attempts"], "reset" in record["error"]) == (301, 2, True)


def test_a_port_gets_the_scheme_that_it_speaks_and_a_closed_one_harms_no_other(web):
    web.add("a.test", own_name)
    web.add("www.a.test", own_name)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = (closed.getsockname()[1], web.https_port, web.http_port)
        dead, secure, plain = probe_all(web, [f"a.test:{port}/up" for port in ports])
    assert (secure["url"], plain["url"]) == (web.url("a.test", "/up"), web.url("a.test", "/up", secure=False))
    assert (dead["outcome"], "www.a.test" in web.queries) == ("refused", False)
    assert probe(web, "a.test:80")["url"] == "http://a.test/"


def tokens(web):
    return [(each.host, each.path, each.secure, each.headers["X-Token"]) for each in web.requests]


def test_a_header_goes_only_to_the_listed_host_and_port_and_is_never_downgraded(web):
    other_port = web.listen("127.0.0.1", 0, secure=True)
    way = {
        "/": web.url("a.test", "/own"),
        "/own": web.url("www.a.test", "/www"),
        "/www": web.url("b.test", "/other"),
        "/other": f"https://a.test:{other_port}/port",
        "/port": web.url("a.test", "/plain", secure=False),
        "/plain": web.url("a.test", "/back"),
    }
    for host in ("a.test", "www.a.test", "b.test"):
        web.add(host, lambda request: redirect(way[request.path])(request) if request.path in way else Response())
    probe(web, "a.test", headers=(["X-Token", "t"],))
    assert len(web.requests) == 7
    assert [path for _, path, _, token in tokens(web) if token] == ["/", "/own", "/back"]


def test_a_header_reaches_neither_a_host_without_tls_nor_a_guessed_name_nor_the_check_of_port_80(web):
    for host in ("plain.test", "www.bare.test", "both.test"):
        web.add(host, own_name)
    web.certificates["plain.test"], web.addresses["bare.test"] = None, []
    probe_all(web, ["plain.test", "bare.test", "both.test"], in_turn=True, headers=(["X-Token", "t"],), check_http=True)
    assert tokens(web) == [
        ("plain.test", "/", False, None),
        ("www.bare.test", "/", True, None),
        ("www.bare.test", "/", False, None),
        ("both.test", "/", True, "t"),
        ("both.test", "/", False, None),
    ]


def test_a_header_replaces_the_usual_one_and_its_echoes_are_masked(web):
    def echo(request):
        said = " ".join(request.headers[name] for name in ("Authorization", "Cookie", "Origin"))
        if request.path == "/":
            cookies = [("Set-Cookie", "id=theirs"), ("Set-Cookie", "more=1")]
            return Response(302, [("Location", "/in?key=s3cr3t%2Fkey"), *cookies])
        return Response(200, [("X-Echo", said)], f"<title>{said}</title>".encode())

    web.add("a.test", echo)
    given = ["Authorization: Bearer s3cr3t/key", "Cookie: id=s3cr3t-id", "Origin: https://b.test", "user-agent: Mine"]
    record = probe(web, "a.test", headers=to_headers(given), page=True)
    assert [each.headers.get_all("User-Agent") for each in web.requests] == [["Mine"]] * 2
    assert web.requests[1].headers["Cookie"] == "id=s3cr3t-id; more=1"
    assert record["title"] == record["headers"][0][1] == "Bearer ******** id=********; more=1 https://b.test"
    assert "s3cr3t" not in repr(record)


def test_what_port_80_does(web):
    def site(location):
        return lambda request: redirect(location, 301)(request) if location and not request.secure else Response()

    leads = {
        "good.test": "https://good.test/",
        "stays.test": None,
        "far.test": "http://good.test/",
        "barred.test": "https://excluded.test/",
        "loop.test": "http://loop.test/",
    }
    for host, location in leads.items():
        web.add(host, site(location))
    records = probe_all(web, [*leads, "gone.test"], in_turn=True, check_http=True, exclude=("excluded.test",))
    checks = [record["http"] for record in records]
    assert [(each["outcome"], each["status"], each["chain"], each["to_https"]) for each in checks] == [
        ("ok", 301, ["http://good.test/", "https://good.test/"], True),
        ("ok", 200, ["http://stays.test/"], False),
        ("ok", 301, ["http://far.test/", "http://good.test/", "https://good.test/"], True),
        ("ok", 301, ["http://barred.test/"], True),
        ("ok", 301, ["http://loop.test/"], False),
        ("dns_not_found", None, [], False),
    ]
    assert "excluded" in checks[3]["error"] and "excluded.test" not in web.queries
    assert [each.host for each in web.requests[:3]] == ["good.test", "good.test", "stays.test"]  # HTTPS is asked once
    assert all(record["url"].startswith("https:") and "error" not in record for record in records[:5])


def test_a_closed_port_80_is_recorded_beside_the_answer(web):
    web.add("a.test", own_name)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        record = probe(web, "a.test", check_http=True, http_port=port)
        web.certificates["a.test"] = None
        neither = probe(web, "a.test", check_http=True, http_port=port)
    assert (record["outcome"], record["http"]["outcome"], record["http"]["chain"]) == ("ok", "refused", [])
    assert (neither["outcome"], neither["http"]["outcome"]) == ("tls_error", "refused")


def test_the_guard_and_the_limit_for_an_address_hold_for_every_port_and_page(web):
    busy, most = set(), []

    def site(request):
        busy.add(id(request))
        most.append(len(busy))
        request.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n")
        time.sleep(0.02)
        busy.remove(id(request))
        return b"x"

    web.add("a.test", site)
    targets = [f"a.test:{port}/{path}" for port in (web.https_port, web.http_port) for path in "xyz"]
    blocked = probe_all(web, targets, check_http=True, page=True, allow_private=False)
    assert {(each["outcome"], each["http"]["outcome"]) for each in blocked} == {("blocked", "blocked")}
    assert not web.requests
    probe_all(web, targets, page=True, per_address=1)
    assert most == [1] * 6
