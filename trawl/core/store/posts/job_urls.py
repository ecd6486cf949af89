"""What became of each URL in a job.

A URL that was fetched, or failed, has a row in `job_urls`. Skipped URLs have none, since a daily refresh skips nearly
all: `feed_urls` numbers a feed's URLs once, and a job keeps the numbers that it skipped as a compressed bitmap.
"""

import re
import zlib
from collections.abc import Iterator
from enum import StrEnum
from itertools import islice

from trawl.core.chunks import chunked
from trawl.core.store.connections import Document, Store, insert_new
from trawl.core.store.posts import posts

_BITMAPS = ("unchanged", "passed_over")  # of a job: skipped with no request, and for any other reason


class UrlState(StrEnum):
    RETRIEVED = "retrieved"
    RETRIEVING = "retrieving"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"
    FAILED = "failed"


def row(job: str, feed: str, key: int, url: str, state: UrlState, post: Document | None) -> Document:
    return {"_id": f"{job}:{key}", "job": job, "feed": feed, "url": url, "state": state, "id": (post or {}).get("id")}


def expect(store: Store, rows: list[Document]) -> None:
    """Announce URLs of one job, each to be retrieved or skipped. What is known of one already stays."""
    if rows:
        insert_new(store.db.job_urls, [each for each in rows if each["state"] != UrlState.SKIPPED])
        stored = set(store.db.job_urls.distinct("_id", {"_id": {"$in": [each["_id"] for each in rows]}}))
        _mark(store, "unchanged", rows, except_ids=stored)


def report(store: Store, reported: Document, error: str | None = None) -> None:
    store.db.job_urls.replace_one({"_id": reported["_id"]}, reported | {"error": error}, upsert=True)


def close(store: Store, job_id: str, state: UrlState, error: str | None) -> None:
    """Give `state` to what a job has left unretrieved, and fold its skipped rows into it."""
    rows = store.db.job_urls
    rows.update_many({"job": job_id, "state": UrlState.RETRIEVING}, {"$set": {"state": state, "error": error}})
    foldable = {"job": job_id, "state": UrlState.SKIPPED, "error": {"$type": "null"}}
    while skipped := list(rows.find(foldable, limit=5000)):
        _mark(store, "passed_over", skipped, except_ids=set())
        rows.delete_many({"_id": {"$in": [each["_id"] for each in skipped]}})


def count(store: Store, job: Document) -> int:
    return store.db.job_urls.count_documents({"job": job["_id"]}) + _bits(job, *_BITMAPS).bit_count()


def count_unchanged(job: Document) -> int:
    """How many were skipped from the start, with no request made."""
    return _bits(job, "unchanged").bit_count()


def of_job(store: Store, job: Document, most: int) -> Iterator[Document]:
    """The job's URLs with their `state` and post's `id`: up to `most` in each state."""
    rows = list(store.db.job_urls.find({"job": job["_id"]}, limit=most))
    if len(rows) == most:
        queries = ({"job": job["_id"], "state": state} for state in UrlState)
        rows = [each for query in queries for each in store.db.job_urls.find(query, limit=most)]
    yield from rows
    room = most - sum(each["state"] == UrlState.SKIPPED for each in rows)
    numbers = (digit.start() for digit in re.finditer("1", f"{_bits(job, *_BITMAPS):b}"[::-1]))
    for piece in chunked(islice(numbers, room), 5000):
        urls = list(store.db.feed_urls.find({"feed": job["feed"], "number": {"$in": piece}}))
        known = posts.by_keys(store, [url["_id"] for url in urls], {"keys": True, "id": True})
        yield from (url | {"state": UrlState.SKIPPED, "id": known.get(url["_id"], {}).get("id")} for url in urls)


def jobs_of(store: Store, matching: Document) -> list[str]:
    """The ids of the jobs that hold a URL of the posts whose `id` matches."""
    found: list[str] = store.db.job_urls.distinct("job", matching)
    for post in store.db.posts.find(matching, ["feed", "keys"]):
        mask = sum(1 << url["number"] for url in store.db.feed_urls.find({"_id": {"$in": post["keys"]}}))
        jobs = store.db.feed_jobs.find({"feed": post["feed"]}, _BITMAPS)
        found += [job["_id"] for job in jobs if _bits(job, *_BITMAPS) & mask]
    return found


def _bits(job: Document, *bitmaps: str) -> int:
    bits = 0
    for name in job.keys() & bitmaps:
        bits |= int.from_bytes(zlib.decompress(job[name]), "little")
    return bits


def _mark(store: Store, bitmap: str, rows: list[Document], except_ids: set[str]) -> None:
    """Set the rows' bits in a bitmap of their job, and clear those of `except_ids`. Workers may race to do so."""
    numbers = _numbers(store, rows)
    first = min(numbers.values(), default=0)  # to add up small integers, in a feed of millions
    every = sum(1 << number - first for number in numbers.values()) << first
    cleared = sum(1 << number - first for row_id, number in numbers.items() if row_id in except_ids) << first
    while job := store.db.feed_jobs.find_one({"_id": rows[0]["job"]}, [bitmap]):
        old = _bits(job, bitmap)
        if (new := (old | every) ^ cleared) == old:
            return
        change = {"$set": {bitmap: zlib.compress(new.to_bytes(new.bit_length() // 8 + 1, "little"))}}
        store.db.feed_jobs.update_one({"_id": job["_id"], bitmap: job.get(bitmap)}, change)


def _numbers(store: Store, rows: list[Document]) -> dict[str, int]:
    """The number of each row's URL in its feed, by the row's id. A URL that has none gets the next."""
    by_key, feed = {int(each["_id"].rpartition(":")[2]): each for each in rows}, rows[0]["feed"]
    while True:
        numbers = {url["_id"]: url["number"] for url in store.db.feed_urls.find({"_id": {"$in": list(by_key)}})}
        new = [key for key in by_key if key not in numbers]
        before = store.db.feeds.find_one_and_update({"_id": feed}, {"$inc": {"numbered": len(new)}}) if new else None
        if not before:  # all have one, or the feed has been deleted
            return {by_key[key]["_id"]: number for key, number in numbers.items()}
        numbered = enumerate(new, before.get("numbered", 0))
        urls = [{"_id": key, "feed": feed, "number": number, "url": by_key[key]["url"]} for number, key in numbered]
        insert_new(store.db.feed_urls, urls)
