import json
from itertools import cycle

from tests.support.web import own_name, redirect
from trawl.demo.loopback import Response


def flags(web):
    """A host that the user typed needs no --allow-private."""
    return [flag for flag in web.census_flags if flag != "--allow-private"]


def test_it_lists_the_values_that_rotate_and_needs_no_fleet(machine, web):
    quotes = cycle(["one", "two", "one"])
    web.add("a.test", lambda _: Response(200, [("X-Same", "\x1b[31mred"), ("X-Quote", next(quotes))]))
    shown = machine("head", "a.test", "--times", 6, *flags(web)).stdout
    assert "X-Same: \\x1b[31mred" in shown
    assert "Grade D, score 30\n   -25  csp-not-implemented\n" in shown and "redirection: not checked" in shown
    assert shown.endswith("1 header changed over 6 answers\nX-Quote: 2 values\n     4  one\n     2  two\n")
    assert not machine.home.exists()


def test_a_url_is_asked_as_typed_and_the_guard_holds_beyond_it(machine, web):
    web.add("a.test", redirect(web.url("b.test")))
    web.add("b.test", own_name)
    record = json.loads(machine("head", web.url("a.test", "/x?y", secure=False), "--json", *flags(web)).stdout)
    assert (record["status"], "blocked" in record["error"]) == (302, True)
    assert [(request.path, request.secure) for request in web.requests] == [("/x?y", False)]


def test_a_dead_site_is_a_result(machine, web):
    assert machine("head", "gone.test", *flags(web)).stdout.startswith("gone.test: dns_not_found")


def test_a_port_is_in_the_host_header_and_in_the_url(machine, web):
    web.add("a.test", lambda request: Response(200, [("X-Host", request.headers["Host"])]))
    for scheme, port in (("https", web.https_port), ("http", web.http_port)):
        record = json.loads(machine("head", f"a.test:{port}", "--json", *web.flags).stdout)
        assert (record["url"], record["headers"][0][1]) == (f"{scheme}://a.test:{port}/", f"a.test:{port}")


def test_a_late_answer_over_tls_is_a_timeout_and_no_plain_request_follows(machine, web):
    web.add("a.test", lambda request: request.connection.recv(1) and None)
    words = ["head", f"a.test:{web.https_port}", "--json", "--timeout", 3, "--retries", 0, *web.flags]
    assert json.loads(machine(*words).stdout)["outcome"] == "timeout"
    assert [request.secure for request in web.requests] == [True]


def test_a_login_in_the_url_goes_only_over_a_verified_connection(machine, web):
    web.add("a.test", redirect(web.url("a.test", secure=False) + "plain"))
    done = machine("head", "https://me:s3cr3t@a.test/", *flags(web))
    sent = [(request.secure, request.headers["Authorization"]) for request in web.requests]
    assert sent == [(True, "Basic bWU6czNjcjN0"), (False, None)]
    assert "withheld from http://a.test" in done.stderr and "s3cr3t" not in done.stdout + done.stderr
