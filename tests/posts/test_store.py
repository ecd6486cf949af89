"""What a job stores of its URLs, and whose clock dates a post."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import bson
import pytest

from trawl.core.store import schema
from trawl.core.store.posts import feed_jobs, feeds, job_urls, posts
from trawl.core.store.posts.feed_jobs import JobState
from trawl.core.store.posts.job_urls import UrlState


@pytest.fixture
def feed(store):
    return feeds.create(store, "https://lab.test/", "https://lab.test/")["_id"]


def announce(store, feed, job, keys, state):
    store.db.feed_jobs.update_one({"_id": job}, {"$set": {"feed": feed, "state": "running"}}, upsert=True)
    rows = [job_urls.row(job, feed, key, f"https://lab.test/{key}", state, None) for key in keys]
    job_urls.expect(store, rows)
    return rows


def told(store, job, most=10_000):
    rows = job_urls.of_job(store, feed_jobs.get(store, job), most)
    return sorted((int(row["url"].rpartition("/")[2]), row["state"]) for row in rows)


def test_skipped_urls_cost_no_rows_whichever_workers_announce_them(store, feed):
    keys = list(range(-1000, 1000))
    announce(store, feed, "first", keys[:1500], UrlState.SKIPPED)
    random.Random(1).shuffle(keys)
    announce(store, feed, "second", [], UrlState.SKIPPED)
    pieces = [keys[at : at + 200] for at in range(0, 2000, 100)]  # which overlap
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda piece: announce(store, feed, "second", piece, UrlState.SKIPPED), pieces))
    announce(store, feed, "third", keys, UrlState.SKIPPED)
    assert told(store, "first") == [(key, "skipped") for key in range(-1000, 500)]
    assert told(store, "second") == told(store, "third") == [(key, "skipped") for key in range(-1000, 1000)]
    assert len(told(store, "third", most=7)) == 7
    assert (store.db.job_urls.count_documents({}), store.db.feed_urls.count_documents({})) == (0, 2000)
    assert len(bson.encode(feed_jobs.get(store, "third"))) < 500
    feeds.delete(store, feed)
    assert store.db.feed_urls.count_documents({}) == 0


def test_each_url_has_one_state_and_an_ended_job_keeps_no_skipped_row(store, feed):
    announce(store, feed, "job", [1, 2], UrlState.SKIPPED)
    _, fetched, not_modified, _ = announce(store, feed, "job", [2, 3, 4, 5], UrlState.RETRIEVING)
    job_urls.report(store, fetched | {"state": UrlState.RETRIEVED})
    job_urls.report(store, not_modified | {"state": UrlState.SKIPPED})
    announce(store, feed, "job", [3], UrlState.SKIPPED)  # a link leads to it again
    assert told(store, "job") == [
        (1, "skipped"),
        (2, "retrieving"),
        (3, "retrieved"),
        (4, "skipped"),
        (5, "retrieving"),
    ]
    feed_jobs.end(store, "job", JobState.SUCCESS)
    job = feed_jobs.get(store, "job")
    assert told(store, "job") == [(key, "retrieved" if key == 3 else "skipped") for key in range(1, 6)]
    assert (job_urls.count(store, job), job_urls.count_unchanged(job)) == (5, 1)
    assert store.db.job_urls.distinct("state") == ["retrieved"]


def test_a_job_of_format_1_still_tells_of_its_urls(store, feed):
    store.db.feed_urls.drop()
    store.db.meta.update_one({"_id": "format"}, {"$set": {"version": 1}})
    store.db.feed_jobs.insert_one({"_id": "old", "feed": feed, "state": "success"})
    row = {"_id": "old:7", "job": "old", "feed": feed, "url": "https://lab.test/7", "state": "skipped", "id": "post"}
    store.db.job_urls.insert_one(row)
    schema.prepare(store)
    assert (told(store, "old"), job_urls.jobs_of(store, {"id": "post"})) == ([(7, "skipped")], ["old"])
    assert "feed_1_number_1" in store.db.feed_urls.index_information()


def test_a_post_is_dated_by_mongodb_when_its_worker_is_an_hour_behind(store, feed, monkeypatch):
    class Behind(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) - timedelta(hours=1)

    monkeypatch.setattr(posts, "datetime", Behind)
    polled = store.now()
    added = posts.add(store, feed, 1, "https://lab.test/1", {"title": "$title"}, "job")
    assert polled <= added["added_at"] == added["updated_at"] <= (polled := store.now())
    edited = posts.edit(store, added, {"author": "$$NOW"})
    assert edited == posts.by_key(store, 1)
    assert (edited["title"], edited["author"], edited["added_at"]) == ("$title", "$$NOW", added["added_at"])
    assert polled <= edited["updated_at"] <= store.now()
