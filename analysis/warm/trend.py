"""The trend of a series of warm runs."""

from typing import TYPE_CHECKING

from trawl.analysis.base import Query, script
from trawl.analysis.slices import in_order
from trawl.analysis.trends import TrendAnalysis

if TYPE_CHECKING:
    from trawl.analysis.trends.snapshot import TrendSnapshot


def snapshot(query: Query) -> "TrendSnapshot":
    from trawl.analysis.trends.snapshot import TrendSnapshot, of_topic

    taken = TrendSnapshot()
    for record in in_order(query.store, query.run, dict.fromkeys(("outcome", "cache", "verify.cache"), True)):
        labels = of_topic("outcome", record["outcome"]) + of_topic("before", record.get("cache"))
        if "verify" in record:
            labels += of_topic("after", record["verify"].get("cache"))
        taken.add(record["_id"], labels)
    return taken


ANALYSIS = TrendAnalysis(
    "How have the cache's answers, before and after warming, moved over its series?",
    ("after", "before", "outcome"),
    snapshot,
)

if __name__ == "__main__":
    script(ANALYSIS)
