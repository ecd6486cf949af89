"""Runs every job against the made-up web, and tells what each found."""

import socket
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from trawl.api.fleet import Fleet
from trawl.api.runs import RunHandle
from trawl.core.errors import TrawlError, WaitTimeout
from trawl.core.store import runs, series
from trawl.core.store.queue import presence
from trawl.core.text import printable
from trawl.demo import census, posts, spider, warm
from trawl.demo.loopback import Web
from trawl.operations.messages import LOG
from trawl.producer.plans.feed_work import delete_feed

REPORT_EVERY_SECONDS = 30  # of a run that is held up


def tour(fleet: Fleet, web: Web) -> Iterator[str]:
    """Do the work, and yield the lines that tell of it. The census comes last, so that its finds end the demo."""
    store = fleet.session().store
    if others := {worker.machine for worker in presence.workers(store)} - {socket.gethostname()}:
        raise TrawlError(
            f"workers on {min(others)} would take the demo's work, and cannot reach its web on this machine. "
            "Unset TRAWL_MONGO_URL and TRAWL_REDIS_URL for the demo"
        )
    local = {"resolver": web.resolver, "ca_file": web.ca_file, "allow_private": True, "workers": 1}
    for_sites = local | {"delay": 0, "fresh": True}
    for_lists = local | {"https_port": web.https_port, "http_port": web.http_port}
    yield "Each job now runs for real, against a made-up web on this machine."
    for part in (
        _spider(fleet, web, for_sites),
        _warm(fleet, web, for_sites),
        _posts(fleet, web, for_sites),
        _changes(fleet, web, for_lists),
        _census(fleet, web, for_lists),
    ):
        yield ""
        yield from part
    yield ""
    yield "The runs stay. Try next:"
    yield "  trawl show demo-census kindly-forum.test    one site's headers and grade, and what to change"
    yield "  trawl analyze demo-spider audit             every fault of the almanac"
    yield "  trawl demo --shell                          type commands against this web, as in docs/tutorial.md"
    yield "  trawl serve                                 browse it all, at http://127.0.0.1:8002/runs/demo-census"


def _spider(fleet: Fleet, web: Web, options: dict[str, Any]) -> Iterator[str]:
    yield f"spider: what is broken on {spider.HOST}?"
    run = _finished(fleet.spider(spider.populate(web), name="demo-spider", sitemap=True, audit=True, **options))
    faults: dict[int, dict[str, Any]] = {}
    for finding in run.analyze("audit"):
        faults.setdefault(finding["fault"], finding)
    yield f"  {run.status()['done']} URLs have {len(faults)} faults. The worst:"
    for fault in list(faults.values())[:3]:
        yield f"  {fault['issue']:<15}{_path(fault['target']):<18}on {_path(fault['url']):<14}{fault['problem']}"


def _warm(fleet: Fleet, web: Web, options: dict[str, Any]) -> Iterator[str]:
    yield f"warm: does the cache of {warm.HOST} keep its pages?"
    warm.populate(web)
    run = fleet.warm(web.url(warm.HOST), name="demo-warm", max=0, assets=True, verify=True, **options)
    for row in _finished(run).analyze("hits", top=2):
        yield f"  {row['when'] + ':':<8}hit rate {row['hit_rate']:.1%}, median {row['median_ms']:.0f} ms"
    for row in run.analyze("cold"):
        yield f"  {_path(row['url'])} stays cold, because of {' and '.join(row['causes'])}"


def _posts(fleet: Fleet, web: Web, options: dict[str, Any]) -> Iterator[str]:
    yield f"posts: what has {posts.HOST} ever published?"
    posts.populate(web)
    store = fleet.session().store
    earlier = runs.find(store, "demo-posts")  # the blog's port, and so its feed, differs in each demo
    if earlier and "feed" in earlier.details and f"//{posts.HOST}:" in earlier.source["seeds"][0]:
        delete_feed(store, earlier.details["feed"])
    run = _finished(fleet.posts(web.url(posts.HOST, "/blog/"), name="demo-posts", **options))
    found = list(run.find("is:post"))
    yield f"  Its feed shows 5 posts, and its sitemap dates them all today. Trawl has {len(found)}, rightly dated:"
    for post in (found[0], found[-1]):
        yield f"  {post['pubdate'][:10]}  {post['title']}"


def _changes(fleet: Fleet, web: Web, options: dict[str, Any]) -> Iterator[str]:
    yield "changes: what differs between two nights on five sites?"
    hosts = census.populate_watched(web)
    for earlier in series.members(fleet.session().store, "demo-nightly"):
        fleet.run(earlier.name).delete()
    for _night in range(2):
        run = _finished(fleet.census(hosts, series="demo-nightly", **options))
    for row in run.changes():
        if row["change"] != "grade":
            change = f"{row['before'] or 'none'} -> {row['after']}"
            yield f"  {row['direction']:<8}{row['subject']:<20}{row['name']}: {change}"


def _census(fleet: Fleet, web: Web, options: dict[str, Any]) -> Iterator[str]:
    domains = census.populate(web)
    yield f"census: what do {len(domains)} domains say in their headers?"
    run = _finished(fleet.census(domains, name="demo-census", fresh=True, **options))
    failing = list(run.find("grade:F"))
    yield f"  {run.status()['outcomes']['ok']} answered, and {len(failing)} earn an F for their security headers."
    yield "  A leak, which Trawl masks:"
    yield from map(_find, run.analyze("secrets"))
    yield "  The best finds:"
    yield from map(_find, run.analyze("eggs", top=8))


def _finished(run: RunHandle) -> RunHandle:
    """Wait for the run, and say why if that takes long."""
    while True:
        try:
            return run.wait(REPORT_EVERY_SECONDS)
        except WaitTimeout as slow:
            LOG.warning(printable(str(slow)))


def _find(row: dict[str, Any]) -> str:
    return f"    {row['examples'][0]:<21}{row['name']}: {row['value']}"


def _path(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="").geturl()
