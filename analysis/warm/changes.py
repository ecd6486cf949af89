"""What changed between two warm runs: the hit rate, and URLs that turned cold or warm."""

from collections import Counter

from trawl.analysis.base import Query, plain
from trawl.analysis.changes import (
    BETTER,
    COMPARED,
    WORSE,
    Change,
    Found,
    Gaps,
    Subject,
    answer_change,
    direction_of,
    has_verdict,
    side_by_side,
)
from trawl.core.links import is_turned_away
from trawl.core.parse.caches import Cache
from trawl.core.store.connections import Document
from trawl.core.store.runs import Run

MIN_MOVE = 0.02  # of a hit rate that --verify measured
MIN_FIRST_MOVE = 0.10  # of a first pass's, which depends on who has visited since

_ANSWER = ["outcome", "status", "error", "challenged", "cache", "causes"]
_FIELDS = ["url", "variant", *_ANSWER, *(f"verify.{name}" for name in _ANSWER)]


def compare(query: Query, earlier: Run, gaps: Gaps) -> Found:
    tally: Counter[str] = Counter()
    for before, after in side_by_side(query.store, earlier, query.run, _FIELDS):
        if not (before and after):
            gaps["uncovered"] += 1
            continue
        is_verified = "verify" in before and "verify" in after
        old, new = (before["verify"], after["verify"]) if is_verified else (before, after)
        if not (has_verdict(old) and has_verdict(new)):
            gaps["no_verdict"] += 1
            continue
        change = answer_change(old, new)
        if any(_has_no_signal(each) for each in (old, new)):
            gaps["no_signal"] += 1
        else:
            tally.update(
                urls=1, verified=is_verified, before=old["cache"] == Cache.HIT, after=new["cache"] == Cache.HIT
            )
            change = change or _cache_change(old, new, is_verified)
        if change:
            variant = None if after["variant"] == "default" else after["variant"]
            yield Subject(after["url"], after["_id"], before["_id"]), [change._replace(name=variant)]
    gaps[COMPARED] = tally["urls"]
    if tally["urls"]:
        was, now, is_verified = tally["before"] / tally["urls"], tally["after"] / tally["urls"], tally["verified"] > 0
        if round(abs(now - was), 6) >= (MIN_MOVE if is_verified else MIN_FIRST_MOVE):
            detail = (
                f"of the {tally['urls']:,} answers that both runs have, {'after' if is_verified else 'before'} warming"
            )
            change = Change("hit-rate", direction_of(was, now), plain(was, "share"), plain(now, "share"), None, detail)
            yield Subject(next(iter(query.run.source["seeds"]), query.run.name), None, None), [change]


def _has_no_signal(answer: Document) -> bool:
    """Whether an answer says nothing of the cache. A failure is a miss for a visitor, but a bot wall is only for us."""
    return is_turned_away(answer) or (answer["cache"] == Cache.UNKNOWN and not answer["causes"])


def _cache_change(old: Document, new: Document, is_verified: bool) -> Change | None:
    """The change for a URL that turned cold, or warm.

    A first miss is what warming is for, so it is cold only if the response gives a cause, as in `analyze cold`.
    """
    was_cold, is_cold = (
        bool(each["causes"]) or each["cache"] == Cache.BYPASS or (is_verified and each["cache"] != Cache.HIT)
        for each in (old, new)
    )
    if was_cold == is_cold:
        return None
    detail = ": ".join(filter(None, ("turned cold", ", ".join(new["causes"])))) if is_cold else "no longer cold"
    return Change("cache", WORSE if is_cold else BETTER, old["cache"], new["cache"], detail=detail)
