"""The slowest responses."""

from trawl.analysis.base import Analysis, Column, Pipeline, Query, script


class SlowPages(Analysis):
    question = "Which of the site's URLs took longest to arrive?"
    columns = (Column("url", "url"), Column("elapsed_ms", "number", "ms"), Column("status"), Column("bytes", "bytes"))

    def pipeline(self, query: Query) -> Pipeline:
        fields = {name: {"$ifNull": [f"${name}", None]} for name in ("url", "elapsed_ms", "outcome", "status", "bytes")}
        return [
            {"$match": {"role": "page", "$or": [{"status": {"$ne": None}}, {"outcome": "timeout"}]}},
            {"$project": {"_id": False} | fields},
            {"$sort": {"elapsed_ms": -1, "url": 1}},
            *query.limit,
        ]


ANALYSIS = SlowPages("slow")

if __name__ == "__main__":
    script(ANALYSIS)
