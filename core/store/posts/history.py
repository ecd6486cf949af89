"""What has happened to posts since they were first read: their earlier texts, and when they left the blog."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum

from core.store.connections import Document, Store

MAX_REVISIONS = 100  # of one post: its first text, and the latest ones
_KEPT = ("title", "author", "published", "text", "html", "read_at")


class Change(StrEnum):
    NEW = "new"
    EDITED = "edited"
    VANISHED = "vanished"
    RETURNED = "returned"


def between(old: Document, new: Document) -> list[Change]:
    """What the blog has done to a post. A first full text, or a title that Trawl chose anew, is no edit."""
    if not (old["shown"] and new["shown"]):
        return []
    found = []
    if bool(old.get("vanished")) != bool(new.get("vanished")):
        found.append(Change.VANISHED if new.get("vanished") else Change.RETURNED)
    if old["is_full_text"]:
        is_from_blog = old.get("marks") != new.get("marks") or (new.get("anchored") and "title" not in new["given"])
        is_retitled = old.get("title") != new.get("title") and is_from_blog
        if is_retitled or old["text"].split() != new["text"].split():
            found.append(Change.EDITED)
    return found


def record(store: Store, old: Document, new: Document, job: str | None) -> Document:
    """Store what `new` is about to replace. Returns the fields that `new` must gain. Safe to repeat."""
    gained: Document = {}
    for number, change in enumerate(between(old, new), old.get("events", 0) + 1):
        event = {"feed": old["feed"], "post": old["_id"], "change": change, "job": job, "at": store.now()}
        gained["events"] = number
        if change is Change.EDITED:
            gained |= {"edits": old.get("edits", 0) + 1, "edited_at": event["at"]}
            event |= {name: old.get(name) for name in _KEPT} | {"number": gained["edits"]}
            _thin_out(store, old, gained["edits"])
        else:
            event["reason"] = new.get("vanished")
        store.db.post_history.replace_one({"_id": f"{old['_id']}:{number}"}, event, upsert=True)
    return gained


def revisions(store: Store, post: Document, *, with_text: bool = True) -> list[Document]:
    """A post's earlier versions, oldest first. The post itself is the latest version, and is not among them.

    Each has `number` (from 1), `title`, `author`, `published`, `text`, `html`, `read_at` (when it was last read),
    `replaced_at`, and the `job` that found the edit.
    """
    names = [name for name in ("number", *_KEPT, "job") if with_text or name not in ("text", "html")]
    edits = {"feed": post["feed"], "post": post["_id"], "change": Change.EDITED}
    found = store.db.post_history.find(edits, [*names, "at"]).sort([("at", 1), ("number", 1)])
    return [{name: each[name] for name in names} | {"replaced_at": each["at"]} for each in found]


def changes(store: Store, feed: str, jobs: Sequence[str]) -> Iterator[Document]:
    """What these passes over a feed found: first the new posts, then the other changes in their order.

    Each has `change`, `job`, `at`, and the post's `id`, `link` and `title`. An edit also has the `number` of the
    revision that it made, and its `earlier_title`; a post that vanished has the `reason`.
    """
    among, named = {"$in": list(jobs)}, ["id", "link", "title"]
    added = [{"added_by": among}, {"added_by": {"$exists": False}, "jobs.0": among}]
    for post in store.db.posts.find(
        {"feed": feed, "shown": True, "$or": added}, [*named, "added_at", "added_by", "jobs"]
    ):
        job = post.get("added_by") or post["jobs"][0]
        yield {"change": Change.NEW, "job": job, "at": post["added_at"]} | {name: post.get(name) for name in named}
    for event in store.db.post_history.find({"feed": feed, "job": among}, {"text": False, "html": False}).sort("at"):
        if changed := store.db.posts.find_one({"_id": event["post"], "shown": True}, named):
            row = {"change": Change(event["change"]), "job": event["job"], "at": event["at"]}
            row |= {name: changed.get(name) for name in named}
            if row["change"] is Change.EDITED:
                row |= {"number": event["number"], "earlier_title": event["title"]}
            yield row | ({"reason": event["reason"]} if event.get("reason") else {})


def count(store: Store, feed: str, job: str) -> Counter[Change]:
    """How many posts a pass found edited, vanished or returned."""
    return Counter(
        Change(each["change"]) for each in store.db.post_history.find({"feed": feed, "job": job}, ["change"])
    )


def forget(store: Store, post: Document) -> None:
    store.db.post_history.delete_many({"feed": post["feed"], "post": post["_id"]})


def _thin_out(store: Store, post: Document, latest: int) -> None:
    """Keep a page whose text differs at every visit, as by a counter, from filling the disk."""
    if latest > MAX_REVISIONS:
        middle = {"$gt": 1, "$lte": latest - MAX_REVISIONS + 1}
        store.db.post_history.delete_many({"feed": post["feed"], "post": post["_id"], "number": middle})
