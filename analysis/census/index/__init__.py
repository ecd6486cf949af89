"""The indexes of a census: for each value of some fields, the set of the results that have it.

An index is a collection, made in one pass over the results when it is first needed. Its documents are:

    {field, value, positions, sites, bands, first}

`positions` is a Roaring bitmap of `_id`s, so that counting, combining and paging cost next to nothing. `sites` is its
size, `bands` its size in each rank band, and `first` its first few members. A value can have several documents, one for
each stretch of a large run. Queries read the bitmaps, and analyses the counts, so a record is graded once for both.
"""

import re
from abc import abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from pymongo.collection import Collection
from pyroaring import BitMap

from trawl.analysis import derivation
from trawl.analysis.base import Pipeline, Query
from trawl.analysis.census.counting import BANDS, EXAMPLES, SITE
from trawl.analysis.census.index.columns import FIELDS, Columns
from trawl.analysis.derivation import Derivation, EditionDraft
from trawl.core.chunks import chunked
from trawl.core.store import counts, derived
from trawl.core.store.connections import Document
from trawl.core.store.runs import ACTIVE

ALL = {"field": "all", "value": True}  # every result that the index has read
MAX_VALUES = 50_000  # held in memory at once
MAX_RESULTS = 1_000_000  # of one stretch, which keeps a bitmap far below MongoDB's limit on a document
BATCH = 1000


class Index(Derivation):
    """An index of some fields. Of its facts, `results` is the number that it covers."""

    fields: Sequence[str]  # those that `describe` gives
    work: str  # what making it is called, as in "Grading"

    @abstractmethod
    def projection(self) -> Document:
        """What `describe` reads of a result."""

    @abstractmethod
    def describe(self, result: Document) -> Mapping[str, Iterable[object]]:
        """The values that a result has in each field."""

    def columns(self) -> Columns | None:
        """What gathers a stretch's columns, if the index has any."""
        return None

    def warnings(self) -> list[str]:
        """What `describe` could not do. They are kept among the facts of the index."""
        return []

    def build(self, query: Query, draft: EditionDraft) -> Document:
        """Fill the draft in one pass over the results, and in flat memory."""
        stretch, done = _Stretch(self), 0
        results = query.run.collection(query.store)
        with results.find({}, self.projection() | {"rank": True}, batch_size=BATCH) as cursor:
            for piece in chunked(cursor, BATCH):
                stretch.add(piece)
                done += len(piece)
                if draft.results >= derivation.LARGE:
                    query.progress(self.work, done, max(done, draft.results))
                if stretch.is_full:
                    derived.save(draft.collection, stretch.documents())
                    stretch = _Stretch(self)
        derived.save(draft.collection, stretch.documents())
        derived.index(draft.collection, "field", "value")
        return {"results": done, "warnings": self.warnings()}

    def collection(self, query: Query) -> Collection[Document]:
        return self.of(query).collection

    def positions(self, query: Query, field: str, condition: object) -> BitMap:
        """The results with a value in this field that meets a MongoDB condition."""
        found = BitMap()
        for each in self.collection(query).find({"field": field, "value": condition}, ["positions"]):
            found |= BitMap.deserialize(each["positions"])
        return found

    def values(self, query: Query, field: str, prefix: str) -> list[str]:
        """What follows the prefix, in each value of this field that has it."""
        matching = {"field": field, "value": {"$regex": f"^{re.escape(prefix)}"}}
        return [value.removeprefix(prefix) for value in self.collection(query).distinct("value", matching)]

    def covered(self, query: Query) -> BitMap:
        """The results that the index has read."""
        return self.positions(query, str(ALL["field"]), ALL["value"])


def value_counts(*fields: str) -> Pipeline:
    """Stages for an index: each value of these fields, as `{field, value, sites, bands, first}`.

    `bands` has the sites in each of `security.band_names`, of which the first is "all".
    """
    zipped = {"$zip": {"inputs": ["$$value", "$$this"], "useLongestLength": True}}
    added = {"$map": {"input": zipped, "as": "pair", "in": {"$sum": "$$pair"}}}
    joined = {"$reduce": {"input": "$first", "initialValue": [], "in": {"$concatArrays": ["$$value", "$$this"]}}}
    return [
        {"$match": {"field": {"$in": list(fields)}}},
        {
            "$group": {
                "_id": {"field": "$field", "value": "$value"},
                "sites": {"$sum": "$sites"},
                "bands": {"$push": "$bands"},
                "first": {"$minN": {"input": "$first", "n": EXAMPLES}},
            }
        },
        {
            "$replaceWith": {
                "field": "$_id.field",
                "value": "$_id.value",
                "sites": "$sites",
                "bands": {"$reduce": {"input": "$bands", "initialValue": [], "in": added}},
                "first": {"$slice": [joined, EXAMPLES]},
            }
        },
    ]


def with_examples(query: Query) -> Pipeline:
    """Stages that add `examples`, the domains of `first`. Put them after the limit."""
    results = query.run.collection_name("results")
    domains = [{"$sort": {"_id": 1}}, {"$project": {"domain": SITE}}]
    join = {"from": results, "localField": "first", "foreignField": "_id", "pipeline": domains, "as": "examples"}
    return [{"$lookup": join}, {"$set": {"examples": "$examples.domain"}}]


class _Stretch:
    """The bitmaps of some consecutive results."""

    def __init__(self, index: Index) -> None:
        self._describe, self._columns = index.describe, index.columns()
        self._sets: dict[str, dict[object, BitMap]] = {field: defaultdict(BitMap) for field in index.fields}
        self._bands = [BitMap() for _ in range(len(BANDS) + 1)]

    def add(self, results: list[Document]) -> None:
        for result in results:
            position = result["_id"]
            self._bands[bisect_left(BANDS, result.get("rank") or 0)].add(position)
            for field, values in self._describe(result).items():
                by_value = self._sets[field]
                for value in values:
                    by_value[value].add(position)
            if self._columns:
                self._columns.add(result)

    @property
    def is_full(self) -> bool:
        return sum(map(len, self._sets.values())) >= MAX_VALUES or sum(map(len, self._bands)) >= MAX_RESULTS

    def documents(self) -> Iterator[Document]:
        yield ALL | self._stored(BitMap.union(*self._bands))
        for field, by_value in self._sets.items():
            for value, positions in by_value.items():
                yield {"field": field, "value": value} | self._stored(positions)
        if self._columns:
            yield from self._columns.documents()

    def _stored(self, positions: BitMap) -> Document:
        positions.run_optimize()
        return {
            "positions": positions.serialize(),
            "sites": len(positions),
            "bands": [len(positions), *map(positions.intersection_cardinality, self._bands)],
            "first": list(islice(positions, EXAMPLES)),
        }


class StoredFieldsIndex(Index):
    """The index of header names, outcomes and statuses, and the columns of values, domains and certificates.

    Its fields have the names that they have in the results, so a filter means the same to both.
    """

    name = "index-stored"
    fields = ("names", "outcome", "status")
    work = "Indexing headers"

    def serves(self, query: Query) -> bool:
        """Whether the index is used. A run that is small, or still going, is better read as it stands."""
        return query.run.state not in ACTIVE and counts.of_results(query.store, query.run) >= derivation.LARGE

    def projection(self) -> Document:
        return dict.fromkeys((*self.fields, *FIELDS), True)

    def columns(self) -> Columns:
        return Columns()

    def describe(self, result: Document) -> Mapping[str, Iterable[object]]:
        return {"names": result.get("names") or (), "outcome": (result["outcome"],), "status": (result.get("status"),)}


STORED = StoredFieldsIndex()
