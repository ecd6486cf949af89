"""What changed between two spider runs: pages, statuses, titles, findings and ranks."""

from collections.abc import Iterator

from analysis import noise
from analysis.base import Query
from analysis.changes import (
    NEUTRAL,
    Change,
    Found,
    Gaps,
    Subject,
    answer_change,
    answer_of,
    has_verdict,
    side_by_side,
)
from analysis.spider.changes import findings, ranks
from analysis.spider.changes.crawls import FIELDS, Crawl
from core.entries import PAGE
from core.store.connections import Document
from core.store.runs import Run


def compare(query: Query, earlier: Run, gaps: Gaps) -> Found:
    old, new = Crawl(query.store, earlier), Crawl(query.store, query.run)
    for before, after in side_by_side(query.store, earlier, query.run, FIELDS):
        old.meet(before, after)
        new.meet(after, before)
        if before and after:
            if has_verdict(before) and has_verdict(after):
                yield _subject(before, after), list(_changes(before, after))
            else:
                gaps["no_verdict"] += 1
    removed, added = old.truly_own(new), new.truly_own(old)
    gaps["uncovered"] += len(old.own) + len(new.own) - len(removed) - len(added)
    # A URL with a session or a timestamp in it is another in each run.
    renamed = set(map(_identity, removed)) & set(map(_identity, added))
    removed, added = ([each for each in side if _identity(each) not in renamed] for side in (removed, added))
    for record in removed:
        yield _subject(record, None), [Change("removed", NEUTRAL, answer_of(record), None, None, record.get("title"))]
    for record in added:
        yield _subject(None, record), [Change("added", NEUTRAL, None, answer_of(record), None, record.get("title"))]
    yield from findings.compare(old, new, {record["_id"] for record in added}, gaps)
    if not gaps["uncovered"]:  # a rank is a share of the whole site
        yield from ranks.compare(old, new)


def _identity(record: Document) -> tuple[str, str | None]:
    return noise.without_session(record["url"]), record.get("title")


def _subject(before: Document | None, after: Document | None) -> Subject:
    record = after or before or {}
    depth = record.get("depth")
    key, key_before = (each["_id"] if each else None for each in (after, before))
    return Subject(record["url"], key, key_before, float("inf") if depth is None else depth)


def _changes(before: Document, after: Document) -> Iterator[Change]:
    if change := answer_change(before, after):
        yield change
    old, new = before.get("location"), after.get("location")
    both_answer = all(each["outcome"] == "ok" and each["status"] < 400 for each in (before, after))
    if both_answer and (old or new) and noise.steady_url(old or "") != noise.steady_url(new or ""):
        yield Change("redirect", NEUTRAL, old, new)
    if after["role"] == PAGE and "title" in before and "title" in after:
        old, new = before["title"], after["title"]
        if old != new and noise.steady_title(old or "") != noise.steady_title(new or ""):
            yield Change("title", NEUTRAL, old, new)
