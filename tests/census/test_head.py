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
