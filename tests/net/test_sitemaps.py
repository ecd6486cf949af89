import gzip
import zlib
from datetime import UTC, datetime
from itertools import chain, repeat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trawl.core.parse import sitemaps
from trawl.core.parse.dates import parse_moment
from trawl.core.parse.sitemaps import MIB, SitemapError, SitemapLimits

SITE = "https://a.test"
A, B = f"{SITE}/a", f"{SITE}/b"
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'


def urlset(*urls, namespace="http://www.sitemaps.org/schemas/sitemap/0.9"):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return f'{DECLARATION}<urlset xmlns="{namespace}">{entries}</urlset>'.encode()


def read(body, name="s.xml", step=1 << 16):
    """Returns the entries and the warnings."""
    entries, warnings = [], []
    chunks = (body[start : start + step] for start in range(0, len(body), step))
    try:
        entries.extend(sitemaps.read(chunks, f"{SITE}/{name}", warnings.append))
    except SitemapError as error:
        warnings.append(str(error))
    return entries, warnings


def urls(entries):
    return [entry.url for entry in entries]


BOTH = urlset(A, B)
READABLE = {
    "plain": BOTH,
    "gzip": gzip.compress(BOTH),
    "gzip twice": gzip.compress(gzip.compress(BOTH)),
    "gzip in two members": gzip.compress(BOTH[:150]) + gzip.compress(BOTH[150:]),
    "gzip, then a comment": gzip.compress(BOTH) + b"<!-- cached -->",
    "gzip, then padding": gzip.compress(BOTH) + bytes(512),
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
        entries, warnings = read(READABLE[form], name, step)
        assert (urls(entries), warnings) == ([A, B], [])


def test_tokens_may_straddle_chunks():
    body = urlset(*(f"<!-- <loc>/no</loc> --><![CDATA[{SITE}/é{number}]]>" for number in range(100)))
    for step in (1, 13):
        assert urls(read(body, step=step)[0]) == [f"{SITE}/é{number}" for number in range(100)]


@pytest.mark.parametrize("written", ["&", "&amp;", "&amp;amp;", "&#38;", "&#x26;"])
def test_an_ampersand_keeps_its_url_whole_and_the_later_ones(written):
    entries, _ = read(urlset(f"{A}?x=1{written}copy=2", B))
    assert urls(entries) == [f"{A}?x=1&copy=2", B]


@pytest.mark.parametrize("declared", [b"UTF-8", b"ISO-8859-1"])
def test_latin_1_is_read_whether_declared_or_not(declared):
    body = urlset(f"{SITE}/café").decode().encode("latin-1").replace(b"UTF-8", declared)
    assert urls(read(body)[0]) == [f"{SITE}/café"]


@pytest.mark.parametrize(
    ("declared", "codec", "word"),
    [
        ("UTF-8", "utf-8", "日本"),
        ("ISO-8859-1", "utf-8", "café"),
        ("UTF-8", "cp1252", "café"),
        ("UTF-16", "utf-16-le", "café"),
        ("windows-1251", "cp1251", "привет"),
        ("ISO-8859-2", "latin2", "Łódź"),
        ("Shift_JIS", "cp932", "日本"),
        ("gb2312", "gbk", "朱镕基"),
    ],
)
def test_the_first_letter_outside_ascii_may_come_late_and_in_halves(declared, codec, word):
    body = urlset(*[f"{A}{n}" for n in range(50)], f"{SITE}/{word}").decode().replace("UTF-8", declared).encode(codec)
    for step in (1, 7, 1 << 16):
        assert urls(read(body, step=step)[0])[-1] == f"{SITE}/{word}"


@pytest.mark.parametrize(
    "body", [BOTH[:-25], gzip.compress(BOTH, 0)[:-33], gzip.compress(f"{A}\n{B}bb".encode(), 0)[:-9]]
)
def test_a_cut_off_file_gives_its_complete_entries_and_a_warning(body):
    entries, [warning] = read(body)
    assert urls(entries) == [A]
    assert "is cut off" in warning


@pytest.mark.parametrize(
    "body",
    [b"<sitemapindex><sitemap><loc>/post-sitemap.xml</loc></sitemap></sitemapindex>", urlset("/post-sitemap.xml")],
)
def test_an_index_names_sitemaps_even_if_it_is_written_as_a_urlset(body):
    [entry], _ = read(body)
    assert (entry.url, entry.is_sitemap, entry.sitemap) == (f"{SITE}/post-sitemap.xml", True, f"{SITE}/s.xml")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"<!DOCTYPE html><html><title>Oops</title><link href='/a.css'>", "is an HTML page, not a sitemap"),
        (b'{"error": 1}', "is not a sitemap"),
        (b"", "is empty"),
    ],
)
def test_what_is_no_sitemap_is_named(body, cause):
    assert read(body) == ([], [cause])


def test_the_usual_places_are_beside_the_blog_and_then_at_the_root():
    places = sitemaps.usual_places(f"{SITE}/blog")
    assert (places[0], places[len(places) // 2]) == (f"{SITE}/blog/sitemap.xml", f"{SITE}/sitemap.xml")


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2016-01-25 15:35:12", "2016-01-25T15:35:12+00:00"),
        ("2015-12-22T05:31-01:00", "2015-12-22T05:31:00-01:00"),
        ("2024-03", "2024-03-01T00:00:00+00:00"),
        ("2024/3/7 2:05 PM +0530", "2024-03-07T14:05:00+05:30"),
        ("2024-03-07 10:00:00 +0100 CET", "2024-03-07T10:00:00+01:00"),
        ("Thu, 05 Jan 17 13:34:52 +0100", "2017-01-05T13:34:52+01:00"),
        ("2024-01-01 22:00 PST", "2024-01-01T22:00:00-08:00"),
        ("Mon, 01 Jul 2024 12:00:00 CEST", "2024-07-01T12:00:00+02:00"),
        ("Mi, 03 Jul 2024 12:00:00 MESZ", "2024-07-03T12:00:00+02:00"),
        ("1 Jul 2024 9:30 pm ist", "2024-07-01T21:30:00+05:30"),
        ("2024-07-01 12:00 GMT+2", "2024-07-01T12:00:00+02:00"),
        ("Mon Jul 01 2024 12:00:00 GMT-0700 (Pacific Daylight Time)", "2024-07-01T12:00:00-07:00"),
        ("2024-07-01 12:00 +0800 CST", "2024-07-01T12:00:00+08:00"),
        ("03/04/2024 10:00 PST", None),
        ("March 2024", None),
        ("March 7", None),
        ("March 7, 2024", "2024-03-07T00:00:00+00:00"),
        ("1700000000", "2023-11-14T22:13:20+00:00"),
        ("0000-00-00", None),
        ("1970-01-01T00:00:00Z", None),
        ("2024-02-31", None),
        ("yesterday", None),
    ],
)
def test_lastmod_is_parsed_and_a_bad_one_keeps_its_url(text, moment):
    [entry], _ = read(f"<urlset><url><lastmod> {text} </lastmod><loc>{A}</loc></url></urlset>".encode())
    assert (entry.url, entry.lastmod and entry.lastmod.isoformat()) == (A, moment)


def test_a_news_sitemap_gives_title_and_date():
    news = b"<news:publication_date>2008-12-23</news:publication_date><news:title>A &amp; B</news:title>"
    video = b"<video:video><video:title>Clip</video:title></video:video>"
    [entry], _ = read(urlset(A).replace(b"</url>", video + news + b"</url>"))
    assert (entry.title, entry.published) == ("A & B", datetime(2008, 12, 23, tzinfo=UTC))


def test_no_entity_is_expanded_or_fetched(tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    doctype = f'<!DOCTYPE urlset [<!ENTITY in "<url><loc>/x</loc></url>"><!ENTITY out SYSTEM "{secret.as_uri()}">]>'
    entries, warnings = read(doctype.encode() + urlset(f"{A}&in;", f"{A}&out;", "javascript:x/", B))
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
        list(sitemaps.read(endless(), SITE, print, SitemapLimits(barren=MIB)))
    assert len(taken) <= 6


@pytest.mark.parametrize(
    ("start", "filler"),
    [(b"", gzip.compress(b"")), (gzip.compress(b"")[:10], b"\0\0\0\xff\xff"), (b"\x1f\x8b\x08\x08", b"a")],
    ids=["members", "blocks", "name"],
)
def test_a_gzip_that_gives_nothing_is_refused(start, filler):
    with pytest.raises(SitemapError, match="unpacks to nothing"):
        list(sitemaps.read(chain([start], repeat(filler * 1000)), SITE, print))


def test_a_gzip_with_a_wrong_checksum_is_told_of():
    [warning] = read(gzip.compress(BOTH)[:-8] + bytes(8))[1]
    assert "is a damaged gzip file" in warning


PIECES = [b"<url>", b"</url>", b"<loc>", b"<![CDATA[", b"]]>", b"<!--", b"&#xd800;", b"http://[", b"/a", b"<urlset>"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4)), st.text(max_size=30))
def test_any_bytes_give_only_web_urls_that_can_be_stored(pieces, date):
    entries, _ = read(b"".join(pieces))
    assert all(entry.url.encode().startswith(b"http") for entry in entries)
    assert (moment := parse_moment(date)) is None or moment.tzinfo
