"""The records of a spider run, as they are exported."""

from collections.abc import Iterator

from trawl.analysis.base import as_fetched
from trawl.core.chunks import chunked
from trawl.core.jobs.spider import FIELDS
from trawl.core.jobs.spider import HTML_FIELDS as HTML_FIELDS
from trawl.core.parse.html import decode
from trawl.core.spider_entries import ASSET, ASSETS, EXTERNAL, Reference, Use
from trawl.core.store.connections import Document, Store
from trawl.core.store.crawl import ranks as stored_ranks
from trawl.core.store.crawl.packing import unpack_html, unpack_rows
from trawl.core.store.runs import Run

_UNREAD = ("targets", "anchors", "checks", "reads")


def records(store: Store, run: Run, html: bool = False) -> Iterator[Document]:
    ranks = stored_ranks.load(store, run)
    for piece in chunked(as_fetched(store, run, dict.fromkeys(_UNREAD, False)), 10 if html else 200):
        wanted = {"_id": {"$in": [stored["_id"] for stored in piece]}}
        bodies = {body["_id"]: body for body in run.collection(store, "bodies").find(wanted)} if html else {}
        for stored in piece:
            record = {name: stored.get(name) for name in FIELDS}
            record |= {"links": stored.get("links", []), "external": stored["role"] == EXTERNAL}
            record |= {"asset": stored["role"] == ASSET} | _referred_to(stored)
            record["rank"] = ranks.of(stored["_id"]) if ranks else None
            if html:
                body = bodies.get(stored["_id"])
                record["html"] = body and decode(unpack_html(body["html"]), body["encoding"])
            yield record


def _referred_to(stored: Document) -> Document:
    """The fields that come from an audited record's packed references."""
    if "references" not in stored:
        return {}
    named = list(map(Reference._make, unpack_rows(stored["references"])))
    return {
        "assets": list({each.url: None for each in named if each.use in ASSETS}),
        "link_texts": [{"url": each.target, "text": each.text} for each in named if each.use == Use.LINK],
    }
