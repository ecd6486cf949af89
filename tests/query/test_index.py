"""An index counts what grading each record finds, however it is cut into stretches."""

from bisect import bisect_left
from collections import Counter

from benchmarks.responses import results
from tests.analyses.seeding import census
from trawl.analysis.base import Query
from trawl.analysis.census import grading, index
from trawl.analysis.census.index.details import DETAILS
from trawl.core.store.lists import stretches


def band_of(record):
    return 1 + bisect_left(index.BANDS, record["rank"])


def test_counts_bands_and_examples_add_up_over_stretches(store, monkeypatch):
    monkeypatch.setattr(stretches, "PIECE", 50)
    monkeypatch.setattr(index, "MAX_RESULTS", 100)
    records = list(results(330))
    query = Query(store, census(store, records))
    rows = list(DETAILS.collection(query).aggregate([*index.value_counts("grade"), *index.with_examples(query)]))
    assert DETAILS.collection(query).count_documents(index.ALL) == 4
    assert {row["value"] for row in rows} == {grading.grade(record).letter for record in records} - {None}
    for row in rows:
        own = [record for record in records if grading.grade(record).letter == row["value"]]
        assert row["examples"] == [record["domain"] for record in own[:3]]
        assert row["sites"] == len(own)
        assert Counter(dict(enumerate(row["bands"]))) == Counter({0: len(own)}) + Counter(map(band_of, own))
        assert list(DETAILS.positions(query, "grade", row["value"])) == [record["_id"] for record in own]

    monkeypatch.setattr(grading, "grade", None)  # nothing is graded twice
    assert DETAILS.of(Query(store, query.run))["results"] == 330
