"""Fuzzes a parser that Trawl wrote, under a cap on time and memory. It needs `pip install atheris`.

    .venv/bin/python -m tests.fuzz heads|lists|urls|sitemaps|css|srcset [SECONDS] [--stretch]

--stretch repeats a few bytes of each input at length, so that what is quadratic runs out of time.
A find is saved in the working directory. Make it a test beside that parser's others.
"""

import gzip
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import bson
import click

with atheris.instrument_imports(include=["core", "producer"]):
    from trawl.core.errors import InputError
    from trawl.core.net.failures import Failure
    from trawl.core.net.heads import HeadReader
    from trawl.core.net.redirects import RedirectCookies, location
    from trawl.core.parse import css, html, sitemaps
    from trawl.producer.inputs import url_list
    from trawl.producer.inputs.domain_list import DomainList, read_exclusions
    from trawl.values.names import to_domain
    from trawl.values.targets import Target, from_url

STRETCHED = 200_000  # bytes
SCRATCH = Path(tempfile.mkdtemp(prefix="trawl-fuzz-"))


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def heads(data):
    def read(chunks):
        reader = HeadReader()
        try:
            return next(filter(None, map(reader.feed, chunks)), None) or reader.close()
        except Failure as failure:
            return failure.outcome

    head = read(pieces(data, 16384))
    assert len(data) > 5000 or head == read(pieces(data, 3))
    if not isinstance(head, str):
        bson.encode(head.to_document())
        source, cookies = Target("a.test", "https"), RedirectCookies()
        cookies.take(source, head)
        with suppress(ValueError):
            target = from_url(location(head) or "/", source.url)
            assert not set(target.url + cookies.header(target)) & set("\r\n\0")


def lists(data):
    (path := SCRATCH / "list").write_bytes(data)
    with suppress(InputError):
        read_exclusions(str(path))
    with suppress(InputError):
        listing = DomainList(str(path))
        domains = []
        for entries in listing:
            assert entries.ranks is None or len(entries.ranks) == len(entries.domains)
            bson.encode(entries._asdict())
            domains += entries.domains
        assert domains == list(dict.fromkeys(map(to_domain, domains)))
        listing.notes()


def urls(data):
    (path := SCRATCH / "list").write_bytes(data)
    with suppress(InputError):
        assert all(
            url.isascii() and url.startswith("http") for url in url_list.read(str(path), ["http://a.test/"]).urls
        )


def sitemap(data):
    def read(chunks):
        found = []
        with suppress(sitemaps.SitemapError):
            found.extend(sitemaps.read(chunks, "https://a.test/s.xml", lambda _: None))
        return found

    entries = read([data])
    bson.encode({"entries": entries})
    assert all(entry.url.lower().startswith("http") for entry in entries)
    assert data.startswith(b"\x1f\x8b") or entries == read([gzip.compress(data, 1)])


def style(data):
    bson.encode({"found": list(css.references(data.decode(errors="replace")))})


def srcset(data):
    text = data.decode(errors="replace")
    assert all(reference in text and not set(reference) & set(" \t\n") for reference in html.srcset(text))


TARGETS = {
    "heads": (
        heads,
        b"HTTP/1.1 100 A\r\n\r\nHTTP/1.1 302 B\r\nLocation: /a\r\n b\r\nSet-Cookie: a=1; Domain=a.test\r\n\r\n",
    ),
    "lists": (lists, b'# Top\nRank,"Domain",Note\n1,a.test,"x\ny"\n2,https://b.test:8/x,\n"3,000",10.0.0.0/8,z\n'),
    "urls": (urls, b'url;views\nhttps://a.test/a?b=1;3\n"/c";4\n'),
    "sitemaps": (
        sitemap,
        b'<?xml version="1.0" encoding="utf-8"?><!DOCTYPE a [<!ENTITY b "c">]><urlset><!-- d -->'
        b"<url><loc><![CDATA[/e]]>&amp;&#38;</loc><lastmod>2024-03-07T10:00+01:00</lastmod>"
        b'<image:image></image:image></url></urlset><feed><entry><link rel="alternate" href="http://a.test/"/>'
        b"<published>5 Jan 17 13:34</published></entry></feed>",
    ),
    "css": (style, b'@import "a.css"; @namespace x url(b); /* c */ d { e: url( f\\41 .png ) image-set("g" 1x) }'),
    "srcset": (srcset, b"/w_1,h_2/a.jpg 1x, /b.jpg (2,x), c"),
}


def stretched(data):
    start, size, *_ = data.ljust(2)
    middle = data[2 + start :][: size % 16 + 1] or b" "
    return data[2 : 2 + start] + middle * (STRETCHED // len(middle)) + data[2 + start :]


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(TARGETS))
@click.argument("seconds", default=120)
@click.option("--stretch", is_flag=True)
def main(name, seconds, stretch):
    target, seed = TARGETS[name]
    (corpus := SCRATCH / "corpus").mkdir()
    (corpus / "seed").write_bytes(b"\x10\1" * stretch + seed)
    caps = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=1024", "-max_len=600"]
    atheris.Setup([sys.argv[0], *caps, str(corpus)], lambda data: target(stretched(data) if stretch else data))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
