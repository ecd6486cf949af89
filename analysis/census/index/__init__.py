"""The indexes of a census: for each value of some fields, the set of the results that have it.

An index is a collection, made in one pass over the results when it is first needed. Its documents are:

    {field, value, positions, sites, bands, first}

`positions` is a Roaring bitmap of `_id`s, so that counting, combining and paging cost next to nothing. `sites` is its
size, `bands` its size in each rank band, and `first` its first few members. A value can have several documents, one for
each stretch of a large run. Queries read the bitmaps, and analyses the counts, so a record is graded once for both.
"""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from pymongo.collection import Collection

from trawl.analysis.base import Pipeline, Query
from trawl.analysis.census.counting import EXAMPLES, SITE
from trawl.analysis.derivation import Derivation, Draft
from trawl.core.store.connections import Document

if TYPE_CHECKING:
    from pyroaring import BitMap

ALL = {"field": "all", "value": True}  # every result that the index has read


class Index(Derivation):
    """Of its facts, `results` is the number that it covers."""

    fields: Sequence[str]  # those that `describe` gives
    work: str  # what making it is called, as in "Grading"

    @abstractmethod
    def projection(self) -> Document:
        """What `describe` reads of a result."""

    @abstractmethod
    def describe(self, result: Document) -> Mapping[str, Iterable[object]]:
        """The values that a result has in each field."""

    def warnings(self) -> list[str]:
        """What `describe` could not do. They are kept among the facts of the index."""
        return []

    def build(self, query: Query, draft: Draft) -> Document:
        from trawl.analysis.census.index.building import build

        return build(query, self, draft.collection, draft.results)

    def collection(self, query: Query) -> Collection[Document]:
        return self.of(query).collection

    def positions(self, query: Query, field: str, condition: object) -> "BitMap":
        """The results with a value in this field that meets a MongoDB condition."""
        from pyroaring import BitMap

        found = BitMap()
        for each in self.collection(query).find({"field": field, "value": condition}, ["positions"]):
            found |= BitMap.deserialize(each["positions"])
        return found

    def values(self, query: Query, field: str, prefix: str) -> list[str]:
        """What follows the prefix, in each value of this field that has it."""
        matching = {"field": field, "value": {"$regex": f"^{re.escape(prefix)}"}}
        return [value.removeprefix(prefix) for value in self.collection(query).distinct("value", matching)]

    def covered(self, query: Query) -> "BitMap":
        """The results that the index has read."""
        return self.positions(query, str(ALL["field"]), ALL["value"])


def counts(*fields: str) -> Pipeline:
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
