"""How the posts that a job asked for have answered."""

from collections import Counter
from dataclasses import dataclass

from trawl.core.chunks import chunked
from trawl.core.store.connections import Store
from trawl.core.store.posts import feeds, posts
from trawl.core.store.posts.job_urls import UrlState
from trawl.core.text import counted

GONE = (404, 410)
_FORBIDDEN = "robots.txt or a rule of the crawler forbids it"
_CAUSES_NAMED = 3
_MAX_CAUSE_LENGTH = 300


@dataclass(frozen=True)
class ReadCounts:
    read: int
    refused: int  # of the others, those that are neither gone nor forbidden
    causes: Counter[str]  # of all that were not read

    @property
    def unread(self) -> int:
        return self.causes.total()

    def __str__(self) -> str:
        named = [f"{cause} ({count:,})" for cause, count in self.causes.most_common(_CAUSES_NAMED)]
        if len(self.causes) > _CAUSES_NAMED:
            named.append("and other causes")
        asked = counted(self.read + self.unread, "post")
        return f"{self.unread:,} of the {asked} asked for could not be read: {', '.join(named)}"


def of_job(store: Store, job_id: str) -> ReadCounts:
    """Count the posts that a job has read and failed to, once it has nothing left to fetch. Listings do not count."""
    rows, causes, refused = store.db.job_urls, Counter[str](), 0
    confirmed = {"state": UrlState.SKIPPED, "id": {"$ne": None}}  # as by a 304
    read = rows.count_documents({"job": job_id, "$or": [{"state": UrlState.RETRIEVED}, confirmed]})
    unread = {"job": job_id, "state": {"$in": [UrlState.FAILED, UrlState.TIMED_OUT, UrlState.RETRIEVING]}}
    for piece in chunked(rows.find(unread, ["state", "error"]), 2000):
        by_key = {int(row["_id"].rpartition(":")[2]): row for row in piece}
        stored = posts.by_keys(store, by_key, {"keys": True, "listing": True, "status": True})
        for key, row in by_key.items():
            post = stored.get(key, {})
            if not post.get("listing"):
                # A redirect to a login page names the post in its query.
                causes[(row.get("error") or _FORBIDDEN).partition("?")[0][:_MAX_CAUSE_LENGTH]] += 1
                if row["state"] != UrlState.RETRIEVING and post.get("status") not in GONE:
                    refused += 1
    return ReadCounts(read, refused, causes)


def has_any_text(store: Store, feed_id: str) -> bool:
    """Whether any post that is still on the blog has been read, in whichever job."""
    whole = {"feed": feed_id, "is_full_text": True, "status": {"$nin": GONE}}
    return store.db.posts.find_one(whole | feeds.SHOWN, ["_id"]) is not None
