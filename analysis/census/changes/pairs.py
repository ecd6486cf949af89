"""Finds the sites that may differ between two censuses, in whatever order their lists were.

Each run is read once, in order, and each record is reduced to two hashes: of its name, and of all that a comparison
reads, less the commonest noise. Only the records whose hashes differ are read again. That takes 24 bytes a record.
"""

from array import array
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import NamedTuple, cast

import bson
import numpy as np
from numpy.typing import NDArray

from trawl.analysis import noise
from trawl.analysis.base import Query
from trawl.analysis.census import fingerprinting, grading, listed, trust
from trawl.analysis.census.changes import aliases, sites
from trawl.analysis.census.changes.heads import SET_COOKIE
from trawl.analysis.changes import has_verdict
from trawl.analysis.derivation import LARGE
from trawl.analysis.memo import memoized
from trawl.analysis.noise import HeaderClass
from trawl.core.store import counts
from trawl.core.store.connections import Document
from trawl.core.store.runs import Run
from trawl.values.cookies import attributes_of, name_and_value

AT_ONCE = 1000
SAMPLE = 2000
_FIELDS = ["domain", "target", "outcome", "status", "challenged", "url", "headers", "hops", "title", "fetched_at"]
_FIELDS += ["tls.verified", "tls.error", "tls.incomplete", "tls.legacy"]
_TLS_FACTS = ("verified", "error", "incomplete", "legacy", "version", "not_after", "issuer_org", "issuer")
# What a run may not have recorded, by the field that shows whether it has.
_OPTIONAL = {
    "tls.version": ["tls.version", "tls.not_before", "tls.not_after", "tls.issuer_org", "tls.issuer"],
    **{name: [name] for name in ("cname", "page", "http", "cors")},
}
# An imported file may lack these, which a record leaves out when they are empty. The other run's then serve for both.
_BORROWED = frozenset({"hops", "title", "error"})
_UNSURE = 0

Keys = NDArray[np.int64]


class _Hashes(NamedTuple):
    """The hashes and keys of one run's records, in the order of `names`."""

    names: Keys
    contents: Keys
    keys: Keys


class Pairs:
    def __init__(self, query: Query, earlier: Run) -> None:
        self._query, self._runs = query, (earlier, query.run)
        had, has = (self._recorded(run) for run in self._runs)
        self.unrecorded = had ^ has if had is not None and has is not None else set()
        fields = [*_FIELDS, *(each for name in _OPTIONAL.keys() - self.unrecorded for each in _OPTIONAL[name])]
        self._absent = [_BORROWED.intersection((run.imported or {}).get("absent", ())) for run in self._runs]
        self.unrecorded |= (self._absent[0] ^ self._absent[1]) & {"hops"}
        self._total = sum(counts.of_results(query.store, run) for run in self._runs)
        self._read = 0
        old, new = (self._hashes(run, fields) for run in self._runs)
        _, at_old, at_new = np.intersect1d(old.names, new.names, assume_unique=True, return_indices=True)
        differs = (old.contents[at_old] != new.contents[at_new]) | (new.contents[at_new] == _UNSURE)
        self.common = len(at_new)
        order = np.argsort(new.keys[at_new[differs]])
        self._differing = old.keys[at_old[differs]][order], new.keys[at_new[differs]][order]
        self.only_before, self.only_after = np.sort(np.delete(old.keys, at_old)), np.sort(np.delete(new.keys, at_new))

    def differing(self) -> Iterator[tuple[Document, Document]]:
        """The records of each site that both runs have, unless they are surely alike."""
        old, new = self._differing
        for done, (before, after) in enumerate(
            zip(self.records(self._runs[0], old), self.records(self._runs[1], new), strict=True)
        ):
            if done % AT_ONCE == 0 and len(new) >= LARGE // 10:
                self._query.progress("Comparing sites", done, len(new))
            yield (
                before | {name: after.get(name) for name in self._absent[0]},
                after | {name: before.get(name) for name in self._absent[1]},
            )

    def records(self, run: Run, keys: Keys, fields: list[str] | None = None) -> Iterator[Document]:
        results = run.collection(self._query.store)
        for start in range(0, len(keys), AT_ONCE):
            wanted = keys[start : start + AT_ONCE].tolist()
            found = {each["_id"]: each for each in results.find({"_id": {"$in": wanted}}, fields)}
            yield from (found[key] for key in wanted)

    def _recorded(self, run: Run) -> set[str] | None:
        """The optional evidence that a run has, by a sample. None if that has no answer."""
        shown = {name.replace(".", "_"): {"$max": {"$gt": [f"${name}", None]}} for name in _OPTIONAL}
        sampling: list[Document] = [{"$sample": {"size": SAMPLE}}, {"$match": {"outcome": "ok"}}]
        found = next(run.collection(self._query.store).aggregate([*sampling, {"$group": {"_id": 0, **shown}}]), None)
        return {name for name in _OPTIONAL if found[name.replace(".", "_")]} if found else None

    def _hashes(self, run: Run, fields: list[str]) -> _Hashes:
        names, contents, keys = array("q"), array("q"), array("q")
        results = run.collection(self._query.store)
        # MongoDB reads the next batch while this one is hashed.
        with results.find_raw_batches({}, fields, batch_size=AT_ONCE) as cursor, ThreadPool(1) as pool:
            ahead = pool.apply_async(next, (cursor, None))
            while raw := ahead.get():
                ahead = pool.apply_async(next, (cursor, None))
                records = bson.decode_all(cast(bytes, raw))
                names.extend([hash(each.get("target") or each["domain"]) for each in records])
                keys.extend([each["_id"] for each in records])
                contents.extend(map(_content, records))
                self._read += len(records)
                if self._total >= LARGE:
                    self._query.progress("Reading both runs", self._read, max(self._read, self._total))
        distinct, first = np.unique(np.frombuffer(names, np.int64), return_index=True)  # an import may repeat a site
        return _Hashes(distinct, np.frombuffer(contents, np.int64)[first], np.frombuffer(keys, np.int64)[first])


def _cookie(line: str) -> tuple[object, ...]:
    given = attributes_of(line)
    return name_and_value(line)[0], "secure" in given, "httponly" in given, given.get("samesite")


def _reader(spelt: str) -> tuple[str, Callable[[str], object]] | None:
    """A header's name, and what to hash of its values. A quick reading may keep noise, but must lose no change."""
    name = spelt.lower()
    kind = noise.class_of(name)
    if name == SET_COOKIE:
        return name, _cookie
    if kind is HeaderClass.FLEETING:
        return None
    if kind is HeaderClass.OPAQUE:
        return name, type
    if kind is HeaderClass.OTHER:
        return name, _words_of
    return name, noise.without_nonces if "security-policy" in name else str


_words_of = memoized(partial(noise.steady, HeaderClass.OTHER), 20_000_000)
_reader_of = memoized(_reader, 40_000_000)


def _content(record: Document) -> int:
    """Hash all that a comparison reads of a record.

    One that may not be comparable gives _UNSURE, so that it is counted even if the other run's is just like it.
    """
    own = listed.until_it_leaves(record)
    if not has_verdict(record) or (record["outcome"] == "ok" and sites.page_class(own) is None):
        return _UNSURE
    get = record.get
    lines = {(reader[0], reader[1](value)) for name, value in get("headers") or () if (reader := _reader_of(name))}
    facts = [record["outcome"], get("status"), get("challenged") or False, get("url")]
    if own is not record:
        facts.append(_content(own))
    for origin, response in listed.responses(record):
        if response is not record:
            headers = response.get("headers") or ()
            lines.update([("", _cookie(value)) for name, value in headers if name.lower() == SET_COOKIE])
        facts.append(origin)
        if tls := response.get("tls"):
            facts += [tls.get(name) or False for name in _TLS_FACTS]
            facts.append(trust.is_near_end(tls, record["fetched_at"]))
        if cname := response.get("cname"):
            facts += [aliases.provider(origin.host, cname), *(name.partition(".")[2] for name in cname)]
    if get("page") or get("http") or get("cors"):
        facts += grading.grade(record).results, fingerprinting.load().detect(record)
    return hash((frozenset(lines), *facts))
