"""--page: a body is read within its limits, and a bad one never costs the head."""

import gzip
import threading
import time
import zlib

import bson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from urllib3.response import brotli, zstd

from tests.support.probing import probe, probe_all
from tests.support.web import redirect
from trawl.core.net.heads import Head
from trawl.core.net.probe import pages
from trawl.core.net.probe.bodies import MAX_BODY_BYTES, BodyReader
from trawl.core.parse.html import Markup
from trawl.core.parse.page_facts import MAX_HTML_BYTES, page_facts
from trawl.demo.loopback import Response

START = b"<!doctype html><title>Hello</title>"
PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "DEFLATE": lambda data: zlib.compress(data, wbits=-15),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
    "gzip, br": lambda data: brotli.compress(gzip.compress(data)),
}


def read(data, *headers, closed=True):
    reader = BodyReader(Head(200, headers=[line.split(": ") for line in headers]), 2**30)
    for piece in [data] if isinstance(data, bytes) else data:
        reader.feed(piece)
    if closed and not reader.ended:
        reader.close()
    return reader.body()


def facts(markup, content_type="text/html"):
    return page_facts("https://a.test/", markup if isinstance(markup, bytes) else markup.encode(), content_type)


@given(st.lists(st.binary(min_size=1, max_size=40), max_size=6), st.integers(1, 30), st.sampled_from([b"\r\n", b"\n"]))
def test_chunks_are_read_however_they_arrive(chunks, step, end):
    sent = b"".join(b"%X;x=1%b%b%b" % (len(chunk), end, chunk, end) for chunk in chunks) + b"0" + end
    pieces = [sent[at : at + step] for at in range(0, len(sent), step)]
    body = read(pieces, "Transfer-Encoding: Chunked", "Content-Length: 1", closed=False)
    assert body == (b"".join(chunks), False, None)


@pytest.mark.parametrize("coding", PACKERS)
def test_each_packing_is_undone_up_to_the_limit(coding):
    header, pack = f"Content-Encoding: {coding}", PACKERS[coding]
    assert read(pack(START), header) == (START, False, None)
    assert read(pack(b"x" * MAX_BODY_BYTES), header) == (b"x" * MAX_BODY_BYTES, False, None)
    assert read(pack(START + bytes(20 * MAX_BODY_BYTES)), header) == (START.ljust(MAX_BODY_BYTES, b"\0"), True, None)
    assert "does not match" in read(b"\xff" * 100, header).error


@pytest.mark.parametrize(
    ("sent", "headers", "data", "error"),
    [
        (b"abcdef", ["Content-Length: 3"], b"abc", None),
        (b"abc", ["Content-Length: 9"], b"abc", "closed before"),
        (b"abc", ["Content-Length: -1"], b"abc", None),
        (b"abc", ["Content-Length: 1", "Content-Length: 2"], b"abc", None),
        (gzip.compress(b"abc")[:-8] + bytes(8), ["Content-Encoding: gzip"], b"abc", None),
        (gzip.compress(gzip.compress(b"") * 100_000), ["Content-Encoding: gzip, gzip"], b"", "too much work"),
        (b"abc", ["Content-Encoding: UTF-8"], b"abc", None),
        (b"", ["Content-Encoding: zstd", "Content-Length: 0"], b"", None),
        (b"3\r\nabc\r\n", ["Transfer-Encoding: chunked"], b"abc", "closed before"),
        (b"3\r\nabc\r\n<p>\r\n", ["Transfer-Encoding: chunked"], b"abc", "malformed"),
        (gzip.compress(b"abc")[:-8], ["Content-Encoding: gzip", "Content-Length: 99"], b"abc", "closed before"),
        (b"abc", ["Content-Encoding: br, br, br, br, br, br"], b"", "more than 5 times"),
    ],
)
def test_a_faulty_body_is_kept_as_far_as_it_came(sent, headers, data, error):
    body = read(sent, *headers)
    assert (body.data, body.truncated) == (data, False)
    assert error in body.error if error else body.error is None


def test_what_is_kept_of_a_page():
    markup = """<!-- <title>No</title> --><svg><title>Icon</title></svg><TITLE> Caf&eacute;\n<b> </TITLE>
        <meta name="Generator" content="Hugo 1.2"><meta property=og:type content=website><meta charset=utf-8>
        <meta http-equiv="Content-Security-Policy" content="default-src 'self'"><link rel=icon href=" /i.png?a&amp;b">
        <div data-x='<script src="no.js">' title=a"b><script>write('<script src="no.js">')</script>
        <noscript><link href=no.css></noscript><script src=//cdn.test/a.js integrity="sha256-x" crossorigin></script>"""
    assert facts(markup) == (
        "Café <b>",
        {
            "meta": [
                ["generator", "Hugo 1.2"],
                ["content-security-policy", "default-src 'self'"],
                ["og:type", "website"],
            ],
            "scripts": [{"src": "//cdn.test/a.js", "integrity": "sha256-x", "crossorigin": ""}],
            "links": ["/i.png?a&b"],
            "html": markup,
            "truncated": False,
            "error": None,
        },
    )
    assert facts('<base href="//cdn.test/"><script src=a.js>')[1]["scripts"][0]["src"] == "https://cdn.test/a.js"
    assert facts('<script src="a.js"/><title>X</title>', "application/xhtml+xml")[0] == "X"


@pytest.mark.parametrize(
    ("body", "content_type", "title"),
    [
        ("<title>日本①</title>".encode("cp932"), "text/html; charset=Shift_JIS", "日本①"),
        ("<meta charset=koi8-r><title>Привет</title>".encode("koi8-r"), "text/html", "Привет"),
        ("<title>Zoë</title>".encode("utf-16"), "text/html; charset=latin1", "Zoë"),
    ],
)
def test_a_page_is_decoded_as_the_crawler_decodes_it(body, content_type, title):
    assert facts(body, content_type)[0] == Markup("https://a.test/", body, content_type).title == title


PIECES = ["<title>", "</title>", "<script src=a>", "</script>", "<link href=b>", "<!--", "-->", "<p a=", *"<>\"' x/"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_the_tags_found_are_those_of_the_whole_tree(markup):
    title, page = facts(markup)
    whole = Markup("https://a.test/", markup.encode())
    counts = [len(whole.tree.css(selector)) for selector in ("script[src]", "link[href]")]
    assert (title, [len(page["scripts"]), len(page["links"])]) == (whole.title, counts)


@pytest.mark.parametrize(
    "piece",
    [
        "<div>",
        "<b a={}><p>x",
        "<svg>",
        "<!--",
        "<a b='",
        "<meta a{}",
        "<script src=''></script>",
        "😀",
        "<meta name=a{} content="
        + "😀" * 600
        + "><link href="
        + "é" * 600
        + "><script src="
        + "x" * 600
        + "></script>",
    ],
)
def test_no_page_makes_a_large_record(piece):
    body = START + "".join(map(piece.format, range(MAX_BODY_BYTES // len(piece)))).encode()
    title, page = facts(body[:MAX_BODY_BYTES])
    assert title == "Hello"
    assert len(bson.encode(page)) < 48 * 1024


@pytest.mark.parametrize("start", ["<script src=a ", '<script src=a "', "<script src='a'/"])
def test_a_tag_with_too_many_attributes_never_reaches_the_parser(start):
    crowded = start + " ".join(f"a{number}" for number in range(300)) + '"></script>'
    assert [each["src"] for each in facts(crowded + "<script src=b></script>")[1]["scripts"]] == ["b"]


def test_a_long_page_keeps_its_policies_and_the_telling_parts_of_its_markup():
    head = "<meta name=x content=y>" * 1000 + "<meta name=referrer content=origin><style>" + "a{}" * 9000 + "</style>"
    _, page = facts(f'<html lang=fr>{head}<body><app-root ng-version="17">{"<p>text" * 9000}<!-- Cached -->')
    assert (page["meta"][0], page["truncated"]) == (["referrer", "origin"], True)
    assert all(part in page["html"] for part in ("<html lang=fr>", 'ng-version="17"', "<!-- Cached -->"))
    assert len(page["html"]) <= MAX_HTML_BYTES


def sending(headers, first, more=None, pause=0.0):
    """A site that goes on sending `more`, or else says nothing further, until the client leaves."""

    def site(request):
        request.connection.sendall(b"HTTP/1.1 200 OK\r\nX-Head: kept\r\n%b\r\n%b" % (headers, first))
        while more:
            time.sleep(pause)
            request.connection.sendall(more)
        request.connection.recv(1)

    return site


def test_a_body_without_an_end_keeps_its_head_and_its_start(web):
    chunk = b"%x\r\n%b\r\n" % (len(START), START)
    sites = {
        "endless.test": sending(b"", START, b"x" * 50_000),
        "chunks.test": sending(b"Transfer-Encoding: chunked\r\n", chunk, b"1\r\nx\r\n" * 9000),
        "open.test": sending(b"Transfer-Encoding: chunked\r\n", chunk + b"0\r\n\r\n"),
        "padding.test": sending(b"Content-Encoding: gzip\r\n", gzip.compress(START), gzip.compress(b"") * 3000),
        "video.test": sending(b"Content-Type: video/mp4\r\n", START),
    }
    for host, site in sites.items():
        web.add(host, site)
    records = probe_all(web, sites, page=True)
    assert all((each["outcome"], each["headers"][0]) == ("ok", ["X-Head", "kept"]) for each in records)
    assert [(each["title"], each["page"]["truncated"], each["page"]["error"]) for each in records] == [
        *[("Hello", True, None)] * 2,
        ("Hello", False, None),
        ("Hello", True, "the body takes too much work to unpack"),
        (None, False, None),
    ]


def test_a_dripping_body_is_given_one_timeout(web):
    web.add("a.test", sending(b"Content-Length: 9999\r\n", START, b"x", pause=0.05))
    record = probe(web, web.url("a.test", secure=False), page=True, timeout=2)
    assert (record["outcome"], record["title"], record.get("error")) == ("ok", "Hello", None)
    assert record["page"]["error"] == "the body took over 2 s"


def test_only_the_last_response_is_read_and_always_by_get(web):
    web.add("a.test", lambda _: Response(302, [("Location", web.url("b.test"))], b"<title>Moved</title>"))
    web.add("b.test", lambda _: Response(404, body=START))
    web.add("c.test", redirect(web.url("gone.test")))
    moved, stuck = probe_all(web, ["a.test", "c.test"], page=True, method="head")
    assert (moved["status"], moved["title"], stuck["page"]["error"]) == (
        404,
        "Hello",
        "the last response is a redirect",
    )
    assert "page" not in probe(web, "b.test")


def test_large_bodies_wait_for_memory_and_none_is_lost(web, monkeypatch):
    monkeypatch.setattr(pages, "MAX_SHARED_PORTIONS", 2)
    monkeypatch.setattr(pages, "MAX_FULL_BODIES", 1)
    held, most, feed = {}, [], BodyReader.feed
    monkeypatch.setattr(BodyReader, "body", lambda self, body=BodyReader.body: (held.pop(self), body(self))[1])

    def counting(self, data):
        held[self] = self.received + len(data)
        most.append(sum(held.values()))
        return feed(self, data)

    def site(request):
        request.connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        together.wait(30)
        return b"x" * 400_000 + START

    monkeypatch.setattr(BodyReader, "feed", counting)
    together = threading.Barrier(6)
    web.add("a.test", site)
    assert [each["title"] for each in probe_all(web, ["a.test"] * 6, page=True)] == ["Hello"] * 6
    assert max(most) < 400_000 + (2 * 6 + 2) * pages.PORTION_BYTES
