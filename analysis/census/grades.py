"""How many sites get each grade, and each result of each test."""

from collections.abc import Iterable, Iterator

from trawl.analysis.base import Column, Pipeline, Query, script
from trawl.analysis.census import grading
from trawl.analysis.census.detector import SHARE, SITES
from trawl.analysis.census.distribution import BAND_COLUMNS, Distribution, shares
from trawl.analysis.census.index import value_counts, with_examples
from trawl.analysis.census.security import own_answers
from trawl.core.store.connections import Document


class Grades(Distribution):
    question = "Which grades do their security headers earn, and which tests do they fail?"
    columns = (Column("topic"), Column("label"), Column("points", "number"), SITES, SHARE, *BAND_COLUMNS)
    top = 0

    def pipeline(self, query: Query) -> Pipeline:
        order = grading.letters()
        for test in grading.TESTS:  # its results, the best first, and then the sites where it was not checked
            order += [*(name for name, result in grading.results().items() if result.test == test), test]
        return [
            *value_counts("grade", "test", "not_checked"),
            {"$set": {"place": {"$indexOfArray": [order, "$value"]}}},
            {"$sort": {"place": 1}},
            *query.limit,
            *with_examples(query),
        ]

    def finish(self, query: Query, rows: Iterator[Document]) -> Iterable[Document]:
        graded = self.whole(query, "grade")
        for row in rows:
            value = row["value"]
            if row["field"] == "grade":
                named = {"topic": "grade", "label": value, "points": None, "query": f"grade:{value}"}
            elif row["field"] == "test":
                result = grading.results()[value]
                named = {"topic": result.test, "label": value, "points": result.points, "query": f"test:{value}"}
            else:
                named = {"topic": value, "label": "not checked", "points": None, "query": f"unchecked:{value}"}
            yield named | shares(row, graded)

    def base(self, query: Query) -> str:
        left_out = {str(reason): sites for reason, (sites, *_) in self.tally(query, "not_graded").items()}
        base = own_answers(self.whole(query, "grade")[0], left_out)
        if self.tally(query, "not_checked"):
            base += ". A test that was not checked counts for nothing; see --check-http, --page and --check-cors"
        return base


ANALYSIS = Grades("grades")

if __name__ == "__main__":
    script(ANALYSIS)
