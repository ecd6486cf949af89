"""The records of a spider run, as they are exported."""

from collections.abc import Iterator
from datetime import datetime

from core.parse.html import decode
from core.pieces import in_pieces
from core.store.connections import Document, Store
from core.store.crawl import ranks as stored_ranks
from core.store.crawl.packing import unpack_html
from core.store.runs import Run

FIELDS: Document = {
    "url": str,
    "outcome": str,
    "status": int,
    "title": str,
    "depth": int,
    "links": [str],
    "rank": float,
    "content_type": str,
    "bytes": int,
    "location": str,
    "external": bool,
    "sitemap": str,
    "challenged": bool,
    "error": str,
    "attempts": int,
    "elapsed_ms": int,
    "fetched_at": datetime,
}
HTML_FIELDS = {"html": str}


def records(store: Store, run: Run, html: bool = False) -> Iterator[Document]:
    ranks = stored_ranks.load(store, run)
    for piece in _pieces(store, run, 10 if html else 200):
        wanted = {"_id": {"$in": [stored["_id"] for stored in piece]}}
        bodies = {body["_id"]: body for body in run.collection(store, "bodies").find(wanted)} if html else {}
        for stored in piece:
            record = {name: stored.get(name) for name in FIELDS}
            record |= {"links": stored.get("links", []), "external": stored["role"] == "external"}
            record["rank"] = ranks.of(stored["_id"]) if ranks else None
            if html:
                body = bodies.get(stored["_id"])
                record["html"] = body and decode(unpack_html(body["html"]), body["encoding"])
            yield record


def _pieces(store: Store, run: Run, size: int) -> Iterator[list[Document]]:
    """In the order of fetching. The session keeps the cursor alive while a reader waits on a slow pipe."""
    with store.db.client.start_session() as session:
        cursor = run.collection(store).find({}, {"targets": False}, no_cursor_timeout=True, session=session)
        with cursor:
            yield from in_pieces(cursor, size)
