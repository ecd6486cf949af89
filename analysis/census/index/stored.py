"""The index of a census's header names, outcomes and statuses."""

from collections.abc import Iterable, Mapping

from trawl.analysis import derivation
from trawl.analysis.base import Query
from trawl.analysis.census.index import Index
from trawl.core.store import counts
from trawl.core.store.connections import Document
from trawl.core.store.runs import ACTIVE


class Stored(Index):
    """Its fields have the names that they have in the results, so a filter means the same to both."""

    name = "index-stored"
    fields = ("names", "outcome", "status")
    work = "Indexing headers"

    def serves(self, query: Query) -> bool:
        """A run that is small, or still going, is better read as it stands."""
        return query.run.state not in ACTIVE and counts.of_results(query.store, query.run) >= derivation.LARGE

    def projection(self) -> Document:
        return dict.fromkeys(self.fields, True)

    def describe(self, result: Document) -> Mapping[str, Iterable[object]]:
        return {"names": result.get("names") or (), "outcome": (result["outcome"],), "status": (result.get("status"),)}


STORED = Stored()
