"""The columns of a census's index: facts with too many values for a document each, packed by stretch.

A column's documents are `{field: "column", value: NAME, positions}`, and one of:

    entries: [{...a stand-in, positions}]     a header's lines, or the listed host's TLS
    text, members                             the domains
    moments, members                          when the certificates expire

`positions` are the results that the document tells all about. Any other result is read when it is asked about, so a
column may leave out whatever would make it large. A stand-in is the least result that has a value. MongoDB tries on it
the very filter that it would try on the results, so the two cannot disagree.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from pyroaring import BitMap

from trawl.analysis.census import listed
from trawl.core.chunks import chunked
from trawl.core.store.connections import Document

COLUMN = "column"
DOMAINS, TLS, EXPIRY = "domains", "tls", "expiry"
NO_OTHER_FAULT = "no other fault"  # it has no entries, and covers the results with no bad certificate but their own
FIELDS = ("domain", "url", "headers", "tls", "hops.url", "hops.tls")  # what the columns read of a result

MIN_SITES = 50  # of a stretch that send a header; fewer are read as quickly as a column is
SITES_PER_VALUE = 2  # a header with more values than that allows holds ids or dates
JUDGED_AT = 256  # values, at which such a header is given up for the rest of the stretch
MAX_ENTRIES = 1000  # of one column in one stretch
MAX_HELD = 50_000  # names and values in memory
MAX_LENGTH = 300  # characters of a name, a value or a domain
MAX_BYTES = 8_000_000  # of one document's bitmaps
BLOCK = 10_000  # domains or moments in a document

_TLS_FACTS = ("verified", "error", "incomplete", "legacy", "version", "issuer", "issuer_org", "key")
_EPOCH, _MILLISECOND = datetime.fromtimestamp(0, UTC), timedelta(milliseconds=1)
_LEFT_OUT = object()

_Members = dict[Any, list[int]]  # the positions that have each value


def of_header(name: str) -> str:
    """The name of a header's column."""
    return f"header {name}"


def milliseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def as_line(domain: str) -> str:
    """A domain as it is in a column's text, where it also ends each name below it."""
    return f".{domain}\n"


class Columns:
    """Gathers the columns of one stretch, in bounded memory but for a few numbers and the domain of each result."""

    def __init__(self) -> None:
        self._lines: dict[str, _Members] = {}  # by the name as it was sent. Empty if it was given up
        self._oddly_named: list[int] = []  # results that no header's column covers
        self._tls: _Members = {}
        self._no_other_fault: list[int] = []
        self._domains: list[tuple[str, int]] = []
        self._expiring: list[tuple[int, int]] = []
        self._not_expiring: list[int] = []
        self._held = 0

    def add(self, result: Document) -> None:
        position, lines = result["_id"], self._lines
        for name, value in result.get("headers") or ():
            if by_value := lines.get(name):
                if members := by_value.get(value):
                    members.append(position)
                else:
                    self._add_value(by_value, value, position)
            elif by_value is None:
                self._add_name(name, value, position)
        if len(domain := result["domain"]) <= MAX_LENGTH and "\n" not in domain:
            self._domains.append((domain, position))
        self._add_tls(result)

    def _add_name(self, name: str, value: str, position: int) -> None:
        # Beyond ASCII, MongoDB and Python do not agree on which names differ only by case.
        if self._held >= MAX_HELD or len(name) > MAX_LENGTH or not name.isascii():
            self._oddly_named.append(position)
            return
        self._lines[name] = {_LEFT_OUT: []}
        self._held += 1
        self._add_value(self._lines[name], value, position)

    def _add_value(self, by_value: _Members, value: str, position: int) -> None:
        if len(by_value) > MAX_ENTRIES or self._held >= MAX_HELD or len(value) > MAX_LENGTH:
            by_value[_LEFT_OUT].append(position)
        elif len(by_value) == JUDGED_AT and not _has_few(by_value):
            self._held -= len(by_value) - 1
            by_value.clear()
        else:
            by_value[value] = [position]
            self._held += 1

    def _add_tls(self, result: Document) -> None:
        position, tls = result["_id"], listed.own_tls(result)
        if end := tls and tls.get("not_after"):
            self._expiring.append((milliseconds(end), position))
        else:
            self._not_expiring.append(position)
        for response in (*(result.get("hops") or ()), result):
            other = response.get("tls")
            if other and other != tls and (other.get("verified") is False or other.get("error") is not None):
                break
        else:
            self._no_other_fault.append(position)
        facts = None if tls is None else tuple(map(tls.get, _TLS_FACTS))
        if members := self._tls.get(facts):
            members.append(position)
        elif len(self._tls) < MAX_ENTRIES and len(repr(facts)) <= 2 * MAX_LENGTH:
            self._tls[facts] = [position]

    def documents(self) -> Iterator[Document]:
        yield from self._of_headers()
        yield from _with_entries(TLS, self._tls, _with_tls, BitMap())
        yield _document(NO_OTHER_FAULT, self._no_other_fault, entries=[])
        for block in chunked(self._domains, BLOCK):
            domains, members = zip(*block, strict=True)
            yield _document(DOMAINS, members, text="".join(map(as_line, domains)), members=_packed("I", members))
        for dated in chunked(sorted(self._expiring), BLOCK):
            moments, members = zip(*dated, strict=True)
            yield _document(EXPIRY, members, moments=_packed("q", moments), members=_packed("I", members))
        yield _document(EXPIRY, self._not_expiring, moments=b"", members=b"")

    def _of_headers(self) -> Iterator[Document]:
        spellings: dict[str, list[_Members]] = defaultdict(list)
        for name, by_value in self._lines.items():
            spellings[name.lower()].append(by_value)
        oddly_named = BitMap(self._oddly_named)
        for name, parts in spellings.items():
            if not all(parts) or sum(map(_sites, parts)) < MIN_SITES:
                continue
            merged: _Members = defaultdict(list)
            for part in parts:
                for value, members in part.items():
                    merged[value] += members
            left_out = oddly_named | BitMap(merged.pop(_LEFT_OUT))
            if _has_few(merged):
                yield from _with_entries(of_header(name), merged, _with_line(name), left_out)


def _sites(by_value: _Members) -> int:
    return sum(map(len, by_value.values()))


def _has_few(by_value: _Members) -> bool:
    return len(by_value) * SITES_PER_VALUE <= _sites(by_value)


def _with_line(name: str) -> Callable[[str], Document]:
    return lambda value: {"headers": [[name, value]]}


def _with_tls(facts: tuple[object, ...] | None) -> Document:
    if facts is None:
        return {"domain": "a", "url": "http://a/"}
    tls = {name: fact for name, fact in zip(_TLS_FACTS, facts, strict=True) if fact is not None}
    return {"domain": "a", "url": "https://a/", "tls": tls}


def _with_entries(
    name: str, by_value: _Members, stand_in: Callable[[Any], Document], left_out: BitMap
) -> Iterator[Document]:
    """A column's document, with as many of its commonest values as fit. There is none if it would cover nothing."""
    entries: list[Document] = []
    covered, size = BitMap(), 0
    for value, members in sorted(by_value.items(), key=lambda each: -len(each[1])):
        positions = BitMap(members)
        size += len(packed := positions.serialize())
        if len(entries) < MAX_ENTRIES and size <= MAX_BYTES:
            entries.append(stand_in(value) | {"positions": packed})
            covered |= positions
        else:
            left_out = left_out | positions
    if covered := covered - left_out:
        yield _document(name, covered, entries=entries)


def _document(name: str, covered: Iterable[int], **content: object) -> Document:
    return {"field": COLUMN, "value": name, "positions": BitMap(covered, optimize=True).serialize(), **content}


def _packed(kind: str, numbers: Iterable[int]) -> bytes:
    return array(kind, numbers).tobytes()
