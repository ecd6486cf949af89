"""The browser's parts that need no browser."""

import socket
from contextlib import closing
from unittest import mock

import pytest

from trawl.core.browser.cache import ResponseCache
from trawl.core.browser.load import MAX_POLLS, MAX_REQUESTS, POLLS, PageLoad
from trawl.core.browser.messages import BrowserRequest
from trawl.core.browser.proxy import Proxy
from trawl.core.net.fetch.fetcher import Response

SCRIPT, DATA = ("Content-Type", "text/javascript"), ("Content-Type", "application/json")


@pytest.mark.parametrize("line", ["GET http://app.test/", "CONNECT app.test:443"])
def test_the_proxy_serves_nobody_without_a_tabs_password(line):
    asked = []
    with closing(Proxy()) as proxy, socket.create_connection(("127.0.0.1", proxy.port)) as client:
        proxy.admit(lambda request, _: asked.append(request))
        client.sendall(f"{line} HTTP/1.1\r\nProxy-Authorization: Basic dGFiOg==\r\n\r\n".encode())
        assert client.recv(100).startswith(b"HTTP/1.1 407") and not asked


@pytest.mark.parametrize(
    ("status", "headers", "fetches"),
    [
        (200, [SCRIPT, ("Cache-Control", "no-cache")], 1),
        (200, [DATA], 1),
        (404, [], 1),
        (200, [DATA, ("Cache-Control", "private")], 2),
        (200, [SCRIPT, ("Vary", "Cookie")], 2),
        (503, [SCRIPT], 2),
    ],
)
def test_pages_share_scripts_and_data_that_may_be_kept(status, headers, fetches):
    cache, fetch = ResponseCache(), mock.Mock(return_value=Response("url", status=status, headers=headers, body=b""))
    for page in ("one", "two"):
        cache.get("url", {"Accept": "*/*", "Referer": page}, fetch)
    assert fetch.call_count == fetches
    cache.get("url", {"Accept": "application/json"}, fetch)
    assert fetch.call_count == fetches + 1


def test_a_full_cache_drops_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setattr("trawl.core.browser.cache.MAX_BYTES", 250_000)
    cache, fetched = ResponseCache(), []

    def fetch(url):
        fetched.append(url)
        return Response(url, status=200, headers=[SCRIPT], body=bytes(300_000 if url == "huge" else 100_000))

    for url in ("a", "b", "a", "c", "a", "huge", "huge", "a", "b"):
        cache.get(url, {}, lambda url=url: fetch(url))
    assert fetched == ["a", "b", "c", "huge", "huge", "b"]


def test_polls_do_not_use_up_the_files_that_a_page_may_load():
    answer = Response("http://app.test/", status=200, body=b"1")
    gateway = mock.Mock(**{"refusal.return_value": None, "ask.return_value": answer})
    load = PageLoad(answer, gateway, None, None)
    load.begun = True

    def answered(paths):
        return sum(load.answer(BrowserRequest("GET", load.url + path, {}), None).status == 200 for path in paths)

    assert answered(f"poll?t={1_700_000_000 + n}" for n in range(2 * MAX_REQUESTS)) == POLLS + MAX_POLLS
    assert (answered(["chunk.js"]), load.limit) == (1, None)
    assert answered(f"{n}.js" for n in range(MAX_REQUESTS)) == MAX_REQUESTS - POLLS - 1
    assert "more than 500 files" in load.limit
