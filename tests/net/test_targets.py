"""What a census asks for, and which of its attempts is recorded."""

import pytest

from core.net.targets import Target, from_text
from tests.support.probing import probe
from trawl.demo.loopback import Response


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("A.test.", Target("a.test")),
        ("a.test:443", Target("a.test", port=443)),
        ("a.test:80", Target("a.test", port=80)),
        ("[::1]:8443", Target("[::1]", port=8443)),
        ("a.test/health?x#y", Target("a.test", "https", path="/health?x")),
        ("HTTP://bücher.test:80", Target("xn--bcher-kva.test", "http")),
    ],
)
def test_a_target_holds_what_was_typed_and_no_guess(text, target):
    assert from_text(text) == target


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
