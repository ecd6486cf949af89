"""The records of a warm run, as they are exported."""

from collections.abc import Iterator

from trawl.analysis.base import as_fetched
from trawl.core.jobs.warm import FIELDS
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run


def records(store: Store, run: Run) -> Iterator[Document]:
    for stored in as_fetched(store, run):
        flat = stored | {f"verify_{name}": value for name, value in stored.get("verify", {}).items()}
        yield {name: flat.get(name) for name in FIELDS}
