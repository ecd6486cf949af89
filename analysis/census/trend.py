"""The trend of a series of censuses."""

from typing import TYPE_CHECKING

from trawl.analysis.base import Query, script
from trawl.analysis.census import grading, security
from trawl.analysis.census.index.details import DETAILS
from trawl.analysis.derivation import LARGE
from trawl.analysis.trends import TrendAnalysis
from trawl.core.entries import key_of
from trawl.core.store import counts

if TYPE_CHECKING:
    from trawl.analysis.trends.snapshot import TrendSnapshot


class CensusTrend(TrendAnalysis):
    def base_of(self, topic: str, label: str) -> tuple[str, str]:
        needs = DETAILS.fingerprints.needs(label) if topic == "technology" else ""
        return ("technology evidence", needs) if needs else super().base_of(topic, label)


def snapshot(query: Query) -> "TrendSnapshot":
    """Label each site for the trend.

    Adoption counts the policies that a browser acts on, among the sites with a successful answer of their own.
    """
    from pyroaring import BitMap

    from trawl.analysis.trends.snapshot import BASE, TrendSnapshot, of_topic

    taken, results = TrendSnapshot(), query.run.collection(query.store)
    total = counts.of_results(query.store, query.run)
    fields = {"$project": security.projection() | {"domain": 1, "target": 1}}
    for done, record in enumerate(results.aggregate([{"$sort": {"_id": 1}}, fields], batchSize=5000)):
        labels = of_topic("outcome", record["outcome"])
        if not grading.why_not_graded(record):
            policies, cookie_flags = grading.verdicts(record)
            labels += of_topic("adoption", *(title for title, valid in policies if valid))
            if cookie_flags is not None:
                labels += of_topic("cookies", *(title for title, valid in cookie_flags if valid))
        taken.add(key_of(record.get("target") or record["domain"]), labels, record["_id"])
        if total >= LARGE and done % 5000 == 0:
            query.progress(f"Counting {query.run.name} for the trend", done, total)
    topics = {"grade": "grade", "tech": "technology"}
    for each in DETAILS.collection(query).find({"field": {"$in": list(topics)}}):
        positions = BitMap.deserialize(each["positions"])
        taken.sets[topics[each["field"]], each["value"]] |= positions
        if each["field"] == "grade":
            taken.sets["grade", BASE] |= positions
    answered = taken.sets["technology", BASE] = DETAILS.positions(query, "answered", True)
    needed = {name: needs for name in DETAILS.fingerprints.names() if (needs := DETAILS.fingerprints.needs(name))}
    checked = {needs: answered - DETAILS.positions(query, "lacks", needs) for needs in set(needed.values())}
    taken.sets |= {("technology evidence", needs): sites for needs, sites in checked.items()}
    for name, needs in needed.items():
        if ("technology", name) in taken.sets:
            taken.sets["technology", name] &= checked[needs]
    return taken


ANALYSIS = CensusTrend(
    "How have adoption, grades, technologies and outcomes moved over its series?",
    ("adoption", "cookies", "grade", "technology", "outcome"),
    snapshot,
)

if __name__ == "__main__":
    script(ANALYSIS)
