"""The file that `trawl posts` writes, in sitemap2posts' layout."""

import math
from datetime import datetime
from typing import BinaryIO

from trawl.analysis.posts.records import newest_first, to_record
from trawl.core.parse.dates import parse_moment
from trawl.core.records.posts import PostRecord
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run
from trawl.core.text import to_json


def write(store: Store, run: Run, stream: BinaryIO, *, remove_404: bool = False) -> tuple[int, int]:
    """What the run's present filters keep, newest first. Returns how many posts, and how many listings."""
    matching = {"view": run.details["view"], "too_old": {"$ne": True}}
    written = listings = 0
    stream.write(b"[")
    for row, post in newest_first(store, run, matching, _order, {"text": False, "html": False}):
        record = to_record(row, post)
        is_gone = record["status"] in (404, 410) and not record["archived"]
        if not (remove_404 and is_gone) and not (record["listing"] and not record["sitemap"]):
            stream.write(f"{',' if written else ''}\n  {to_json(_item(record, post))}".encode())
            written += 1
            listings += bool(record["listing"])
    stream.write(b"\n]\n" if written else b"]\n")
    return written - listings, listings


def _order(lastmod: float, pubdate: float) -> tuple[float, float]:
    return lastmod if math.isfinite(lastmod) else pubdate, pubdate


def _item(record: PostRecord[datetime], post: Document) -> Document:
    clues = post.get("clues", {})
    dates = clues.get("dates", {})
    modified = parse_moment(post.get("modified_header") or "")
    where_known = {
        "publish_date": record["pubdate"],
        "htmldate": dates.get("text") or dates.get("guess"),
        "authors": record["author"],
        "tags": record["categories"],
        "meta_keywords": clues.get("keywords"),
        "meta_description": clues.get("description"),
        "modified_header": modified and modified.isoformat(),
    }
    always = {name: record[name] for name in ("url", "lastmod", "title", "sitemap")}
    return always | {name: value for name, value in where_known.items() if value}
