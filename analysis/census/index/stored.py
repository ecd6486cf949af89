"""The index of a census's header names, outcomes and statuses."""

from collections.abc import Iterable, Mapping

from analysis import lexicon
from analysis.census.index import Index
from core.store.connections import Document


class Stored(Index):
    """Its fields have the names that they have in the results, so a filter means the same to both."""

    part = "index-stored"
    fields = ("names", "outcome", "status")
    work = "Indexing headers"

    def rules(self) -> str:
        return lexicon.version_of(__package__)

    def projection(self) -> Document:
        return dict.fromkeys(self.fields, True)

    def describe(self, result: Document) -> Mapping[str, Iterable[object]]:
        return {"names": result.get("names") or (), "outcome": (result["outcome"],), "status": (result.get("status"),)}


STORED = Stored()
