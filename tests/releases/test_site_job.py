"""A site job written as release 1.0's docs/site-crawler.md says: its modules, each hook and each call."""

from dataclasses import dataclass
from importlib import import_module

from tests.sites.inline import crawl, reachable
from tests.sites.support import Site, html, moved, text

entries, markup, sites_job, listings = map(
    import_module, ["core.entries", "core.net.markup", "workers.sites.job", "workers.sites.listings"]
)
Entry, Request, Visit = entries.Entry, sites_job.Request, sites_job.Visit
Frontier, SiteKind = import_module("core.store.frontier").Frontier, import_module("workers.sites.kind").SiteKind


@dataclass(frozen=True, kw_only=True)
class SizesOptions(import_module("core.options").SiteOptions):
    again: bool = False


class SizesPlan(import_module("producer.site_plan").SitePlan):
    def entries(self, store, run):
        return [entries.robots_entry(self.seeds[0]), Entry(self.seeds[0], "page", "", 0, True, False, {})]

    def reopen(self, store, run):
        assert self.frees_skipped(store, run) == set()
        Frontier(store, run).forget_robots({})
        return Frontier(store, run).redo({"role": "page"}) > 0


class Sizes(sites_job.SiteJob):
    options_type = SizesOptions
    in_levels = True

    def refusal(self, entry):
        return "unwanted" if entry.url.endswith("/unwanted") else None

    def obeys_robots(self, entry):
        return entry.role != "last"

    def robots_request(self, url):
        return Request(url, {"X-For": "robots"})

    def robots_read(self, robots):
        return listings.named_by(robots)

    def request(self, entry):
        return Request(entry.url, {"X-For": "page"}, 1, "GET", lambda url: {"X-For": "hop"})

    def consume(self, entry, page, body):
        if entry.role == "sitemap":
            return listings.consume(self.crawl, entry, page, body, bool, lambda urls: map(Entry, urls))
        return body.drain() if entry.role == "last" else body.keep()

    def answered(self, entry, page):
        self.crawl.pause(entry.site, 0)
        self.crawl.slow(entry.site, 0, lasting=0)

    def read(self, entry, page):
        crawl = self.crawl
        if entry.role == "sitemap":
            return listings.after(crawl, entry, page)
        head = crawl.fetch(entry, Request(page.url), lambda page, body: b"".join(body.chunks(1000))[:9])
        links = markup.Markup(page.url, page.body or b"", page.content_type).links
        record = sites_job.basic_record(entry, page) | {"bytes": page.size, "head": head.consumed}
        return Visit(record, [Entry(url, linked=True) for url in links], {"html": page.body})

    def adds_records(self):
        return True

    def drained(self):
        crawl, seed = self.crawl, self.crawl.run.source["seeds"][0]
        crawl.remember(records=crawl.patiently(lambda: crawl.frontier.results.count_documents({})))
        crawl.warn(f"{crawl.robots(seed).url} was read")
        if crawl.options.again:
            crawl.stop(f"stopped at {crawl.details['records']} in {crawl.store.db.name}")
        return crawl.add([Entry(f"{seed}private", "last")]) > 0


def test_it_crawls_and_carries_on(store, web):
    pages = {"/": html("/old", "/unwanted", "/private"), "/old": moved("/new"), "/new": html(), "/listed": html()}
    site = Site(web, "a.test", pages | {"/robots.txt": text("User-agent: *\nDisallow: /private\nSitemap: /map")})
    site.pages |= {"/map": text(site.url("/listed") + "\n"), "/private": html()}
    run = crawl(store, SizesPlan("sizes", [site.url()], SizesOptions(**reachable(web))), SiteKind(Sizes))

    records = site.records(list(run.collection(store).find()))
    assert set(records) == {"/", "/old", "/listed", "/private"}
    assert {(each["status"], each["head"]) for each in records.values()} == {(200, b"<!doctype")}
    assert records["/private"]["bytes"] == len(html().body)
    assert run.collection(store, "bodies").find_one({"_id": Entry(site.url()).key})["html"] == pages["/"].body
    assert Frontier(store, run).skipped() == {"unwanted": 1, "robots": 1}
    assert (run.state, run.total, run.details) == ("done", 4, {"records": 4})
    assert run.warnings == [f"{site.url('/robots.txt')} was read"]
    first = {request.path: request.headers["x-for"] for request in reversed(site.requests)}
    assert [first[path] for path in ("/robots.txt", "/old", "/new")] == ["robots", "page", "hop"]

    run = crawl(store, SizesPlan("sizes", [site.url()], SizesOptions(**reachable(web, again=True))), SiteKind(Sizes))
    assert (run.state, run.error, site.asked["/old"]) == ("failed", f"stopped at 4 in {store.db.name}", 2)
    Frontier(store, run).clear()
    assert run.collection(store).count_documents({}) == 0
