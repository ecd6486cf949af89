"""The frontier and the politeness limiter, on real servers and without workers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from trawl.core.entries import Entry
from trawl.core.jobs.site_options import SiteOptions
from trawl.core.jobs.spider import SpiderOptions
from trawl.core.store import runs
from trawl.core.store.crawl.claims import Claims
from trawl.core.store.crawl.frontier import PARTS, Frontier
from trawl.core.store.crawl.politeness import PolitenessLimiter, SiteSlot
from trawl.core.store.queue import ledger
from trawl.workers.crawler.claiming import Claimer
from trawl.workers.crawler.crawl import Crawl
from trawl.workers.crawler.robots import RobotsPolicy
from trawl.workers.jobs.spider.job import SpiderCrawler


@pytest.fixture(params=[(), PARTS], ids=["own", "shared"])
def frontier(store, request):
    frontier = Frontier(store, runs.create(store, "run", "spider", "sites", SiteOptions(), {}, shared=request.param))
    frontier.prepare()
    return frontier


def leased(frontier, label):
    batch = ledger.new_batch(frontier.run, label, 0)
    ledger.add(frontier.store, [batch])
    return ledger.lease(frontier.store, {"_id": batch.id}, None, "worker")


def claims(frontier, label, in_levels=False, **options):
    job = SpiderCrawler(Crawl(frontier.store, frontier.run, SpiderOptions(ignore_robots=True, **options)))
    job.in_levels, batch = in_levels, leased(frontier, label)
    claimer = Claimer(job, RobotsPolicy(job, None), batch)
    claimer.frontier, claimer.batch = frontier, batch
    return claimer


def pages(count, **how):
    return [Entry(f"http://a.test/{number}", **how) for number in range(count)]


def take_all(claimer):
    held = {}
    while claimer.frontier.waiting_sites():
        held |= {entry.key: entry for entry in claimer.claim("a.test", 3, held)[0]}
    return list(held.values())


def test_rivals_claim_each_entry_once_and_exactly_max_of_those_that_count(frontier):
    frontier.add(pages(150) + pages(20, role="asset", counted=False, priority=1))
    with ThreadPoolExecutor(6) as pool:
        taken = [
            entry
            for some in pool.map(take_all, [claims(frontier, str(n), max=100) for n in range(6)])
            for entry in some
        ]
    assert len({entry.key for entry in taken}) == len(taken) == 120
    assert {entry.url for entry in taken if entry.counted} == {entry.url for entry in pages(100)}
    assert frontier.skipped() == {"max": 50}


def test_budget_that_was_spent_just_before_a_crash_is_not_lost(frontier):
    frontier.add(pages(9))
    frontier.sites.add([{"_id": "a.test", "placed": 3, "last": [entry.key for entry in pages(3)]}])
    assert len(take_all(claims(frontier, "1", max=5))) == 5


def test_a_level_waits_for_the_one_before_and_a_shorter_path_moves_an_entry_up(frontier):
    first, second, third = (Entry(f"http://a.test/{n}", priority=n) for n in range(3))
    frontier.add([third, second, first])
    claimer = claims(frontier, "1", in_levels=True)
    assert claimer.claim("a.test", 9, ())[0] == [first]
    assert claimer.claim("a.test", 9, [first.key])[0] == []
    assert frontier.add([Entry(third.url, priority=1), Entry(second.url, priority=5)]) == 1
    frontier.finish(claimer.batch, [(first, {"outcome": "ok"})])
    assert {entry.url for entry in claimer.claim("a.test", 9, ())[0]} == {second.url, third.url}


def test_a_worse_record_never_replaces_a_better_one(frontier):
    frontier.add(pages(1))
    for label, outcome in (("1", "reset"), ("2", "dns_error")):
        frontier.redo({})
        claimer = claims(frontier, label)
        [entry] = take_all(claimer)
        assert frontier.finish(claimer.batch, [(entry, {"outcome": outcome})]) == {"reset": 1}
    assert frontier.results.distinct("outcome", {}) == ["reset"]


def test_a_stale_lease_can_write_nothing(frontier):
    frontier.add(pages(4))
    stale = claims(frontier, "1")
    held, _ = stale.claim("a.test", 2, ())
    current = leased(frontier, "1")
    assert frontier.take_over(current) == held
    before = list(frontier.entries.find({}, {"unplaced": False}))
    for write in (
        lambda: stale.claim("a.test", 2, ()),
        lambda: Claims(frontier, stale.batch, 0).skip({"depth": [entry.key for entry in pages(4)]}),
        lambda: frontier.finish(stale.batch, [(held[0], {"outcome": "timeout"})], pages(9), {held[0].key: {"a": 1}}),
        lambda: frontier.release(stale.batch),
        lambda: frontier.take_over(stale.batch),
    ):
        with pytest.raises(ledger.LeaseLost):
            write()
    assert list(frontier.entries.find({}, {"unplaced": False})) == before
    assert frontier.results.count({}) == frontier.journaled_later("bodies").count({}) == 0


@pytest.mark.parametrize("left_over", [False, True])
def test_a_worker_that_freezes_between_its_lease_check_and_its_write_undoes_nothing(frontier, monkeypatch, left_over):
    frontier.add(pages(1))
    stale, confirm = claims(frontier, "1"), ledger.confirm
    [entry] = take_all(stale)
    if left_over:
        frontier.results.add([{"_id": entry.key, "outcome": "reset"}])

    def freeze(store, batch):
        confirm(store, batch)
        monkeypatch.undo()
        current = leased(frontier, "1")
        frontier.finish(current, [(frontier.take_over(current)[0], {"outcome": "ok"})])

    monkeypatch.setattr(ledger, "confirm", freeze)
    frontier.finish(stale.batch, [(entry, {"outcome": "timeout"})])
    assert frontier.results.distinct("outcome", {}) == frontier.entries.distinct("outcome", {}) == ["ok"]


def test_the_politeness_limiter(store):
    limiter = PolitenessLimiter(store)

    def wait(site, holder, delay, width):
        return limiter.take(SiteSlot(site, holder, delay), width)[0]

    assert [wait("wide", holder, 0, 2) == 0 for holder in "abc"] == [True, True, False]
    limiter.release(SiteSlot("wide", "a", 0))
    assert wait("wide", "c", 0, 2) == 0

    assert wait("paced", "a", 500, 8) == 0
    assert wait("paced", "b", 0, 8) > 0
    limiter.release(SiteSlot("paced", "a", 500))
    assert wait("paced", "b", 0, 8) > 400

    limiter.pause("paused", 500)
    assert wait("paused", "a", 0, 8) > 400

    limiter.slow("wide", 500, lasting=500)
    assert wait("wide", "d", 0, 8) > 400
