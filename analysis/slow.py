"""The slowest responses."""

from analysis.base import Analysis, Column, Pipeline, Query, script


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


class SlowAnswers(Analysis):
    question = "Which URLs took longest to arrive, and how long the second time?"
    columns = (
        Column("url", "url"),
        Column("variant"),
        Column("cache"),
        Column("elapsed_ms", "number", "ms"),
        Column("verify_cache", title="cache after"),
        Column("verify_elapsed_ms", "number", "ms after"),
        Column("bytes", "bytes"),
    )

    def pipeline(self, query: Query) -> Pipeline:
        fields = {each.key: {"$ifNull": [f"${each.key.replace('verify_', 'verify.')}", None]} for each in self.columns}
        return [{"$project": {"_id": False} | fields}, {"$sort": {"elapsed_ms": -1, "url": 1}}, *query.limit]


SPIDER, WARM = SlowPages(), SlowAnswers()

if __name__ == "__main__":
    script("slow")
