"""Decides when what is derived from a census, its summary or an index, must be made again."""

from collections.abc import Callable
from threading import Lock
from weakref import WeakValueDictionary

from pymongo.collection import Collection

from trawl.analysis.base import Query
from trawl.core.store import derived
from trawl.core.store.connections import Document
from trawl.core.store.derived import Edition
from trawl.core.store.runs import ACTIVE

LARGE = 50_000  # results, from which on deriving takes long enough to be worth a word, and worth keeping a while
GROWTH = 1.1  # a large run that is still going keeps what was derived until it has grown by this much
_LOCKS: "WeakValueDictionary[str, Lock]" = WeakValueDictionary()
_GUARD = Lock()

Build = Callable[[Collection[Document], int], Document]


def made_fresh(query: Query, part: str, rules: str, build: Build) -> Edition:
    """A fresh edition of a part, which `build(draft, results)` makes if need be. One query sees one edition."""
    if part not in query.memo:
        query.memo[part] = _if_fresh(query, part, rules) or _made(query, part, rules, build)
    edition: Edition = query.memo[part]
    return edition


def _if_fresh(query: Query, part: str, rules: str) -> Edition | None:
    if query.options.get("refresh"):
        return None
    stamp = derived.stamp(query.store, query.run, rules)
    return derived.find(query.store, query.run, part, lambda facts: _is_fresh(query, facts["stamp"], stamp))


def _made(query: Query, part: str, rules: str, build: Build) -> Edition:
    with _lock_of(query.run.collection(query.store, part).full_name):
        if edition := _if_fresh(query, part, rules):  # another thread has just made it
            return edition
        stamp = derived.stamp(query.store, query.run, rules)
        return derived.make(
            query.store, query.run, part, lambda draft: build(draft, stamp["stored"]) | {"stamp": stamp}
        )


def _lock_of(collection: str) -> Lock:
    with _GUARD:
        return _LOCKS.setdefault(collection, Lock())


def _is_fresh(query: Query, old: Document, new: Document) -> bool:
    if query.run.state in ACTIVE and new["stored"] >= LARGE:
        same = all(old[key] == new[key] for key in ("rules", "revision"))
        return same and new["stored"] < GROWTH * old["stored"]
    return old == new
