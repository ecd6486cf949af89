"""A robots.txt that expires or fails, and the limits on sitemaps."""

import threading
from datetime import UTC, datetime

import pytest

from tests.sites.inline import crawl, outcomes, reachable
from tests.sites.support import Site, html, in_turn, text, tree
from trawl.core.jobs.spider import SpiderOptions
from trawl.core.jobs.warm import WarmOptions
from trawl.core.parse.sitemaps import LIMITS
from trawl.core.store.crawl.frontier import Frontier
from trawl.producer.plans.spider import SpiderPlan
from trawl.producer.plans.warm import WarmPlan
from trawl.workers.crawler.kind import SiteKind
from trawl.workers.jobs.spider.job import SpiderCrawler
from trawl.workers.jobs.warm import KIND as WARM

LONG_AGO = {"$set": {"at": datetime(2020, 1, 1, tzinfo=UTC)}}


@pytest.fixture
def spider(store, web):
    def spider(site, job=SpiderCrawler, **options):
        return crawl(store, SpiderPlan([site.url()], SpiderOptions(**reachable(web, **options))), SiteKind(job))

    return spider


def robots_requests(site):
    return sum(request.path == "/robots.txt" for request in site.requests)


def test_an_expired_robots_txt_is_fetched_by_a_task_that_has_it_in_memory(store, web, spider):
    class Outlives(SpiderCrawler):
        def read(self, entry, response):
            visit = super().read(entry, response)
            if entry.url == site.url():  # as another task does when it begins
                self.crawl.add(visit.found)
                self.crawl.frontier.robots.update_many({}, LONG_AGO)
                self.crawl.frontier.expire_robots()
            return visit

    site = Site(web, "a.test", tree(2) | {"/robots.txt": in_turn(text("# old"), text("# new"))})
    assert spider(site, Outlives).collection(store, "robots").distinct("text") == ["# new"]


def test_a_robots_txt_that_was_visited_but_is_not_stored_is_fetched_again(store, web, spider):
    site = Site(web, "a.test", tree(4))
    spider(site, max=1).collection(store, "robots").delete_many({})
    assert outcomes(store, spider(site)) == dict.fromkeys(tree(4), "ok")


def test_a_robots_txt_that_times_out_is_asked_for_again_soon(store, web, spider):
    def late(_request):
        threading.Event().wait(1.5)
        return text("")

    site = Site(web, "a.test", tree(4))
    site.pages["/robots.txt"] = lambda request: late(request) if robots_requests(site) < 2 else text("")
    assert outcomes(store, spider(site, timeout=1, retries=0)) == dict.fromkeys(tree(4), "ok")


def test_while_robots_txt_gives_no_answer_no_url_gets_a_verdict(store, web, spider, monkeypatch):
    monkeypatch.setattr("trawl.workers.crawler.robots.EXTRA_ATTEMPTS", 1)
    site = Site(web, "a.test", {"/": html(), "/robots.txt": b""})
    run = spider(site, retries=0, trusted=("a.test",))
    assert (outcomes(store, run), site.asked, robots_requests(site)) == ({}, {}, 2)
    assert Frontier(store, run).skipped() == {"robots_unavailable": 1}
    assert "the same command asks again" in run.warnings[0]
    site.pages["/robots.txt"] = text("")
    assert outcomes(store, spider(site)) == {"/": "ok"}


def test_a_server_that_could_not_be_reached_is_tried_again_for_each_url(store, web, spider):
    site = Site(web, "a.test", tree(4))
    refused = {"$set": {"outcome": "refused", "error": "refused"}}
    run = spider(site, max=1)
    run.collection(store, "robots").update_many({}, refused)

    class Keeps(SpiderPlan):
        def feed(self, store, run):
            kept = list(run.collection(store, "robots").find())
            super().feed(store, run)
            run.collection(store, "robots").insert_many(kept)

    run = crawl(store, Keeps([site.url()], SpiderOptions(**reachable(web))), SiteKind(SpiderCrawler))
    assert outcomes(store, run) == dict.fromkeys(tree(4), "ok")


def listing(tag, item, urls):
    return text(f"<{tag}>{''.join(f'<{item}><loc>{url}</loc></{item}>' for url in urls)}</{tag}>")


@pytest.mark.parametrize("job", ["spider", "warm"])
def test_the_limit_on_sitemap_files_holds_for_the_run(store, web, spider, monkeypatch, job):
    monkeypatch.setitem(vars(LIMITS), "files", 10)
    other = Site(web, "b.test", {})
    indexes = {
        f"/{i}.xml": listing("sitemapindex", "sitemap", [other.url(f"/{i}{n}") for n in range(8)]) for i in "abc"
    }
    site = Site(
        web, "a.test", indexes | {"/": html(), "/robots.txt": text("\n".join(f"Sitemap: {i}" for i in indexes))}
    )
    if job == "spider":
        run = spider(site, sitemap=True)
    else:
        options = WarmOptions(**reachable(web, find_sitemaps=True, homes=(site.url(),)))
        run = crawl(store, WarmPlan([site.url()], options), WARM)
    assert other.asked.total() == 10 - len(indexes)
    assert any("limit of 10 files" in warning for warning in run.warnings)


def test_the_limit_on_listed_urls_holds_for_the_run(store, web, spider, monkeypatch):
    monkeypatch.setitem(vars(LIMITS), "urls", 8)
    site = Site(web, "a.test", {"/": html(), "/robots.txt": text("Sitemap: /a.xml\nSitemap: /b.xml")})
    site.pages |= {f"/{i}.xml": listing("urlset", "url", [site.url(f"/{i}{n}") for n in range(5)]) for i in "ab"}
    run = spider(site, sitemap=True, per_host=1)
    assert len(outcomes(store, run)) == 1 + 5
    assert "the limit of 8 URLs is reached; the rest are left out" in run.warnings
