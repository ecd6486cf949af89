"""The records of a warm run, as they are exported."""

from collections.abc import Iterator
from datetime import datetime

from core.store.connections import Document, Store
from core.store.runs import Run

_ANSWER: Document = {
    "outcome": str,
    "status": int,
    "cache": str,
    "elapsed_ms": int,
    "head_ms": int,
    "signal": str,
    "causes": [str],
    "challenged": bool,
    "error": str,
    "fetched_at": datetime,
}
_FIRST: Document = {"url": str, "variant": str, **_ANSWER}
_FIRST |= {"kind": str, "content_type": str, "bytes": int, "location": str, "vary": [str], "attempts": int}
FIELDS = _FIRST | {f"verify_{name}": kind for name, kind in _ANSWER.items()}


def records(store: Store, run: Run) -> Iterator[Document]:
    # The session keeps the cursor alive while a reader waits on a slow pipe.
    with (
        store.db.client.start_session() as session,
        run.collection(store).find(no_cursor_timeout=True, session=session) as cursor,
    ):
        for stored in cursor:
            again = stored.get("verify", {})
            yield {name: stored[name] for name in _FIRST} | {f"verify_{name}": again.get(name) for name in _ANSWER}
