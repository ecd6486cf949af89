"""Responses that a browser reads and Python's HTTP client, left alone, does not."""

from contextlib import closing

import pytest

from core.jobs.options import SiteOptions
from core.net.fetch.http_fetcher import HttpFetcher
from tests.sites.support import Site, html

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
