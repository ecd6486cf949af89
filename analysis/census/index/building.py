"""Makes an index of a census, in one pass over its results and in flat memory."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from pymongo.collection import Collection
from pyroaring import BitMap

from trawl.analysis.base import Query
from trawl.analysis.census.counting import BANDS, EXAMPLES
from trawl.analysis.census.index import ALL, Index
from trawl.analysis.derivation import LARGE
from trawl.core.chunks import chunked
from trawl.core.store import derived
from trawl.core.store.connections import Document

MAX_VALUES = 50_000  # held in memory at once
MAX_RESULTS = 1_000_000  # of one stretch, which keeps a bitmap far below MongoDB's limit on a document
BATCH = 1000


def build(query: Query, index: Index, draft: Collection[Document], total: int) -> Document:
    """Fill an empty collection, and return the facts about the whole."""
    stretch, done = _Stretch(index), 0
    results = query.run.collection(query.store)
    with results.find({}, index.projection() | {"rank": True}, batch_size=BATCH) as cursor:
        for piece in chunked(cursor, BATCH):
            stretch.add(piece)
            done += len(piece)
            if total >= LARGE:
                query.progress(index.work, done, max(done, total))
            if stretch.is_full:
                derived.save(draft, stretch.documents())
                stretch = _Stretch(index)
    derived.save(draft, stretch.documents())
    derived.index(draft, "field", "value")
    return {"results": done, "warnings": index.warnings()}


class _Stretch:
    """The bitmaps of some consecutive results."""

    def __init__(self, index: Index) -> None:
        self._describe = index.describe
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

    @property
    def is_full(self) -> bool:
        return sum(map(len, self._sets.values())) >= MAX_VALUES or sum(map(len, self._bands)) >= MAX_RESULTS

    def documents(self) -> Iterator[Document]:
        yield ALL | self._stored(BitMap.union(*self._bands))
        for field, by_value in self._sets.items():
            for value, positions in by_value.items():
                yield {"field": field, "value": value} | self._stored(positions)

    def _stored(self, positions: BitMap) -> Document:
        positions.run_optimize()
        return {
            "positions": positions.serialize(),
            "sites": len(positions),
            "bands": [len(positions), *map(positions.intersection_cardinality, self._bands)],
            "first": list(islice(positions, EXAMPLES)),
        }
