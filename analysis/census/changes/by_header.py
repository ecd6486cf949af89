"""Counts the differences between two censuses by header, for `analyze diff`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from pymongo.collection import Collection
from pyroaring import BitMap

from trawl.analysis import noise
from trawl.analysis.base import Query
from trawl.analysis.census.changes import policies, site_of
from trawl.analysis.census.changes.heads import SET_COOKIE, Heads, head_of
from trawl.analysis.census.changes.pairs import Pairs
from trawl.analysis.census.counting import EXAMPLES
from trawl.analysis.census.summary import passes
from trawl.analysis.changes import Gaps, has_verdict, is_whole
from trawl.analysis.slices import Slice
from trawl.core.store import derived
from trawl.core.store.connections import Document
from trawl.core.store.runs import Run

_FIELDS = ["domain", "target", "headers", "outcome"]
# Of a site that answered in one run only.
_ONLY_BEFORE, _ONLY_NOW = "only_before", "only_now"


@dataclass
class _Header:
    events: Counter[str] = field(default_factory=Counter)
    positions: BitMap = field(default_factory=BitMap)  # of the sites that gained, lost or changed it
    cases: list[tuple[bool, str, str | None, str | None]] = field(default_factory=list)  # the first few, events first

    def add(self, event: str, record: Document, old: list[str], new: list[str]) -> None:
        self.events[event] += 1
        if not (is_lone := event in (_ONLY_BEFORE, _ONLY_NOW)):
            self.positions.add(record["_id"])
        case = is_lone, site_of(record), _first_lacking(old, new), _first_lacking(new, old)
        self.cases = sorted([*self.cases, case], key=lambda each: each[:2])[:EXAMPLES]

    def to_row(self, name: str, sites: int) -> Document:
        events = {event: self.events[event] for event in ("gained", "lost", "changed")}
        before = sites - events["gained"] - self.events[_ONLY_NOW] + events["lost"] + self.events[_ONLY_BEFORE]
        change = "appeared" if not before else "changed" if sites else "vanished"
        size = len(self.positions) if change == "changed" else sites + before
        row = {"name": name, "change": change, "sites": sites, "sites_before": before, **events}
        row |= {"value": self.cases[0][3], "value_before": self.cases[0][2]}
        examples = [case[1] for case in self.cases[:size]]
        return row | {"examples": examples, "size": size, "positions": self.positions.serialize()}


def build(query: Query, earlier: Run, draft: Collection[Document], _stored: int) -> Document:
    """Fill an empty collection with a row for each header that differs, and count the sites that are not compared."""
    headers: dict[str, _Header] = defaultdict(_Header)
    left_out: Counter[str] = Counter()  # the later run's sites that are not compared, by header

    def add_lone(event: str, record: Document) -> None:
        for name, lines in head_of(record).items() if record["outcome"] == "ok" else ():
            if noise.class_of(name) is not noise.Class.FLEETING:
                headers[name].add(event, record, *(([], lines) if event == _ONLY_NOW else (lines, [])))

    def leave_out(record: Document) -> None:
        left_out.update(head_of(record).keys())

    pairs, gaps = Pairs(query, earlier), Gaps()
    for before, after in pairs.differing():
        if not (has_verdict(before) and has_verdict(after)):
            gaps["no_verdict"] += 1
            leave_out(after)
        elif before["outcome"] == after["outcome"] == "ok":
            heads = Heads(before, after)
            for name in _differing(heads):
                old, new = heads.old.get(name, []), heads.new.get(name, [])
                headers[name].add("changed" if old and new else "lost" if old else "gained", after, old, new)
        else:
            add_lone(_ONLY_BEFORE, before)
            add_lone(_ONLY_NOW, after)
    for record in pairs.records(query.run, pairs.only_after, _FIELDS):
        if is_whole(earlier):
            add_lone(_ONLY_NOW, record)
        else:
            gaps["uncovered"] += 1
            leave_out(record)
    # The other run's sites outside a slice have not vanished, and were not asked about.
    only_before = pairs.only_before[:0] if isinstance(query.run, Slice) else pairs.only_before
    if is_whole(query.run):
        for record in pairs.records(earlier, only_before, _FIELDS):
            add_lone(_ONLY_BEFORE, record)
    else:
        gaps["uncovered"] += len(only_before)
    counted = query.run.collection(query.store).aggregate(passes.names(), allowDiskUse=True) if headers else ()
    sites = {group["_id"]: group["sites"] - left_out[group["_id"]] for group in counted if group["_id"] in headers}
    derived.save(draft, (header.to_row(name, sites.get(name, 0)) for name, header in headers.items()))
    return {"gaps": dict(gaps)}


def _differing(heads: Heads) -> Iterator[str]:
    for name in heads.differing:
        old, new, judge = heads.old.get(name), heads.new.get(name), policies.JUDGES.get(name)
        if not (old and new and judge) or judge(name, old, new):
            yield name
    had, has = SET_COOKIE in heads.old, SET_COOKIE in heads.new
    if any(heads.cookie_changes()) if had and has else had != has and heads.has_same_cache_state:
        yield SET_COOKIE


def _first_lacking(lines: list[str], others: list[str]) -> str | None:
    return next((line for line in lines if line not in others), None)
