"""What changed between two posts runs of one blog, or two rounds of many: new, edited and vanished posts.

Runs share their blog's posts, so the changes are read from the history of the passes since the earlier run.
"""

from collections import defaultdict
from collections.abc import Iterator

from analysis.base import Query
from analysis.changes import BETTER, NEUTRAL, WORSE, Change, Found, Gaps, Subject
from core.chunks import chunked
from core.errors import InputError
from core.store import groups
from core.store.connections import Document, Store
from core.store.posts import feed_jobs, feeds, history
from core.store.runs import Run
from core.text import counted

AT_ONCE = 1000


def compare(query: Query, earlier: Run, gaps: Gaps) -> Found:
    store, run = query.store, query.run
    if bool(groups.members(run)) != bool(groups.members(earlier)):
        raise InputError(
            f"only one of {earlier.name} and {run.name} is a round of many blogs, so they cannot be compared"
        )
    if run.created_at < earlier.created_at:
        raise InputError(f"{earlier.name} is the later run; name it first, and the earlier one after --against")
    gaps["compared"] += sum(not blog["error"] for blog in groups.members(run) or [{"error": run.error}])
    yield from _blogs(earlier, run)
    events: dict[str, list[Document]] = defaultdict(list)
    for feed, passes in _passes_since(store, earlier, run).items():
        for event in history.changes(store, feed, passes):
            events[event["id"]].append(event)
    for piece in chunked(events, AT_ONCE):
        for post in store.db.posts.find({"id": {"$in": piece}}, ["id", "link", "pubdate"]):
            newest_first = -post["pubdate"].timestamp() if post.get("pubdate") else 0
            yield Subject(post["link"], post["_id"], post["_id"], newest_first), list(_net(events[post["id"]]))


def _blogs(earlier: Run, run: Run) -> Found:
    """The blogs of a round that have begun to fail, or have stopped failing."""
    errors = {each["feed"] or each["name"]: each["error"] for each in groups.members(earlier)}
    for blog in groups.members(run):
        error = blog["error"]
        if bool(error) != bool(errors.get(blog["feed"] or blog["name"])):
            was, now = ("ok", "failed") if error else ("failed", "ok")
            change = Change("outcome", WORSE if error else BETTER, was, now, detail=error)
            yield Subject(blog["name"], None, None), [change]


def _passes_since(store: Store, earlier: Run, run: Run) -> dict[str, list[str]]:
    """By feed. Every pass over a blog counts, also one that another command made between the two runs."""
    if "feed" in run.details:
        if earlier.details.get("feed") != run.details["feed"]:
            raise InputError(f"{earlier.name} and {run.name} are not of the same blog, so they cannot be compared")
        first, last = (feed_jobs.get(store, each.details["job"]) for each in (earlier, run))
        if not (first and last):
            raise InputError(f"the blog of {run.name} has been deleted, and its posts with it")
        since, until = first["at"], last["at"]
    else:
        since, until = (each.finished_at or store.now() for each in (earlier, run))
    passes = defaultdict(list)
    between = {"feed": {"$in": feeds.of_run(run)}, "at": {"$gt": since, "$lte": until}}
    for job in store.db.feed_jobs.find(between, ["feed"]):
        passes[job["feed"]].append(job["_id"])
    return passes


def _net(events: list[Document]) -> Iterator[Change]:
    """What one post's events, in their order, come to."""
    words, title = [event["change"] for event in events], events[0]["title"]
    moves = [event for event in events if event["change"] in (history.Change.VANISHED, history.Change.RETURNED)]
    is_gone = bool(moves) and moves[-1]["change"] is history.Change.VANISHED
    if history.Change.NEW in words:
        yield Change("added", NEUTRAL, None, title, detail="it has vanished since" if is_gone else "a new post")
        return
    if edits := [event for event in events if event["change"] is history.Change.EDITED]:
        yield Change("edited", NEUTRAL, edits[0]["earlier_title"], title, detail=counted(len(edits), "new revision"))
    if moves and moves[0]["change"] is moves[-1]["change"]:
        if is_gone:
            yield Change("vanished", WORSE, title, None, detail=moves[-1].get("reason"))
        else:
            yield Change("added", NEUTRAL, None, title, detail="it had vanished, and is back")
