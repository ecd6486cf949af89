"""Why URLs stay cold."""

from collections.abc import Iterable, Iterator

from trawl.analysis import lexicon
from trawl.analysis.base import Analysis, Column, Pipeline, Query, script
from trawl.analysis.query.parser import quote
from trawl.analysis.warm.cold import STAYED_COLD
from trawl.core.store.connections import Document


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
        for row in rows:
            yield row | {"advice": cure_of(row["cause"]), "query": f"cause:={quote(row['cause'])}"}


def cure_of(cause: str) -> str | None:
    return next((cure for start, cure in lexicon.table("causes").items() if cause.startswith(start)), None)


ANALYSIS = Causes("causes")

if __name__ == "__main__":
    script(ANALYSIS)
