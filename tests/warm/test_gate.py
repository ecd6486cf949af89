"""Runs in which every answer is a hit, and the site is not warm."""

from dataclasses import replace

import pytest

from tests.sites.support import Site, html, moved, text
from trawl.demo.loopback import Response


def hit(response):
    return replace(response, headers=[*response.headers, ("X-Cache", "HIT")])


@pytest.fixture
def gate(trawl, web, run):
    flags = ["--name", run, "--fresh", "--delay", 0, "--retries", 0, "--min-hit-rate", 0.9, *web.flags]
    return lambda *words, code=1: trawl("warm", *flags, *words, code=code).stderr


def test_a_cached_error_is_cold_and_so_is_what_could_not_be_asked_for(gate, web):
    cdn = Site(web, "cdn.test", {"/robots.txt": Response(500)})
    home = html("/gone", head=f"<script src={cdn.url('/a.js')}></script>")
    site = Site(web, "a.test", {"/": hit(home), "/gone": hit(Response(404))})
    said = gate("--seed", site.url(), "--asset-host", "cdn.test")
    assert "the hit rate is 33.3% (1 of 3), with 1 cached error taken as cold" in said


def test_every_site_must_give_a_page_or_lead_to_one_that_does(gate, web):
    site = Site(web, "a.test", {"/": hit(html())})
    alias = Site(web, "alias.test", {"/": hit(moved(site.url()))})
    down = Site(web, "down.test", {}, lambda _: Response(502))
    assert "no page of alias.test" in gate("--seed", alias.url())
    assert "no page of down.test" in gate("--seed", alias.url(), "--seed", site.url(), "--seed", down.url())
    assert "(status 502), and --stop-on-error" in gate("--seed", down.url(), "--stop-on-error")


def test_the_sitemaps_must_be_read_and_list_the_site(gate, web):
    site = Site(web, "a.test", {"/": hit(html()), "/live.xml": text("http://live.test/")})
    site.pages["/own.xml"] = text(site.url())
    words = ["--seed", site.url(), "--no-follow", "--sitemap"]
    assert "--sitemap gave no page" in gate(*words, "/live.xml")
    assert "gone.xml are not known" in gate(*words, "/own.xml", "--sitemap", "/gone.xml")
    assert "Passed" in gate(*words, "/own.xml", code=0)
