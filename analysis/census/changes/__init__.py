"""What changed between two censuses."""

from analysis.base import Query
from analysis.changes import NEUTRAL, Change, Found, Gaps, Subject, answer_of, is_whole
from core.store.connections import Document
from core.store.runs import Run

_BRIEF = ["domain", "target", "outcome", "status"]


def compare(query: Query, earlier: Run, gaps: Gaps) -> Found:
    from analysis.census.changes import sites
    from analysis.census.changes.pairs import Pairs

    pairs = Pairs(query, earlier)
    for before, after in pairs.differing():
        yield Subject(site_of(after), after["_id"], before["_id"], after["_id"]), sites.compare(before, after, gaps)
    if pairs.unrecorded:
        gaps["unrecorded"] = pairs.common
    if is_whole(earlier):
        for record in pairs.records(query.run, pairs.only_after, _BRIEF):
            yield (
                Subject(site_of(record), record["_id"], None, record["_id"]),
                [Change("added", NEUTRAL, None, answer_of(record))],
            )
    else:
        gaps["uncovered"] += len(pairs.only_after)
    if is_whole(query.run):
        for record in pairs.records(earlier, pairs.only_before, _BRIEF):
            yield (
                Subject(site_of(record), None, record["_id"], record["_id"]),
                [Change("removed", NEUTRAL, answer_of(record), None)],
            )
    else:
        gaps["uncovered"] += len(pairs.only_before)


def site_of(record: Document) -> str:
    return str(record.get("target") or record["domain"])
