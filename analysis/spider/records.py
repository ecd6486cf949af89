"""The records of a spider run, as they are exported."""

from collections.abc import Iterator

from analysis.base import as_fetched
from core.jobs.spider import FIELDS
from core.jobs.spider import HTML_FIELDS as HTML_FIELDS
from core.parse.html import decode
from core.pieces import in_pieces
from core.store.connections import Document, Store
from core.store.crawl import ranks as stored_ranks
from core.store.crawl.packing import unpack_html
from core.store.runs import Run


def records(store: Store, run: Run, html: bool = False) -> Iterator[Document]:
    ranks = stored_ranks.load(store, run)
    for piece in in_pieces(as_fetched(store, run, {"targets": False}), 10 if html else 200):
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
