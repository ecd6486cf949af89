"""The records of a warm run that a query selects: one for each URL and variant."""

from trawl.analysis.base import Column
from trawl.analysis.query.selection import Selection
from trawl.core.store.connections import Document


class WarmSelection(Selection):
    columns = (
        Column("url", "url"),
        *map(Column, ("variant", "outcome", "status", "cache")),
        Column("verify_cache", title="cache after"),
        Column("elapsed_ms", "number", "ms"),
    )

    def projection(self) -> Document:
        return super().projection() | {"verify.cache": True}

    def row(self, result: Document) -> Document:
        return super().row(result) | {"verify_cache": result.get("verify", {}).get("cache")}
