"""One warm run, on a site with cookies, translations, lazy images and broken assets."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.sites.support import Site, html, in_turn, moved, needs_cookie, with_cookie
from tests.support.web import LoggedWeb
from trawl.demo.loopback import Response

SITEMAP = """<urlset xmlns:xhtml="http://www.w3.org/1999/xhtml"><url><loc>/about</loc>
    <xhtml:link rel="alternate" hreflang="de" href="/de?a=1&amp;b=2"/></url></urlset>"""
STYLED = "<link rel=stylesheet href=/main.css>"


def cached(response):
    return replace(response, headers=[*response.headers, ("CF-Cache-Status", "DYNAMIC"), ("X-Cache", "HIT, MISS")])


def css(text):
    return Response(200, [("Content-Type", "text/css")], text.encode())


@pytest.fixture(scope="module")
def warmed(trawl, tmp_path_factory):
    with LoggedWeb(tmp_path_factory.mktemp("visitor")) as web:
        pages = {
            "/sitemap.xml": Response(200, [], SITEMAP.encode()),
            "/": cached(with_cookie(html("/self", "/bounce", "/start", "/locale", "/flaky", head=STYLED), "home=1")),
            "/about": cached(html(head=f"{STYLED}<img data-lazy-src=/old.png>")),
            "/de?a=1&b=2": cached(html(head="<img src=/gone.png><img src=/font.woff2>")),
            "/main.css": css("@import 'fonts.css';"),
            "/fonts.css": css("@import 'main.css'; @font-face { src: url(font.woff2) }"),
            "/old.png": moved("/gone.png"),
            "/self": needs_cookie("self", html(), with_cookie(moved("/self", 302), "self=s3cret")),
            "/bounce": needs_cookie("gate", html(), moved("/gate", 302)),
            "/gate": with_cookie(moved("/bounce", 302), "gate=s3cret"),
            "/start": with_cookie(moved("/member", 302), "member=s3cret"),
            "/member": needs_cookie("member", html(), Response(403)),
            "/locale": with_cookie(moved("/en", 302), "locale=en"),
            "/en": html(),
            "/flaky": in_turn(html(), Response(410)),
        }
        site = Site(web, "a.test", pages)
        flags = ["--name", "visitor-warm", "--fresh", "--delay", 0, "--max", 0, "--assets", "--sitemap", "--verify"]
        seed = site.url().replace("://", "://me:s3cret@")
        said = trawl("warm", "--seed", seed, *flags, "--min-pages", 9, *web.flags, code=1).stderr
        yield SimpleNamespace(site=site, said=said, records=site.records(trawl.export("visitor-warm")))


def test_a_cookie_is_sent_only_within_its_chain_and_only_where_it_is_needed(warmed):
    sent = {(each.path, each.headers["Cookie"]) for each in warmed.site.requests if each.headers["Cookie"]}
    assert sent == {("/self", "self=s3cret"), ("/bounce", "gate=s3cret"), ("/member", "member=s3cret")}
    for path, _ in sent:
        record = warmed.records[path]
        assert (record["status"], record["verify_status"]) == (200, 200)
        assert "the request's Cookie" in record["causes"]


def test_a_login_in_the_seed_is_sent_and_never_shown(warmed):
    assert {request.headers["Authorization"] for request in warmed.site.requests} == {"Basic bWU6czNjcmV0"}
    assert "s3cret" not in f"{warmed.said}{warmed.records}"


def test_a_translation_that_only_the_sitemap_names_is_warmed_and_its_tier_is_shown(warmed):
    record = warmed.records["/de?a=1&b=2"]
    assert (record["verify_cache"], record["verify_tier"]) == ("hit", "X-Cache shield")
    assert "hits came from: X-Cache shield (3)" in warmed.said


def test_too_few_pages_fail_the_gate(warmed):
    assert "8 pages were warmed, below --min-pages 9" in warmed.said


def test_a_single_page_app_passes_neither_the_rate_nor_the_pages(trawl, web, run):
    site = Site(web, "app.test", {"/": cached(html(head="<script src=/app.js></script>"))}, others=cached(Response()))
    flags = ["--seed", site.url(), "--name", run, "--delay", 0, "--assets", "--min-hit-rate", 1, *web.flags]
    said = trawl("warm", *flags, "--min-pages", 2, code=1).stderr
    assert "1 page was warmed, below --min-pages 2" in said and "Passed" not in said
    assert "Could not judge --min-hit-rate 1" in trawl("warm", *flags, "--min-pages", 1, code=1).stderr
    listed = trawl("warm", *flags, "--min-pages", 1, "--urls", "-", "--fresh", stdin="/\n")
    assert listed.stderr.count("Passed") == 2


def test_failures_name_the_pages_that_use_a_broken_asset(warmed, trawl, tmp_path):
    url = warmed.site.url
    home, about, german = map(url, ["/", "/about", "/de?a=1&b=2"])
    rows = json.loads(trawl("analyze", "visitor-warm", "failures", "--json").stdout)
    assert {row["url"]: (row["when"], row["pages"], row["used_by"], row["named_in"]) for row in rows} == {
        url("/font.woff2"): ("before", 3, [home, about, german], [url("/fonts.css")]),
        url("/gone.png"): ("before", 2, [about, german], [url("/old.png")]),
        url("/flaky"): ("after", None, [], []),
    }
    assert f"{url('/font.woff2')} (status 404) is used by {home}, {about}, {german}, through" in warmed.said
    trawl("report", "visitor-warm", "-o", tmp_path / "report.html")
    failures = (tmp_path / "report.html").read_text().partition('data-label="used by"')[2]
    assert f'<a href="{about}"' in failures
