"""What changed between two censuses."""

from trawl.analysis.base import Query
from trawl.analysis.changes import COMPARED, NEUTRAL, WORSE, Change, Found, Gaps, Subject, answer_of, is_whole
from trawl.core.store.connections import Document
from trawl.core.store.runs import Run

_BRIEF = ["domain", "target", "outcome", "status"]


def compare(query: Query, earlier: Run, gaps: Gaps) -> Found:
    from trawl.analysis.census.changes import sites
    from trawl.analysis.census.changes.pairs import Pairs

    pairs = Pairs(query, earlier)
    for before, after in pairs.differing():
        yield Subject(site_of(after), after["_id"], before["_id"], after["_id"]), sites.compare(before, after, gaps)
    gaps[COMPARED] = pairs.common - gaps["no_verdict"]
    if pairs.unrecorded:
        gaps["unrecorded"] = pairs.common
    are_new = is_whole(earlier)
    # A series would never tell of a fault that came with a host which its last run did not cover.
    if are_new or (earlier.series and earlier.series == query.run.series):
        for record in pairs.records(query.run, pairs.only_after):
            found = sites.faults(record)
            if are_new:
                found.append(Change("added", WORSE if found else NEUTRAL, None, answer_of(record)))
            yield Subject(site_of(record), record["_id"], None, record["_id"]), found
    if not are_new:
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
