"""A census result as users see it."""

from collections.abc import Iterator

from core.store.connections import Document, Store
from core.store.runs import Run

# In order, each with the value that it has when a stored result leaves it out.
FIELDS: Document = {
    "domain": None,
    "rank": None,
    "outcome": None,
    "url": None,
    "status": None,
    "reason": None,
    "headers": [],
    "hops": [],
    "ip": None,
    "tls": None,
    "challenged": False,
    "error": None,
    "attempts": None,
    "elapsed_ms": None,
    "fetched_at": None,
    "malformed": [],
    "interim": [],
    "latin1": [],
}


def complete(result: Document) -> Document:
    return {name: result.get(name, default) for name, default in FIELDS.items()}


def records(store: Store, run: Run) -> Iterator[Document]:
    """In the order of the list."""
    return map(complete, run.collection(store).find({}, {"names": False}, batch_size=2000).sort("_id"))
