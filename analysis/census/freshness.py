"""Decides when what is derived from a census, its summary or an index, must be made again."""

from collections.abc import Callable
from threading import Lock
from weakref import WeakValueDictionary

from pymongo.collection import Collection

from analysis.base import Query
from core.store import derived
from core.store.connections import Document
from core.store.derived import Edition
from core.store.runs import ACTIVE

LARGE = 50_000  # results, from which on deriving takes long enough to be worth a word, and worth keeping a while
GROWTH = 1.1  # a large run that is still going keeps what was derived until it has grown by this much
_LOCKS: "WeakValueDictionary[str, Lock]" = WeakValueDictionary()
_GUARD = Lock()


def if_fresh(query: Query, part: str, rules: str) -> Edition | None:
    """The facts of a part, unless it has to be made first. This never takes long."""
    if part not in query.memo:
        facts = derived.facts(query.store, query.run, part)
        if facts is None or query.options.get("refresh"):
            return None
        if not _is_fresh(query, facts["stamp"], derived.stamp(query.store, query.run, rules)):
            return None
        query.memo[part] = facts
    known: Edition = query.memo[part]
    return known


def made_fresh(query: Query, part: str, rules: str, build: Callable[[Collection[Document], int], Document]) -> Edition:
    """The facts of a part, which `build(draft, results)` makes if need be. One query sees one edition of a part."""
    if facts := if_fresh(query, part, rules):
        return facts
    with _lock_of(query.run.collection(query.store, part).full_name):
        if facts := if_fresh(query, part, rules):  # another thread has just made it
            return facts
        stamp = derived.stamp(query.store, query.run, rules)
        facts = derived.replace(
            query.store, query.run, part, lambda draft: build(draft, stamp["stored"]) | {"stamp": stamp}
        )
    query.memo[part] = facts
    return facts


def _lock_of(collection: str) -> Lock:
    with _GUARD:
        return _LOCKS.setdefault(collection, Lock())


def _is_fresh(query: Query, old: Document, new: Document) -> bool:
    if query.run.state in ACTIVE and new["stored"] >= LARGE:
        same = all(old[key] == new[key] for key in ("rules", "revision"))
        return same and new["stored"] < GROWTH * old["stored"]
    return old == new
