"""The records of a warm run, as they are exported."""

from collections.abc import Iterator

from analysis.base import as_fetched
from core.jobs.warm import FIELDS
from core.store.connections import Document, Store
from core.store.runs import Run


def records(store: Store, run: Run) -> Iterator[Document]:
    for stored in as_fetched(store, run):
        flat = stored | {f"verify_{name}": value for name, value in stored.get("verify", {}).items()}
        yield {name: flat.get(name) for name in FIELDS}
