"""What changed between two censuses: site by site, and header by header."""

from trawl.analysis.base import Query
from trawl.analysis.census.counting import site_of
from trawl.analysis.changes import COMPARED, NEUTRAL, WORSE, Change, Found, Gaps, Subject, answer_of, is_whole
from trawl.analysis.slices import Slice
from trawl.core.store.runs import Run

_BRIEF = ["domain", "target", "outcome", "status", "headers"]


def compare(query: Query, earlier: Run, gaps: Gaps) -> Found:
    """Each site's changes, and then a document for each header that differs."""
    from trawl.analysis.census.changes import sites
    from trawl.analysis.census.changes.by_header import ByHeader
    from trawl.analysis.census.changes.pairs import Pairs

    run, pairs, headers = query.run, Pairs(query, earlier), ByHeader()
    for before, after in pairs.differing():
        headers.add(before, after)
        yield Subject(site_of(after), after["_id"], before["_id"], after["_id"]), sites.compare(before, after, gaps)
    gaps[COMPARED] = pairs.common - gaps["no_verdict"]
    if pairs.unrecorded:
        gaps["unrecorded"] = pairs.common

    are_new = is_whole(earlier)
    # A series would never tell of a fault that came with a host which its last run did not cover.
    tells_faults = are_new or (earlier.series and earlier.series == run.series)
    for record in pairs.records(run, pairs.only_after, None if tells_faults else _BRIEF):
        found = sites.faults(record) if tells_faults else []
        if are_new:
            headers.add(None, record)
            found.append(Change("added", WORSE if found else NEUTRAL, None, answer_of(record)))
        else:
            headers.leave_out(record)
            gaps["uncovered"] += 1
        yield Subject(site_of(record), record["_id"], None, record["_id"]), found

    # The earlier run's sites outside a slice have not vanished, and were not asked about.
    gone = pairs.only_before[:0] if isinstance(run, Slice) else pairs.only_before
    if is_whole(run):
        for record in pairs.records(earlier, gone, _BRIEF):
            headers.add(record, None)
            removed = Change("removed", NEUTRAL, answer_of(record), None)
            yield Subject(site_of(record), None, record["_id"], record["_id"]), [removed]
    else:
        gaps["uncovered"] += len(gone)
    yield from headers.rows(query)
