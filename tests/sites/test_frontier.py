"""The frontier and the turns, on real servers and without workers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from core.entries import Entry
from core.jobs.options import SiteOptions
from core.store import runs
from core.store.crawl.claims import Claims
from core.store.crawl.frontier import Frontier
from core.store.crawl.politeness import PolitenessLimiter
from core.store.queue import ledger


@pytest.fixture
def frontier(store):
    frontier = Frontier(store, runs.create(store, "run", "spider", "sites", SiteOptions(), {}))
    frontier.prepare()
    return frontier


def claims(frontier, label, in_levels=False, **options):
    batch = ledger.new_batch(frontier.run, label, 0)
    return Claims(frontier, batch, SiteOptions(**options), lambda entry: None, in_levels)


def pages(count, **how):
    return [Entry(f"http://a.test/{number}", **how) for number in range(count)]


def take_all(claimer):
    held = {}
    while claimer.frontier.waiting_sites():
        held |= {entry.key: entry for entry in claimer.take("a.test", 3, held)[0]}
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


def test_places_that_were_given_just_before_a_crash_are_not_lost(frontier):
    frontier.add(pages(9))
    frontier.sites.insert_one({"_id": "a.test", "placed": 3, "last": [entry.key for entry in pages(3)]})
    assert len(take_all(claims(frontier, "1", max=5))) == 5


def test_a_level_waits_for_the_one_before_and_a_shorter_path_moves_an_entry_up(frontier):
    first, second, third = (Entry(f"http://a.test/{n}", priority=n) for n in range(3))
    frontier.add([third, second, first])
    claimer = claims(frontier, "1", in_levels=True)
    assert claimer.take("a.test", 9, ())[0] == [first]
    assert claimer.take("a.test", 9, [first.key])[0] == []
    assert frontier.add([Entry(third.url, priority=1), Entry(second.url, priority=5)]) == 1
    frontier.finish(claimer.batch, [(first, {"outcome": "ok"})])
    assert {entry.url for entry in claimer.take("a.test", 9, ())[0]} == {second.url, third.url}


def test_a_worse_record_never_replaces_a_better_one(frontier):
    frontier.add(pages(1))
    for label, outcome in (("1", "reset"), ("2", "dns_error")):
        frontier.redo({})
        claimer = claims(frontier, label)
        [entry] = take_all(claimer)
        assert frontier.finish(claimer.batch, [(entry, {"outcome": outcome})]) == {"reset": 1}
    assert frontier.results.distinct("outcome") == ["reset"]


def test_turns(store):
    turns = PolitenessLimiter(store)
    assert [turns.take("wide", holder, 0, 2).wait == 0 for holder in "abc"] == [True, True, False]
    turns.end("wide", "a", 0)
    assert turns.take("wide", "c", 0, 2).wait == 0

    assert turns.take("paced", "a", 500, 8).wait == 0
    assert turns.take("paced", "b", 0, 8).wait > 0
    turns.end("paced", "a", 500)
    assert turns.take("paced", "b", 0, 8).wait > 400

    turns.pause("paused", 500)
    assert turns.take("paused", "a", 0, 8).wait > 400

    turns.slow("wide", 500, lasting=500)
    assert turns.take("wide", "d", 0, 8).wait > 400
