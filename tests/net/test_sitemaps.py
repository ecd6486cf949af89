import gzip
import zlib
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.dates import parse_moment
from core.net import sitemaps
from core.net.sitemaps import MIB, Limits, SitemapError

SITE = "https://a.test"
A, B = f"{SITE}/a", f"{SITE}/b"
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'


def urlset(*urls, namespace="http://www.sitemaps.org/schemas/sitemap/0.9"):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return f'{DECLARATION}<urlset xmlns="{namespace}">{entries}</urlset>'.encode()


def index(*names):
    entries = "".join(f"<sitemap><loc>{SITE}/{name}</loc></sitemap>" for name in names)
    return f"<sitemapindex>{entries}</sitemapindex>".encode()


def walk(files, roots=("s.xml",), step=1 << 16, **options):
    """Returns the entries, the warnings and the names of the files asked for."""
    warnings, asked = [], []

    def fetch(url):
        asked.append(name := url.removeprefix(f"{SITE}/"))
        if name not in files:
            raise SitemapError("answered 500")
        return (files[name][start : start + step] for start in range(0, len(files[name]), step))

    entries = list(sitemaps.walk([f"{SITE}/{root}" for root in roots], fetch, warnings.append, **options))
    return entries, warnings, asked


def urls(entries):
    return [entry.url for entry in entries]


BOTH = urlset(A, B)
READABLE = {
    "plain": BOTH,
    "gzip": gzip.compress(BOTH),
    "gzip twice": gzip.compress(gzip.compress(BOTH)),
    "gzip in two members": gzip.compress(BOTH[:150]) + gzip.compress(BOTH[150:]),
    "gzip, then a comment": gzip.compress(BOTH) + b"<!-- cached -->",
    "BOM": b"\xef\xbb\xbf" + BOTH,
    "blank line": b"\r\n\n  " + BOTH,
    "PHP warning": b"Warning: oops in <b>x.php</b><br />\n" + BOTH,
    "UTF-16": BOTH.decode().encode("utf-16"),
    "UTF-16 without a BOM": BOTH.decode().encode("utf-16-be"),
    "UTF-16 in name only": BOTH.replace(b"UTF-8", b"UTF-16"),
    "old namespace": urlset(A, B, namespace="http://www.google.com/schemas/sitemap/0.84"),
    "misspelt namespace": urlset(A, B, namespace="https://sitemap.org/shemas"),
    "upper case": BOTH.replace(b"url>", b"URL>").replace(b"loc>", b"Loc>"),
    "prefixes": f"<s:urlset><s:url><s:loc>{A}</s:loc></s:url><s:url><s:loc>{B}</s:loc></s:url></s:urlset>".encode(),
    "image first": BOTH.replace(b"<url>", b"<url><image:image><image:loc>/i.png</image:loc></image:image>"),
    "bare image:loc": BOTH.replace(b"</url>", b"<image:loc>/i.png</image:loc></url>"),
    "image without a prefix": BOTH.replace(b"<url>", b'<url><image xmlns="x"><loc>/i.png</loc></image>'),
    "alternates": BOTH.replace(b"<url>", b'<url><xhtml:link rel="alternate" href="/de"/>'),
    "CDATA and spaces": urlset(f"\n <![CDATA[ {A} ]]>\n", f"\t{SITE}<![CDATA[/b]]> "),
    "a line break in a URL": urlset(f"{SITE}/\n    a", B),
    "comment": BOTH.replace(b"<url>", b"<!-- <url><loc>/old</loc></url> --><url>"),
    "no end tags": BOTH.replace(b"</url>", b"").replace(b"</loc>", b""),
    "no url tags": BOTH.replace(b"<url>", b"").replace(b"</url>", b""),
    "no loc tags": BOTH.replace(b"<loc>", b"").replace(b"</loc>", b""),
    "relative": urlset("/a", "a.test/b"),
    "two documents": urlset(A) + urlset(B),
    "wrapped in a page": b"<html><body>" + BOTH + b"</body></html>",
    "text": f"\ufeff# pages\r\n{A}\r\n\r\n{B}".encode(),
    "RSS": f"<rss><channel><link>/</link><image><url>/i.png</url></image><item><link>{A}</link></item>"
    f"<item><guid>{B}</guid></item></channel></rss>".encode(),
    "Atom": f'<feed><link href="/"/><entry><link rel="edit" href="/e"/><link href="{A}"/></entry>'
    f"<entry><source><link href='/s'/></source><link rel='alternate' href='{B}'/></entry></feed>".encode(),
}


@pytest.mark.parametrize("name", ["s.xml", "s.xml.gz"])
@pytest.mark.parametrize("form", READABLE)
def test_a_file_is_read_by_its_bytes_however_they_arrive(form, name):
    for step in (1, 7, 1 << 16):
        entries, warnings, _ = walk({name: READABLE[form]}, [name], step)
        assert (urls(entries), warnings) == ([A, B], [])


def test_tokens_may_straddle_chunks():
    body = urlset(*(f"<!-- <loc>/no</loc> --><![CDATA[{SITE}/é{number}]]>" for number in range(100)))
    for step in (1, 13):
        assert urls(walk({"s.xml": body}, step=step)[0]) == [f"{SITE}/é{number}" for number in range(100)]


@pytest.mark.parametrize("written", ["&", "&amp;", "&amp;amp;", "&#38;", "&#x26;"])
def test_an_ampersand_keeps_its_url_whole_and_the_later_ones(written):
    entries, _, _ = walk({"s.xml": urlset(f"{A}?x=1{written}copy=2", B)})
    assert urls(entries) == [f"{A}?x=1&copy=2", B]


@pytest.mark.parametrize("declared", [b"UTF-8", b"ISO-8859-1"])
def test_latin_1_is_read_whether_declared_or_not(declared):
    body = urlset(f"{SITE}/café").decode().encode("latin-1").replace(b"UTF-8", declared)
    assert urls(walk({"s.xml": body})[0]) == [f"{SITE}/café"]


@pytest.mark.parametrize(
    "body", [BOTH[:-25], gzip.compress(BOTH, 0)[:-33], gzip.compress(f"{A}\n{B}bb".encode(), 0)[:-9]]
)
def test_a_cut_off_file_gives_its_complete_entries_and_a_warning(body):
    entries, [warning], _ = walk({"s.xml": body})
    assert urls(entries) == [A]
    assert "s.xml is cut off" in warning


def test_each_sitemap_is_read_once_through_loops_and_five_levels():
    files = {f"{level}.xml": index("0.xml", f"{level}.xml", f"{level + 1}.xml") for level in range(5)}
    entries, warnings, asked = walk(files | {"5.xml": BOTH}, ["0.xml"])
    assert (urls(entries), warnings) == ([A, B], [])
    assert asked == [f"{level}.xml" for level in range(6)]
    assert entries[0].sitemap == f"{SITE}/5.xml"


def test_an_index_written_as_a_urlset_is_followed():
    assert urls(walk({"s.xml": urlset("/post-sitemap.xml"), "post-sitemap.xml": BOTH})[0]) == [A, B]


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({}, "answered 500"),
        ({"3.xml": b"<!DOCTYPE html><html><title>Oops</title><link href='/a.css'>"}, "is an HTML page, not a sitemap"),
        ({"3.xml": b'{"error": 1}'}, "is not a sitemap"),
        ({"3.xml": b""}, "is empty"),
    ],
)
def test_one_bad_sitemap_of_ten_is_named_and_the_others_are_read(broken, cause):
    files = {f"{number}.xml": urlset(f"{SITE}/{number}") for number in range(10) if number != 3}
    entries, warnings, _ = walk(files | broken | {"s.xml": index(*(f"{number}.xml" for number in range(10)))})
    assert len(entries) == 9
    assert warnings == [f"sitemap {SITE}/3.xml {cause}"]


def test_robots_may_name_a_relative_sitemap():
    text = "\ufeffSitemap: /maps/a.xml # ours\rUser-agent: *\r\nSITEMAP : https://cdn.test/b.xml\n#Sitemap: /no.xml"
    assert sitemaps.named_in_robots(text, f"{SITE}/robots.txt") == [f"{SITE}/maps/a.xml", "https://cdn.test/b.xml"]


def test_the_usual_paths_are_tried_quietly_until_one_answers():
    entries, warnings, asked = walk({"sitemap_index.xml": BOTH}, [], guesses=sitemaps.usual_places(f"{SITE}/blog"))
    assert (urls(entries), warnings) == ([A, B], [])
    assert (asked[0], asked[-1]) == ("blog/sitemap.xml", "sitemap_index.xml")


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2016-01-25 15:35:12", "2016-01-25T15:35:12+00:00"),
        ("2015-12-22T05:31-01:00", "2015-12-22T05:31:00-01:00"),
        ("2024-03", "2024-03-01T00:00:00+00:00"),
        ("2024/3/7 2:05 PM +0530", "2024-03-07T14:05:00+05:30"),
        ("2024-03-07 10:00:00 +0100 CET", "2024-03-07T10:00:00+01:00"),
        ("Thu, 05 Jan 17 13:34:52 +0100", "2017-01-05T13:34:52+01:00"),
        ("March 7, 2024", "2024-03-07T00:00:00+00:00"),
        ("1700000000", "2023-11-14T22:13:20+00:00"),
        ("0000-00-00", None),
        ("1970-01-01T00:00:00Z", None),
        ("2024-02-31", None),
        ("yesterday", None),
    ],
)
def test_lastmod_is_parsed_and_a_bad_one_keeps_its_url(text, moment):
    [entry], _, _ = walk({"s.xml": f"<urlset><url><lastmod> {text} </lastmod><loc>{A}</loc></url></urlset>".encode()})
    assert (entry.url, entry.lastmod and entry.lastmod.isoformat()) == (A, moment)


def test_a_news_sitemap_gives_title_and_date():
    news = b"<news:publication_date>2008-12-23</news:publication_date><news:title>A &amp; B</news:title>"
    video = b"<video:video><video:title>Clip</video:title></video:video>"
    [entry], _, _ = walk({"s.xml": urlset(A).replace(b"</url>", video + news + b"</url>")})
    assert (entry.title, entry.published) == ("A & B", datetime(2008, 12, 23, tzinfo=UTC))


def test_no_entity_is_expanded_or_fetched(tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    doctype = f'<!DOCTYPE urlset [<!ENTITY in "<url><loc>/x</loc></url>"><!ENTITY out SYSTEM "{secret.as_uri()}">]>'
    entries, warnings, _ = walk({"s.xml": doctype.encode() + urlset(f"{A}&in;", f"{A}&out;", "javascript:x/", B)})
    assert urls(entries) == [B]
    assert warnings == [f"sitemap {SITE}/s.xml has 3 entries without a usable URL"]


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b"", b"\0"),
        (b"", b"a"),
        (b"<urlset>", b" "),
        (b"<urlset><!--", b"-"),
        (b"<urlset>", b"<url><loc>/a</loc></url>"),
    ],
)
def test_a_gzip_bomb_is_refused_after_little_of_it(start, filler):
    packer, taken = zlib.compressobj(wbits=31), []

    def endless():
        yield packer.compress(start)
        while True:
            taken.append(1)
            yield packer.compress(filler * (MIB // 4 // len(filler))) + packer.flush(zlib.Z_SYNC_FLUSH)

    with pytest.raises(SitemapError, match="gzip bomb"):
        list(sitemaps.read(endless(), SITE, print, Limits(barren=MIB)))
    assert len(taken) <= 6


@pytest.mark.parametrize(
    ("limits", "count", "named"),
    [(Limits(urls=3), 3, "3 URLs"), (Limits(files=2), 2, "2 files"), (Limits(depth=0), 0, "0 nested indexes")],
)
def test_a_limit_that_is_reached_is_named(limits, count, named):
    entries, [warning], _ = walk({"s.xml": index("1.xml", "2.xml"), "1.xml": BOTH, "2.xml": BOTH}, limits=limits)
    assert len(entries) == count
    assert f"limit of {named}" in warning


PIECES = [b"<url>", b"</url>", b"<loc>", b"<![CDATA[", b"]]>", b"<!--", b"&#xd800;", b"http://[", b"/a", b"<urlset>"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4)), st.text(max_size=30))
def test_any_bytes_give_only_web_urls_that_can_be_stored(pieces, date):
    entries, _, _ = walk({"s.xml": b"".join(pieces)})
    assert all(entry.url.encode().startswith(b"http") for entry in entries)
    assert (moment := parse_moment(date)) is None or moment.tzinfo
