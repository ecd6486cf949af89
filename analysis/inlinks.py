"""Pages by the number of pages that link to them."""

import heapq
from collections.abc import Iterator

from analysis.base import Analysis, Column, Pipeline, Query, script
from analysis.spider_pages import NODES
from core.store.connections import Document


class Inlinks(Analysis):
    question = "Which pages do the most pages link to?"
    columns = (Column("url", "url"), Column("inlinks", "number"), Column("outlinks", "number"), Column("title"))

    def pipeline(self, query: Query) -> Pipeline:
        return [NODES, {"$project": {"url": True, "title": True}}]

    def finish(self, query: Query, rows: Iterator[Document]) -> list[Document]:
        """The counts are the graph's, so that a link through a redirect counts for its target."""
        from analysis import graph as graphs

        graph = graphs.load(query.store, query.run)
        counted = (
            {
                "url": row["url"],
                "inlinks": int(graph.inlinks[at]),
                "outlinks": int(graph.outlinks[at]),
                "title": row["title"],
            }
            for row in rows
            if (at := graph.place(row["_id"])) is not None
        )
        return heapq.nsmallest(query.top or len(graph), counted, key=lambda row: (-row["inlinks"], row["url"]))


SPIDER = Inlinks()

if __name__ == "__main__":
    script("inlinks")
