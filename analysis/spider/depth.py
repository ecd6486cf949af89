"""How far the pages are from the start."""

from collections.abc import Iterator

from trawl.analysis.base import Analysis, Column, Pipeline, Query, script
from trawl.analysis.spider import NODES
from trawl.core.store.connections import Document


class Depth(Analysis):
    question = "How many pages are how many clicks from a seed? Those that only a sitemap leads to have no depth."
    columns = (Column("depth", "number"), Column("pages", "number"), Column("share", "share"), Column("example", "url"))

    def pipeline(self, query: Query) -> Pipeline:
        return [
            NODES,
            {"$group": {"_id": "$depth", "pages": {"$sum": 1}, "example": {"$min": "$url"}}},
            {"$project": {"_id": False, "depth": "$_id", "pages": "$pages", "example": "$example"}},
        ]

    def finish(self, query: Query, rows: Iterator[Document]) -> list[Document]:
        levels = sorted(rows, key=lambda row: (row["depth"] is None, row["depth"]))
        total = sum(row["pages"] for row in levels)
        return [
            row | {"share": row["pages"] / total, "query": f"is:page depth:{str(row['depth']).lower()}"}
            for row in levels
        ]


ANALYSIS = Depth("depth")

if __name__ == "__main__":
    script(ANALYSIS)
