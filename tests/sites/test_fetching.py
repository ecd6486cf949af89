"""Responses that a browser reads and Python's HTTP client, left alone, does not."""

import gzip
import ssl
from contextlib import closing

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from hypothesis import given
from hypothesis import strategies as st

from tests.sites import odd_responses as odd
from tests.sites.support import Site, html, moved
from tests.support.pki import issue, serving
from trawl.core.jobs.site_options import SiteOptions
from trawl.core.net.fetch.http_fetcher import HttpFetcher
from trawl.core.net.framing import Framing
from trawl.core.net.heads import Head
from trawl.demo.loopback import Response

REST = b"Content-Type: text/html\r\nContent-Length: 5\r\n\r\nfirst"


@pytest.fixture
def fetcher(web, tmp_path):
    options = SiteOptions(resolver=web.resolver, allow_private=True, ca_pem=web.ca_file.read_text())
    with closing(HttpFetcher(options, tmp_path, {})) as fetcher:
        yield fetcher


@pytest.mark.parametrize(
    "start",
    [
        b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\nHTTP/1.1 200 OK\r\n",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 Processing\n\nHTTP/1.1 200 OK\r\n",
        b"HTTP/1.1 200 OK\r\nno colon here\r\n",
        b"HTTP/1.1 200 OK\r\nPowered By: hand\r\nCaf\xe9: 1\r\n",
        b"HTTP/1.1 200 OK\r\nX-Note: a\rb\r\n",
    ],
)
def test_interim_responses_and_bad_lines_do_not_hide_the_page(web, fetcher, start):
    site = Site(web, "a.test", {"/": start + REST})
    page = fetcher.fetch(site.url())
    assert (page.outcome, page.status, page.body) == ("ok", 200, b"first")


def test_a_space_before_the_colon_and_a_folded_line(web, fetcher):
    site = Site(web, "a.test", {"/": b"HTTP/1.1 301 Moved\r\nX-Long: a\r\n b: c\r\nLocation : /new\r\n\r\n"})
    page = fetcher.fetch(site.url())
    assert (page.location, page.header("x-long").split()) == (site.url("/new"), ["a", "b:", "c"])


@pytest.mark.parametrize("types", [b"text/html, text/html", b"text/plain\r\nContent-Type: text/html; charset=koi8-r"])
def test_the_last_content_type_stands(web, fetcher, types):
    site = Site(web, "a.test", {"/": b"HTTP/1.1 200 OK\r\nContent-Type: " + types + b"\r\n\r\nfirst"})
    page = fetcher.fetch(site.url())
    assert (page.media_type, page.body) == ("text/html", b"first")


@pytest.mark.parametrize("secure", [False, True])
def test_a_fresh_request_takes_no_kept_connection(web, fetcher, secure):
    site = Site(web, "a.test", {"/": html()}, secure=secure)
    assert all(fetcher.fetch(site.url(), fresh=fresh).succeeded for fresh in (False, False, True))
    first, second, third = (request.connection for request in site.requests)
    assert first is second is not third


def test_what_chromium_shows_is_read_and_what_broke_off_is_marked(web, fetcher):
    cases = odd.WHOLE | odd.TRUNCATED | odd.REFUSED
    site = Site(web, "a.test", {f"/{number}": answer for number, answer in enumerate(cases.values())})
    pages = {name: fetcher.fetch(site.url(f"/{number}"), fresh=True) for number, name in enumerate(cases)}
    shown = {name: page for name, page in pages.items() if page.succeeded}
    assert {name: page.body for name, page in shown.items()} == dict.fromkeys(odd.WHOLE | odd.TRUNCATED, odd.PAGE)
    assert {name for name, page in shown.items() if page.truncated} == set(odd.TRUNCATED)


def test_only_a_page_may_lack_more_than_its_last_chunk(web, fetcher):
    site = Site(web, "a.test", {"/whole": odd.TRUNCATED["no last chunk"], "/half": odd.TRUNCATED["half a chunk"]})
    whole, half = (fetcher.fetch(site.url(path), lambda _, body: list(body.chunks())) for path in site.pages)
    assert (whole.consumed, whole.truncated, half.outcome) == ([odd.PAGE], True, "reset")
    assert fetcher.fetch(site.url("/whole"), lambda _, body: body.drain()).outcome == "reset"


@given(st.lists(st.binary(min_size=1, max_size=20), max_size=5), st.integers(1, 9), st.sampled_from([b"\r\n", b"\n"]))
def test_chunks_and_their_trailer_are_read_to_the_last_byte(chunks, step, end):
    sent = b"".join(b"%x" % len(chunk) + end + chunk + end for chunk in chunks) + end.join([b"0", b"A: 1", b"", b""])
    framing = Framing(Head(200, headers=[["Transfer-Encoding", "chunked"]]))
    assert b"".join(framing.feed(sent[at : at + step]) for at in range(0, len(sent), step)) == b"".join(chunks)
    assert framing.whole and framing.ended and not framing.surplus


def test_a_large_packed_page_comes_whole_and_its_connection_is_kept(web, fetcher):
    body = b"".join(b"<p>%d" % number for number in range(100_000))
    packed = gzip.compress(body[:300_000], 1) + gzip.compress(body[300_000:], 1)
    site = Site(
        web, "a.test", {"/": Response(200, [("Content-Encoding", "gzip")], packed), "/no": Response(404, [], b"x")}
    )
    assert [fetcher.fetch(site.url(path)).body for path in ("/", "/no", "/")] == [body, None, body]
    assert len({request.connection for request in site.requests}) == 1


def test_odd_locations_and_a_redirect_whose_body_is_broken(web, fetcher):
    led = {"/tà Å?q=é x".encode(): "/t%C3%A0%20%C3%85?q=%C3%A9%20x", b"/t\xe9": "/t%E9", b"\\t\\x": "/t/x"}
    led |= {b"?a#b": "/?a", b"../../t": "/t", b"": None, b"mailto:a@a.test": None}
    site = Site(web, "a.test", {})
    for location, path in led.items():
        site.pages["/"] = odd.answer(b"Content-Length: 999\r\nLocation: " + location, start=b"HTTP/1.1 302 Found")
        page = fetcher.fetch(site.url(), lambda _, body: body.drain(), fresh=True)
        assert (page.location, page.outcome) == ((site.url(path), "ok") if path else (None, "reset"))


ROOT = issue("Root", authority=True)


@pytest.fixture
def trusting(web, tmp_path):
    """A fetcher that may reach a.test and ca.test, as if they were public, and no other private host."""
    options = SiteOptions(resolver=web.resolver, trusted=("a.test", "ca.test"), ca_pem=ROOT.pem.decode())
    with closing(HttpFetcher(options, tmp_path, {})) as fetcher:
        yield fetcher


def test_the_old_ciphers_that_browsers_still_offer(web, trusting):
    leaf, site = issue("a.test", ROOT, key=rsa.generate_private_key(65537, 2048)), Site(web, "a.test", {}, secure=True)
    site.pages["/"] = html()
    web.tls.maximum_version = ssl.TLSVersion.TLSv1_2
    for cipher in ("AES128-GCM-SHA256", "ECDHE-RSA-AES128-SHA", "ECDHE-RSA-AES256-SHA", "AES128-SHA", "AES256-SHA"):
        web.certificates["a.test"] = serving(leaf)
        for context in (web.tls, web.certificates["a.test"]):
            context.set_ciphers(cipher)
        assert trusting.fetch(site.url(), fresh=True).succeeded
        assert site.requests[-1].connection.cipher()[0] == cipher


def pointing(url):
    where = x509.UniformResourceIdentifier(url)
    return [x509.AuthorityInformationAccess([x509.AccessDescription(x509.OID_CA_ISSUERS, where)])]


def der(issued):
    return Response(200, [], issued.certificate.public_bytes(Encoding.DER))


def test_missing_intermediates_are_fetched_once_with_a_warning(web, trusting):
    authority, site = Site(web, "ca.test", {}), Site(web, "a.test", {"/": html()}, secure=True)
    upper = issue("Upper", ROOT, authority=True)
    lower = issue("Lower", upper, authority=True, extensions=pointing(authority.url("/moved")))
    bundle = pkcs7.serialize_certificates([upper.certificate], Encoding.DER)
    authority.pages |= {"/lower": der(lower), "/moved": moved("/upper"), "/upper": Response(200, [], bundle)}
    web.certificates["a.test"] = serving(issue("a.test", lower, extensions=pointing(authority.url("/lower"))))
    for _ in range(2):
        page = trusting.fetch(site.url(), headers={"Cookie": "a=1"}, fresh=True)
        assert page.succeeded and "does not send its intermediate" in page.warning
    assert authority.asked == dict.fromkeys(authority.pages, 1)
    assert not any(request.headers["Cookie"] for request in authority.requests)


@pytest.mark.parametrize(
    ("host", "trusted", "name", "why"),
    [
        ("inner.test", True, "a.test", "not a public address"),
        ("ca.test", False, "a.test", "still fails"),
        ("ca.test", True, "b.test", "mismatch"),
    ],
)
def test_a_fetched_issuer_passes_the_guard_and_earns_no_trust(web, trusting, host, trusted, name, why):
    issuer = issue("Issuer", ROOT if trusted else None, authority=True)
    authority, site = Site(web, host, {"/": der(issuer)}), Site(web, "a.test", {"/": html()}, secure=True)
    web.certificates["a.test"] = serving(issue(name, issuer, extensions=pointing(authority.url())))
    page = trusting.fetch(site.url())
    assert (page.outcome, site.requests, len(authority.requests)) == ("tls_error", [], host == "ca.test")
    assert why in page.error
