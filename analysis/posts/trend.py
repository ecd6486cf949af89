"""The trend of a series of posts runs: of one blog, or of rounds of many."""

from typing import TYPE_CHECKING

from trawl.analysis.base import Query, script
from trawl.analysis.posts.records import by_pubdate, key_of_pair, newest_first
from trawl.analysis.trends import TrendAnalysis
from trawl.core.entries import key_of
from trawl.core.store import groups

if TYPE_CHECKING:
    from trawl.analysis.trends.snapshot import TrendSnapshot


def snapshot(query: Query) -> "TrendSnapshot":
    """Label the blogs and posts for the trend.

    Runs share their blog's posts, so a run has those that were there when it ended. An outcome is a blog's.
    """
    from trawl.analysis.trends.snapshot import TrendSnapshot, of_topic

    run, taken = query.run, TrendSnapshot()
    for blog in groups.members(run) or [{"name": run.details.get("feed", ""), "error": run.error}]:
        taken.add(key_of(blog["name"]), of_topic("outcome", "failed" if blog["error"] else "ok"))
    for row, post in newest_first(query.store, run, {}, by_pubdate, {"keys": True, "added_at": True, "shown": True}):
        if post.get("shown") and not (run.finished_at and post["added_at"] > run.finished_at):
            taken.add(
                key_of_pair(row, post), of_topic("posts", "new" if post["added_at"] >= run.created_at else "known")
            )
    return taken


ANALYSIS = TrendAnalysis(
    "How have its blogs' outcomes and its new posts moved over its series?", ("posts", "outcome"), snapshot
)

if __name__ == "__main__":
    script(ANALYSIS)
