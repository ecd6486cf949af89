"""Gathers the header lines of a stretch, and judges each distinct one once.

Secrets are masked on the way out, so nothing that reads a part or the summary can show one. The parts are:

    names      {name, sites, bytes, query}, and `examples` if it is folded
    values     a row for each distinct line of a last response, but for those of a folded name
    finds      a row for each find in each distinct line
    folded     the names whose values are mostly ids, of which only some were judged
    outcomes   the sites, by everything that the analysis `outcomes` tells apart
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

from trawl.analysis import lexicon, masking
from trawl.analysis.census import references
from trawl.analysis.census.counting import EXAMPLES
from trawl.analysis.census.summary import lines
from trawl.analysis.census.summary.lines import Detects
from trawl.analysis.census.summary.screening import Screen, are_mostly_ids
from trawl.analysis.memo import memoized
from trawl.core.store.connections import Document

FIELDS = ("domain", "target", "outcome", "error", "url", "status", "challenged", "names", "headers", "hops", "tls")
MAX_FINDS = 20  # of one detector in one value
MAX_HELD = 30_000_000  # bytes of lines, roughly
# An example is one string, which is cheap to compare: FINAL or IN_HOP, then its position, then its domain.
FINAL, IN_HOP, POSITION_DIGITS = "1", "2", 10
_BYTES_A_LINE = 70  # that Python needs beside its text
_FRAME = len(": \r\n")
_OUTCOME_FIELDS = (
    "outcome",
    "reason",
    "status",
    "redirects",
    "https",
    "verified",
    "incomplete",
    "legacy",
    "challenged",
)

# By name: a value, its position, the next value, and so on. Most lines are never looked at singly, and this is cheap.
_Lines = dict[str, list[Any]]


class Judged(NamedTuple):
    id: str  # tells apart lines that are masked alike
    name: str  # masked, as the value is
    value: str
    finds: list[Document]


class Judge:
    """What the detectors say of a line. It remembers the lines that it has seen lately."""

    def __init__(self, detectors: Sequence[tuple[str, Detects]], key: bytes) -> None:
        self._detectors, self.key = detectors, key
        self.screen = Screen([detector.hint() for _, detector in detectors if detector.hint()])
        self._remembered = memoized(self._judge, 6_000_000)

    def of(self, name: str, raw: str) -> Judged:
        return self._remembered(f"{len(name)} {name}{raw}")

    def _judge(self, text: str) -> Judged:
        length, _, both = text.partition(" ")
        name, raw = both[: int(length)], both[int(length) :]
        sent, spelt = lines.read(name, raw)
        line_id = hashlib.blake2b(text.encode(), digest_size=10, key=self.key).hexdigest()
        plain = decoded = {"name": sent.name, "value": sent.value}
        if spelt.encoding:
            said = spelt.value if spelt.name == sent.name else f"{spelt.name}: {spelt.value}"
            decoded = plain | {"decoded": said, "encoding": spelt.encoding}
        finds: list[Document] = []
        for part, detector in self._detectors:
            line, fields = (spelt, decoded) if detector.decodes else (sent, plain)
            for find in islice(detector.detect(line), MAX_FINDS):
                finds.append({"_id": f"{line_id} {len(finds):03}", "part": part, **fields, **find})
        if finds and not self.screen.kept(name, [raw]):
            finds = [find | {"unless_folded": True} for find in finds]  # a stretch that folds the name misses it
        return Judged(line_id, sent.name, sent.value, finds)


judge_by = lru_cache(maxsize=2)(Judge)


class SummaryFold:
    def __init__(self, judge: Judge, *, is_whole: bool) -> None:
        """Of a whole run, which is small, no name is folded."""
        self._judge, self._may_fold = judge, not is_whole
        self._finals: _Lines = defaultdict(list)
        self._in_hops: _Lines = defaultdict(list)
        self._names: Counter[str] = Counter()
        self._outcomes: Counter[tuple[object, ...]] = Counter()
        self._sites: dict[int, str] = {}

    def add(self, results: list[Document]) -> None:
        self._outcomes.update(map(_outcome_of, results))
        self._names.update(chain.from_iterable(result.get("names") or () for result in results))
        finals, in_hops = self._finals, self._in_hops
        for result in results:
            if result["outcome"] == "ok":
                position = result["_id"]
                self._sites[position] = result.get("target") or result["domain"]
                for name, value in result.get("headers") or ():
                    finals[name] += value, position
                for hop in result.get("hops") or ():
                    for name, value in hop.get("headers") or ():
                        in_hops[name] += value, position

    @property
    def is_full(self) -> bool:
        held = chain(self._finals.items(), self._in_hops.items())
        return (
            sum(len(name) + sum(map(len, each[::2])) + len(each) // 2 * _BYTES_A_LINE for name, each in held)
            >= MAX_HELD
        )

    def parts(self) -> Iterator[tuple[str, Iterable[Document]]]:
        rows: dict[str, list[Document]] = defaultdict(list)
        finals, in_hops = _in_lower_case(self._finals), _in_lower_case(self._in_hops)
        for name in dict.fromkeys(chain(self._names, finals, in_hops)):
            self._add_name(name, finals.get(name, []), in_hops.get(name, []), rows)
        yield from rows.items()
        outcomes = self._outcomes.items()
        yield "outcomes", ({"key": dict(zip(_OUTCOME_FIELDS, key, strict=True)), "sites": n} for key, n in outcomes)

    def _add_name(self, name: str, finals: list[Any], in_hops: list[Any], rows: dict[str, list[Document]]) -> None:
        sent = finals[::2]
        kept = distinct = {*sent, *in_hops[::2]}
        if self._may_fold and are_mostly_ids(name, len(distinct), len(sent) + len(in_hops) // 2):
            kept = set(self._judge.screen.kept(name, distinct))
        shown, query = _shown_name(name)
        if is_folded := len(kept) < len(distinct):
            rows["folded"].append({"name": shown})
        if sites := self._names[name]:
            size = len("".join(sent).encode()) + len(sent) * (len(name.encode()) + _FRAME)
            row = {"name": shown, "sites": sites, "bytes": size, "query": query}
            rows["names"].append(row | {"examples": self._examples(FINAL, set(finals[1::2]))} if is_folded else row)
        in_last, on_the_way = _positions(finals, kept), _positions(in_hops, kept)
        for value, own in in_last.items():
            self._add_line(name, value, own, on_the_way[value] - own, rows, is_folded=is_folded)

    def _add_line(
        self,
        name: str,
        value: str,
        own: set[int],
        others: set[int],
        rows: dict[str, list[Document]],
        *,
        is_folded: bool,
    ) -> None:
        """`own` are the sites that send it in their last response, and `others` those that do only on the way."""
        judged, is_counted = self._judge.of(name, value), own and not is_folded
        if not judged.finds and not is_counted:
            return
        examples = self._examples(FINAL, own)
        line = references.line(self._judge.key, (name, value), (judged.name, judged.value), min(own or others))
        if is_counted:
            about = {"_id": judged.id, "name": judged.name, "value": judged.value, "query": f"header:{line}"}
            rows["values"].append(about | {"sites": len(own), "examples": examples})
        if judged.finds:
            examples = (examples + self._examples(IN_HOP, others))[:EXAMPLES]
            tally = {"line": line, "sites": len(own), "hop_sites": len(others), "examples": examples}
            rows["finds"] += [find | tally for find in judged.finds]

    def _examples(self, where: str, positions: set[int]) -> list[str]:
        first = sorted(positions)[:EXAMPLES]
        return [f"{where}{position:0{POSITION_DIGITS}}{self._sites[position]}" for position in first]


def _in_lower_case(by_spelling: _Lines) -> _Lines:
    by_name: _Lines = defaultdict(list)
    for name, own in by_spelling.items():
        by_name[name.lower()] += own
    return by_name


def _positions(of_name: list[Any], wanted: set[str]) -> dict[str, set[int]]:
    found: dict[str, set[int]] = {value: set() for value in wanted}
    if wanted:
        for value, position in zip(of_name[::2], of_name[1::2], strict=True):
            if value in found:
                found[value].add(position)
    return found


@memoized
def _shown_name(name: str) -> tuple[str, str | None]:
    shown = masking.mask_name(name)
    return shown, references.name_query(shown)


def _outcome_of(result: Document) -> tuple[object, ...]:
    get, reason = result.get, None
    if (error := get("error")) is not None:
        found = lexicon.pattern("headers.reasons").search(error)
        reason = found[0] if found else "other"
    tls, https = get("tls") or {}, (get("url") or "").startswith("https:")
    of_tls = tls.get("verified"), tls.get("incomplete"), tls.get("legacy")
    return result["outcome"], reason, get("status"), len(get("hops") or ()), https, *of_tls, get("challenged")
