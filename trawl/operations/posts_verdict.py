"""The gate of `trawl posts`: were the blog's posts read? The command and a schedule both end in it."""

from trawl.core.store import groups, runs
from trawl.core.store.connections import Store
from trawl.core.store.posts import feed_answers, feed_jobs, feeds
from trawl.core.store.posts.feed_jobs import JobState
from trawl.core.store.runs import Run, State
from trawl.core.text import counted
from trawl.core.verdict import Result, Verdict

_ONE, _MANY = "the check that the blog can be read", "the check that a blog of the list can be read"


def verdict(store: Store, run: Run) -> Verdict:
    """Judge the pass that `run` shows: over one blog, or as a series' round over many."""
    if "members" not in run.details:
        return _of_blog(store, run)
    if run.state not in (State.DONE, State.FAILED):
        return Verdict(_MANY, "", gaps=[f"{run.name} is {run.state}"])
    return of_round(store, [(each["run"], each["error"]) for each in groups.members(run)])


def of_round(store: Store, members: list[tuple[str | None, str | None]]) -> Verdict:
    """Judge many blogs, each given as its run's id and its error. A long list always has some dead ones."""
    failed = sum(bool(error) for _, error in members)
    found = (runs.brief(store, run_id) for run_id, error in members if run_id and not error)
    passed = sum(_of_blog(store, run).result is Result.PASSED for run in found if run)
    covered = f"{passed:,} of {counted(len(members), 'blog')} gave posts"
    if failed:
        covered += f", {failed:,} failed"
    if passed:
        return Verdict(_MANY, covered)
    if failed:
        return Verdict(_MANY, covered, faults=["no blog could be read"])
    return Verdict(_MANY, covered, gaps=["no blog has a post" if members else "there is no blog"])


def _of_blog(store: Store, run: Run) -> Verdict:
    job = feed_jobs.get(store, run.details.get("job", ""))
    if job is None or job["task"] != "backfill":
        return Verdict(_ONE, "", gaps=[f"{run.name} is no pass over a blog that Trawl follows"])
    if run.state is State.FAILED:
        return Verdict(_ONE, "", faults=[run.error or f"{run.name} failed"])
    if run.state is not State.DONE:
        return Verdict(_ONE, "", gaps=[f"{run.name} is {run.state}"])
    answers, faults, gaps = feed_answers.of_job(store, job["_id"]), [], []
    whole = store.db.posts.count_documents({"feed": job["feed"], "is_full_text": True} | feeds.SHOWN)
    covered = f"Trawl has the text of {counted(whole, 'post')}"
    if answers.unread:
        covered += f", {answers.unread:,} could not be read"
    if answers.unread and not whole:  # earlier releases let such a run end well
        faults.append(str(answers))
    if run.details.get("found_nothing"):
        gaps.append("its sources list no post")
    if _has_failed_since(store, job["feed"], run):
        gaps.append("a later pass over the blog has failed")
    return Verdict(_ONE, "its posts were listed" if job.get("asked", {}).get("list_only") else covered, faults, gaps)


def _has_failed_since(store: Store, feed_id: str, run: Run) -> bool:
    feed_jobs.reconcile(store, feed=feed_id)
    later = {"feed": feed_id, "state": JobState.FAILED, "task": "backfill", "at": {"$gt": run.finished_at}}
    return store.db.feed_jobs.find_one(later, ["_id"]) is not None
