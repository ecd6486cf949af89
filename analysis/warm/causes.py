"""Why URLs stay cold."""

from collections.abc import Iterable, Iterator

from analysis import lexicon
from analysis.base import Analysis, Column, Pipeline, Query
from analysis.query.parser import quote
from analysis.warm.cold import STAYED_COLD
from core.store.connections import Document


class Causes(Analysis):
    question = "What keeps the most URLs cold, and what would cure it?"
    columns = (Column("cause"), Column("urls", "number"), Column("example", "url"), Column("advice"))

    def pipeline(self, query: Query) -> Pipeline:
        return [
            *STAYED_COLD,
            {"$unwind": "$causes"},
            {"$group": {"_id": "$causes", "urls": {"$sum": 1}, "example": {"$min": "$url"}}},
            {"$sort": {"urls": -1, "_id": 1}},
            *query.limit,
            {"$project": {"_id": False, "cause": "$_id", "urls": "$urls", "example": "$example"}},
        ]

    def finish(self, query: Query, rows: Iterator[Document]) -> Iterable[Document]:
        advice = lexicon.table("causes")
        for row in rows:
            cure = next((advice[start] for start in advice if row["cause"].startswith(start)), None)
            yield row | {"advice": cure, "query": f"cause:={quote(row['cause'])}"}


ANALYSIS = Causes()
