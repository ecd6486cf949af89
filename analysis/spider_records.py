"""The records of a spider run, as they are exported."""

from collections.abc import Iterator

from core.store.connections import Document, Store
from core.store.runs import Run

FIELDS: Document = {"url": str, "outcome": str, "status": int, "title": str, "depth": int, "links": [str]}


def records(store: Store, run: Run) -> Iterator[Document]:
    for stored in run.collection(store).find():
        yield {name: stored.get(name) for name in FIELDS} | {"links": stored.get("links", [])}
