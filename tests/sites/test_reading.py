"""URLs, encodings, patterns and robots.txt, as pure functions."""

import bson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trawl.core.jobs.parsing import to_size
from trawl.core.net.scope import matcher
from trawl.core.parse import html, robots
from trawl.core.parse.html import Markup
from trawl.core.parse.robots import Robots
from trawl.values import urls

PAGE = "http://a.test/dir/page?x=1"


def links(text, url=PAGE):
    return [link.removeprefix("http://a.test") for link in Markup(url, text.encode()).links]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<a href=""><a href="#top"><a href><a name="x">', ["/dir/page?x=1"]),
        ('<a href="?y=2"><a href="."><a href="../up">', ["/dir/page?y=2", "/dir/", "/up"]),
        ('<a href="HTTP://A.TEST:80/a/./b/../c"><a href="\\back\\slash">', ["/a/c", "/back/slash"]),
        ('<a href="http:"><a href="http:same">', ["/dir/page?x=1", "/dir/same"]),
        ('<a href="//bücher.test"><a href="http://me:pw@a.test/@x">', ["http://xn--bcher-kva.test/", "/@x"]),
        ('<a href="a #b"><a href="?a&copy=1&amp;b">', ["/dir/a%20", "/dir/page?a&copy=1&b"]),
        ('<base target="_top"><base href="/one/"><base href="/two/"><a href="x">', ["/one/x"]),
        ('<base href="http://[bad"><a href="x">', ["/dir/x"]),
        ('<!-- <a href="/no"> --><script>"<a href=/no>"</script><textarea><a href="/no"></textarea>', []),
        ('<template><a href="/no"></a></template><noscript><a href="/yes"></a></noscript>', ["/yes"]),
        ('<map><area href="/map"></map><iframe src="/frame"></iframe><img src="/no">', ["/map", "/frame"]),
        ("<meta http-equiv=Refresh content=\"0; URL='/next'\"><meta http-equiv=refresh content=300>", ["/next"]),
        (f'<a href="/{"x" * 9000}"><a href="ftp://a.test/"><a href="tel:1">', []),
    ],
)
def test_links_are_read_as_a_browser_reads_them(text, expected):
    assert links(text) == expected


def test_pages_of_one_folder_do_not_share_what_depends_on_the_page():
    assert links('<a href="#f"><a href="?p">', "http://a.test/dir/one") == ["/dir/one", "/dir/one?p"]
    assert links('<a href="#f"><a href="?p">', "http://a.test/dir/two") == ["/dir/two", "/dir/two?p"]


def test_links_past_the_limit_are_cut(monkeypatch):
    monkeypatch.setattr(html, "MAX_LINKS", 2)
    page = Markup(PAGE, b"<a href=1><a href=2><a href=3>")
    assert (len(page.links), page.cut_short) == (2, True)


@pytest.mark.parametrize(
    ("start", "codec", "header", "title"),
    [
        ("", "utf-8", "text/html", "Grüße"),
        ("", "cp1252", "text/html", "Grüße €"),
        ("", "cp1252", "text/html; charset=ISO-8859-1", "“Grüße”"),
        ("", "utf-16", "text/html; charset=utf-8", "Grüße"),
        ("", "utf-8-sig", "text/html; charset=latin1", "Grüße"),
        ("<meta charset=utf-8>", "cp1251", 'text/html; charset="windows-1251"', "Привет"),
        ("<meta charset='koi8-r'>", "koi8-r", "text/html; charset=nonsense", "Привет"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=Shift_JIS">', "cp932", "", "①日本"),
        ("<meta charset=gb2312>", "gb18030", "", "镕€"),
        ("<meta charset=utf-16>", "utf-8", "", "Grüße"),
        ("<!-- <meta charset=koi8-r> -->", "utf-8", "", "Grüße"),
        ('<meta name="description" content="on charset=koi8-r">', "utf-8", "", "Grüße"),
        (f"<script>{' ' * 3000}</script><meta charset=windows-1250>", "cp1250", "", "Łódź"),
        ('<?xml version="1.0" encoding="ISO-8859-2"?>', "latin2", "application/xhtml+xml", "Łódź"),
    ],
)
def test_the_encoding_is_found_as_a_browser_finds_it(start, codec, header, title):
    assert Markup(PAGE, f"{start}<title>{title}</title>".encode(codec), header).title == title


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("<title>\n  Two\twords </title><title>Second</title>", "Two words"),
        ("<title><b>Bold</b> &amp; so</title>", "<b>Bold</b> & so"),
        ("<svg><title>An icon</title></svg>", None),
        ("<title> </title>", None),
    ],
)
def test_titles(text, title):
    assert Markup(PAGE, text.encode()).title == title


PIECES = [
    b"<title>",
    b"</title>",
    b'<a href="',
    b'">',
    b"<base href=",
    b"<meta http-equiv=refresh content>",
    b"?",
    b"#",
]


@given(
    st.lists(st.sampled_from([*PIECES, b"\xed\xa0\x80", b"&#xD800;", b"http://"]) | st.binary(max_size=4), max_size=20),
    st.sampled_from(
        ["", "charset=utf-8", "charset=utf-16", "charset=euc-kr", "charset=iso-2022-jp", "charset=hz-gb-2312"]
    ),
)
def test_any_bytes_give_a_page_that_can_be_stored(pieces, header):
    page = Markup(PAGE, b"".join(pieces), header)
    bson.encode({"title": page.title, "links": page.links})
    assert all(link.isascii() and urls.target_of(link).startswith("/") for link in page.links)


def test_bytes_that_are_not_utf8_are_replaced():
    page = Markup(PAGE, b'<title>a\xffb</title><a href="/\xff">', "text/html; charset=utf-8")
    assert (page.title, page.links) == ("a\ufffdb", ["http://a.test/%EF%BF%BD"])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("/w_1,h_2/a.jpg 1x, /b.jpg 2x", ["/w_1,h_2/a.jpg", "/b.jpg"]),
        ("a.jpg, b.jpg 100w,c.jpg 2x,", ["a.jpg", "b.jpg", "c.jpg"]),
        (" , ", []),
    ],
)
def test_a_comma_in_a_srcset_may_be_part_of_a_url(value, expected):
    assert html.srcset(value) == expected


@pytest.mark.parametrize(
    ("typed", "seed"),
    [
        ("Example.com", "https://example.com/"),
        (" <example.com/a#b> ", "https://example.com/a"),
        ("localhost:8000", "https://localhost:8000/"),
        ("//example.com", "https://example.com/"),
        ("HTTP://[::1]:80/x y", "http://[::1]/x%20y"),
    ],
)
def test_seeds(typed, seed):
    assert urls.to_seed(typed) == seed


@pytest.mark.parametrize(
    "typed", ["", "ftp://a.test", "file:///etc", "./site", "http://", "a b", "http://me:pw@a.test"]
)
def test_what_is_no_seed_is_refused(typed):
    with pytest.raises(ValueError, match="URL") as refusal:
        urls.to_seed(typed)
    assert "pw" not in str(refusal.value)


@pytest.mark.parametrize(
    ("path", "trap"),
    [("/a" * 6, False), ("/a" * 7, True), ("/a/b" * 7, True), ("/tiles" + "/0" * 9, False), ("/0" * 25, True)],
)
def test_traps(path, trap):
    assert urls.is_trap(f"http://a.test{path}?{'/q' * 30}") is trap


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("/docs/*", True),
        ("*/docs/*", True),
        ("https://a.test/docs/*", True),
        ("a.test/docs/*", True),
        ("docs", True),
        ("?page=", True),
        ("*?page=[0-9]", True),
        ("café", True),
        ("/café*", False),
        ("*.pdf", False),
        ("d?cs", False),
        ("[", False),
    ],
)
def test_patterns(pattern, matches):
    assert matcher([pattern])("https://a.test/docs/caf%C3%A9?page=2") is matches


def test_robots_rules_delay_and_sitemaps():
    body = b"\xef\xbb\xbfUser-agent: trawl\rDisallow: /a\rAllow: /a/b$\rCrawl-delay: 1.5\rSitemap: /map.xml\r# \xff"
    rules = Robots("http://a.test/robots.txt", robots.to_text(body))
    assert [rules.allows(f"http://a.test{path}", "Trawl") for path in ("/", "/a/c", "/a/b")] == [True, False, True]
    assert (rules.delay("Trawl"), rules.delay("other"), rules.sitemaps) == (1.5, 0, ["http://a.test/map.xml"])


@pytest.mark.parametrize(
    ("group", "robot", "applies"),
    [
        ("Google", "Googlebot", False),
        ("Googlebot-Image", "Googlebot", False),
        ("Googlebot", "Googlebot-Image", False),
        ("bot", "my.bot", False),
        ("Mozilla/5.0 (compatible; Trawl)", "Trawl", False),
        ("Trawl/1.0", "Trawl", True),
        ("trawl*", "Trawl", True),
        ("TRAWL (the crawler) # ours", "Trawl", True),
        ("archive.org_bot", "archive.org_bot", True),
        ("*# all", "Trawl", True),
    ],
)
def test_a_group_is_for_a_whole_product_token(group, robot, applies):
    rules = Robots("http://a.test/robots.txt", f"User-agent: {group}\nDisallow: /\nCrawl-delay: 2")
    assert (rules.allows("http://a.test/", robot), rules.delay(robot)) == (not applies, 2 * applies)


@pytest.mark.parametrize(
    ("header", "body", "path"),
    [
        ("0;url=next", "<base href=/other/>", "/a/next"),
        ("1, 'next'", "<meta http-equiv=refresh content='0;url=later'>", "/a/next"),
        (None, "<meta http-equiv=refresh content=soon><META HTTP-EQUIV='Refresh' content='.5 URL = next'>", "/a/next"),
        (None, "<meta http-equiv=refresh content=0>", "/a/b"),
        (None, "<meta http-equiv=refresh content='600; url=/logout'>", None),
        (None, "<noscript><meta http-equiv=refresh content='0; url=/no-scripts'></noscript>", None),
    ],
)
def test_a_quick_refresh_is_a_redirect(header, body, path):
    assert Markup("http://a.test/a/b", body.encode(), "text/html", header).moves_to == (path and f"http://a.test{path}")


@pytest.mark.parametrize(("value", "seconds"), [("nan", 0), ("-3", 0), ("soon", 0), ("1e9", 3600)])
def test_an_absurd_crawl_delay(value, seconds):
    assert Robots("", f"User-agent: *\nCrawl-delay: {value}").delay("Trawl") == seconds


def test_a_huge_robots_txt_is_cut_between_rules():
    assert robots.to_text(b"Disallow: /abc\n" * 50_000).endswith("Disallow: /abc")


def test_sizes():
    assert [to_size(text) for text in ("500", "2k", "1.5 MiB", "1G")] == [500, 2048, 3 * 2**19, 2**30]
    for text in ("0", "-1", "2G", "lots"):
        with pytest.raises(ValueError, match="not a size"):
            to_size(text)


def test_in_xhtml_a_script_may_close_itself():
    body = b'<html><head><title/><script src="a.js" /></head><body><a href="/x">x</a></body></html>'
    assert [link[-2:] for link in Markup(PAGE, body, "application/xhtml+xml").links] == ["/x"]
    assert Markup(PAGE, body, "text/html").links == []


def test_a_drawings_links_are_followed():
    body = b'<svg><a xlink:href="/old"></a><a xlink:href="/unused" href="/new"></a><a xlink:href="#part"></a></svg>'
    assert Markup("https://a.test/", body).links == ["https://a.test/", "https://a.test/old", "https://a.test/new"]


def test_cloudflares_masked_addresses_and_traps_are_no_links():
    paths = ["l/email-protection#5b3a", "l/email-protection", "content?id=1", "image/width=80/a.png", "contents"]
    body = "".join(f'<a href="/cdn-cgi/{path}">x</a>' for path in paths).encode()
    assert Markup("https://a.test/", body).links == [f"https://a.test/cdn-cgi/{path}" for path in paths[3:]]
