"""Splits a filter on a census into what its indexes answer, and what MongoDB must check on the results."""

from typing import NamedTuple

from pyroaring import BitMap

from trawl.analysis.base import Query
from trawl.analysis.census.index import STORED, Index
from trawl.analysis.census.index.details import DETAILS, TechnologyIndex, technologies_for
from trawl.core.store import counts
from trawl.core.store.connections import Document

# A result meets these if one of its values does, so they can be tried on an index's values.
_ON_VALUES = {"$eq", "$in", "$lt", "$lte", "$gt", "$gte", "$regex", "$options"}


class IndexPlan(NamedTuple):
    candidates: BitMap
    rest: list[Document]  # the conditions that a candidate must still meet
    covered: int  # results. The index of a large run that is still going may lag behind it


class _Bound(NamedTuple):
    positions: BitMap | None  # at least those that meet a condition; None for all
    is_exact: bool


def plan(query: Query, conditions: list[Document]) -> IndexPlan:
    """Answer what the indexes can.

    A condition may name the fields of the index of details, but then none of the results' own.
    """
    planner = _Planner(query)
    bounds = [planner.bound(condition) for condition in conditions]
    rest = [condition for condition, bound in zip(conditions, bounds, strict=True) if not bound.is_exact]
    known = [bound.positions for bound in bounds if bound.positions is not None]
    candidates = BitMap.intersection(planner.everything, *known)
    if planner.used or planner.uses_stored:
        indexes = planner.used or [STORED]
        covered = BitMap.intersection(*(index.covered(query) for index in indexes))
        return IndexPlan(candidates & covered, rest, len(covered))
    return IndexPlan(candidates, rest or [{}], counts.of_results(query.store, query.run))


class _Planner:
    def __init__(self, query: Query) -> None:
        self._query = query
        self.uses_stored = STORED.serves(query)
        self.used: list[Index] = []
        last = query.run.collection(query.store).find_one({}, ["_id"], sort=[("_id", -1)])
        self.everything = BitMap(range(last["_id"] + 1 if last else 0))  # some of these may have no result yet

    def bound(self, condition: Document) -> _Bound:
        return _both([self._of(key, argument) for key, argument in condition.items()])

    def _of(self, key: str, argument: object) -> _Bound:
        if isinstance(argument, list) and key in ("$and", "$or", "$nor"):
            bounds = [self.bound(each) for each in argument]
            return {"$and": _both, "$or": _either, "$nor": self._neither}[key](bounds)
        if key == "_id" and isinstance(argument, dict) and argument.keys() == {"$in"}:
            return _Bound(BitMap(argument["$in"]), True)
        index = self._index_of(key)
        if index is None or (isinstance(argument, dict) and not argument.keys() <= _ON_VALUES):
            return _Bound(None, False)
        if index not in self.used:
            self.used.append(index)
        return _Bound(index.positions(self._query, key, argument), True)

    def _neither(self, bounds: list[_Bound]) -> _Bound:
        found, is_exact = _either(bounds)
        if found is None or not is_exact:
            return _Bound(None, False)
        return _Bound(self.everything - found, True)

    def _index_of(self, field: str) -> Index | None:
        if field in TechnologyIndex.fields:
            return technologies_for(self._query)
        if field in DETAILS.fields:
            return DETAILS
        return STORED if field in STORED.fields and self.uses_stored else None


def _both(bounds: list[_Bound]) -> _Bound:
    known = [bound.positions for bound in bounds if bound.positions is not None]
    return _Bound(BitMap.intersection(*known) if known else None, bool(known) and all(b.is_exact for b in bounds))


def _either(bounds: list[_Bound]) -> _Bound:
    known = [bound.positions for bound in bounds if bound.positions is not None]
    if len(known) < len(bounds):
        return _Bound(None, False)
    return _Bound(BitMap.union(BitMap(), *known), all(bound.is_exact for bound in bounds))
