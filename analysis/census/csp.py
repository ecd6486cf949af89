"""How many content security policies have each flaw."""

from collections.abc import Iterable, Iterator

from trawl.analysis.base import Column, Pipeline, Query, script
from trawl.analysis.census import grading
from trawl.analysis.census.detector import EXAMPLES, SHARE, SITES
from trawl.analysis.census.distribution import BAND_COLUMNS, Distribution, shares
from trawl.analysis.census.index import value_counts, with_examples
from trawl.core.store.connections import Document
from trawl.core.text import counted


class CspFlaws(Distribution):
    question = "What do their content security policies let through?"
    columns = (Column("severity"), Column("finding"), SITES, SHARE, *BAND_COLUMNS, EXAMPLES)
    top = 0

    def pipeline(self, query: Query) -> Pipeline:
        severities = [*grading.SEVERITIES, *(kind["severity"] for kind in grading.FINDINGS.values())]
        known = {"$indexOfArray": [[*grading.SEVERITIES, *grading.FINDINGS], "$value"]}
        return [
            *value_counts("csp_severity", "csp"),
            {"$set": {"severity": {"$arrayElemAt": [severities, known]}}},
            {"$set": {"place": {"$indexOfArray": [list(grading.SEVERITIES), "$severity"]}}},
            {"$sort": {"place": 1, "field": -1, "sites": -1, "value": 1}},
            *query.limit,
            *with_examples(query),
        ]

    def finish(self, query: Query, rows: Iterator[Document]) -> Iterable[Document]:
        with_policy = self.whole(query, "has_csp")
        for row in rows:
            kind = grading.FINDINGS.get(row["value"], {})
            yield {
                "severity": row["severity"],
                "finding": row["value"] if kind else "any",
                "explanation": kind.get("explanation"),
                "fix": kind.get("fix"),
                "query": f"csp:{row['value']}",
                **shares(row, with_policy),
            }

    def base(self, query: Query) -> str:
        graded, with_policy = (self.whole(query, field)[0] for field in ("grade", "has_csp"))
        return (
            f"Shares are of the {counted(with_policy, 'site')} with an enforced policy, "
            f"among the {graded:,} with a successful answer of their own"
        )


ANALYSIS = CspFlaws("csp")

if __name__ == "__main__":
    script(ANALYSIS)
