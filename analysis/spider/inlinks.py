"""Pages by the number of pages that link to them."""

import heapq
from collections.abc import Iterator

from trawl.analysis.base import Analysis, Column, Pipeline, Query, script
from trawl.analysis.slices import filter_of
from trawl.analysis.spider import NODES
from trawl.core.store.connections import Document


class Inlinks(Analysis):
    question = "Which pages do the most pages link to?"
    columns = (Column("url", "url"), Column("inlinks", "number"), Column("outlinks", "number"), Column("title"))

    def pipeline(self, query: Query) -> Pipeline:
        return [NODES, {"$project": {"url": True, "title": True}}]

    def rows(self, query: Query) -> Iterator[Document]:
        """The rows, for which only the records of pages that can be among the top are read."""
        from trawl.analysis.spider import graph as graphs
        from trawl.analysis.spider.pagerank import best_first

        graph = graphs.of_query(query)
        if filter_of(query.run) or not 0 < query.top < len(graph):
            return super().rows(query)
        keys = graph.keys[graph.inlinks >= graph.inlinks[best_first(graph.inlinks, query.top)[-1]]]
        return iter(self.finish(query, graphs.described(query.store, query.run, keys, ["url", "title"])))

    def finish(self, query: Query, rows: Iterator[Document]) -> list[Document]:
        """Add the counts. The counts are the graph's, so that a link through a redirect counts for its target."""
        from trawl.analysis.spider import graph as graphs

        graph = graphs.of_query(query)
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


ANALYSIS = Inlinks("inlinks")

if __name__ == "__main__":
    script(ANALYSIS)
