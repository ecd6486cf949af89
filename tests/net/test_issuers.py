"""A census marks a chain as only incomplete if what a browser would fetch makes it good."""

import pytest

from tests.sites.test_fetching import der, pointing
from tests.support.pki import issue, serving
from tests.support.probing import probe, probe_all
from tests.support.web import own_name, redirect
from trawl.demo.loopback import Response

ROOT = issue("Root", authority=True)
UPPER = issue("Upper", ROOT, authority=True)
LOWER = issue("Lower", UPPER, authority=True, extensions=pointing("http://ca.test/moved"))
STRANGER = issue("Stranger", authority=True)


@pytest.fixture(autouse=True)
def authority(web):
    pages = {"/upper": der(UPPER), "/lower": der(LOWER), "/stranger": der(STRANGER)}
    pages |= {"/moved": Response(301, [("Location", "/upper")]), "/endless": Response(200, [], b"0" * 10**6)}
    web.add("ca.test", lambda request: pages.get(request.path, Response(404)))
    web.ca_file.write_bytes(ROOT.pem)


def serve(web, host, issuer, path, *sent, name=None, **leaf):
    web.add(host, own_name)
    where = pointing(f"http://ca.test{path}")
    web.certificates[host] = serving(issue(name or host, issuer, extensions=where, **leaf), *sent)


def test_a_chain_is_incomplete_only_if_what_is_fetched_completes_it(web):
    serve(web, "one.test", UPPER, "/upper")
    serve(web, "two.test", LOWER, "/lower")
    serve(web, "half.test", LOWER, "/lower", LOWER)
    serve(web, "misnamed.test", UPPER, "/upper", name="one.test")
    serve(web, "expired.test", UPPER, "/upper", days=(-9, -1))
    serve(web, "untrusted.test", STRANGER, "/stranger")
    serve(web, "wrong.test", LOWER, "/upper")
    serve(web, "lost.test", UPPER, "/gone")
    serve(web, "endless.test", UPPER, "/endless")
    hosts = [host for host in web.sites if host != "ca.test"]
    found = {host: each["tls"] for host, each in zip(hosts, probe_all(web, hosts, per_address=1), strict=True)}
    assert [host for host, tls in found.items() if tls.get("incomplete")] == ["one.test", "two.test", "half.test"]
    assert not any(tls["verified"] for tls in found.values())
    assert all(tls["error"].startswith("the chain is incomplete") for tls in found.values())
    paths = [request.path for request in web.asked("ca.test")]
    assert len(paths) == len(set(paths))


def test_an_earlier_hop_is_marked_too_and_a_whole_chain_fetches_nothing(web):
    serve(web, "whole.test", UPPER, "/lower", UPPER)
    serve(web, "a.test", UPPER, "/upper")
    web.add("a.test", redirect("https://whole.test/"))
    record = probe(web, "a.test")
    assert (record["hops"][0]["tls"]["incomplete"], "incomplete" in record["tls"]) == (True, False)
    assert [request.path for request in web.asked("ca.test")] == ["/upper"]


@pytest.mark.parametrize("barred", [{"allow_private": False, "trusted": ["a.test"]}, {"exclude": ("ca.test",)}])
def test_the_fetch_passes_the_guard(web, barred):
    serve(web, "a.test", UPPER, "/upper")
    assert "incomplete" not in probe(web, "a.test", **barred)["tls"]
    assert not web.asked("ca.test")


def test_a_secret_is_sent_once_the_chain_is_complete_and_never_to_the_authority(web):
    serve(web, "a.test", UPPER, "/upper")
    serve(web, "forged.test", STRANGER, "/stranger")
    good, forged = probe_all(web, ["a.test", "forged.test"], headers=(["X-Token", "t"],))
    assert [request.host for request in web.requests if request.headers["X-Token"]] == ["a.test"]
    assert (good.get("error"), good["tls"]["incomplete"], "withheld" in forged["error"]) == (None, True, True)
