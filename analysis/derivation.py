"""Derived data: what is worked out from a run's results at first use, and kept until its key changes.

class Policies(Derivation):
    name = "policies"

    def build(self, query, draft): ...

POLICIES.of(query).collection
"""

import hashlib
import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache
from threading import Lock
from typing import NamedTuple
from weakref import WeakValueDictionary

from pymongo.collection import Collection

from trawl.analysis.base import Query
from trawl.analysis.slices import Slice
from trawl.core import kinds
from trawl.core.store import derived
from trawl.core.store.connections import Document, Store
from trawl.core.store.derived import Edition, Key
from trawl.core.store.runs import ACTIVE, Run

LARGE = 50_000  # results, from which on deriving takes long enough to be worth a word, and worth keeping a while
GROWTH = 1.1  # a large run that is still going keeps what was derived until it has grown by this much
_DECIDING = ("analysis", "core", "jobs", "values")  # the parts of Trawl whose code can change derived data
_LOCKS: "WeakValueDictionary[str, Lock]" = WeakValueDictionary()
_GUARD = Lock()


class EditionDraft(NamedTuple):
    """What a derivation is to fill."""

    collection: Collection[Document]  # empty, and read by nobody until it is whole
    results: int  # the number that the run has
    against: Run | None  # the earlier run of a comparison


class Derivation(ABC):
    """One kind of derived data. Its job's `derivations` lists it, so a run and a name are enough to find it."""

    name: str  # also that of its collection, among the run's

    @abstractmethod
    def build(self, query: Query, draft: EditionDraft) -> Document:
        """Fill the draft from the results of the query's run, and return the facts about the whole."""

    def rules(self, query: Query) -> object:
        """What else it depends on than the runs and the code, as plain values."""
        return None

    def serves(self, query: Query) -> bool:
        """Whether questions about this run alone read it."""
        return True

    def may_lag(self, query: Query) -> bool:
        """Whether an edition that is made now may leave out results that are stored."""
        return False

    def kept(self, query: Query) -> Edition | None:
        """A fresh edition, if there is one already."""
        key = key_of(query.store, query.run, self._all_rules(query, None))
        return query.memo.get(self.name) or _find(query, self.name, key)

    def of(self, query: Query, against: Run | None = None) -> Edition:
        """A fresh edition, which is made if need be. One query sees one edition, however fast the run grows."""
        part = f"{self.name}-{against.id}" if against else self.name
        return query.once(part, lambda: self._fresh(query, part, against))

    def _fresh(self, query: Query, part: str, against: Run | None) -> Edition:
        store, run = query.store, query.run
        rules = self._all_rules(query, against)
        if edition := _find(query, part, key_of(store, run, rules)):
            return edition
        with _lock_of(f"{store.db.name}.{run.collection_name(part)}"):
            key = key_of(store, run, rules)  # while this thread waited, another may have made it
            return _find(query, part, key) or derived.make(
                store, run, part, key, lambda draft: self.build(query, EditionDraft(draft, key.stored, against))
            )

    def _all_rules(self, query: Query, against: Run | None) -> object:
        return self.rules(query), self.may_lag(query), against and key_of(query.store, against).digest


def key_of(store: Store, run: Run, rules: object = None) -> Key:
    """The key of all derived data: the run's results, Trawl's code, that of the run's plug-in, and any `rules`."""
    if isinstance(run, Slice) and run.cut_from:  # the names of its collections stand for its members
        return key_of(store, run.cut_from, rules)._replace(stored=run.size)
    return derived.key_of(store, run, hash_of_rules(run.kind, rules))


def hash_of_rules(kind: str, rules: object) -> str:
    code = _hash_of_trawl(), _hash_of_plugin(kind)
    return hashlib.sha256(repr((code, rules)).encode()).hexdigest()[:16]


def _find(query: Query, part: str, key: Key) -> Edition | None:
    if query.options.get("refresh"):
        return None
    return derived.find(query.store, query.run, part, lambda kept: _is_fresh(query.run, kept, key))


def _is_fresh(run: Run, kept: Key, now: Key) -> bool:
    if run.state in ACTIVE and now.stored >= LARGE:
        return (kept.rules, kept.revision) == (now.rules, now.revision) and now.stored < GROWTH * kept.stored
    return kept == now


def _lock_of(collection: str) -> Lock:
    with _GUARD:
        return _LOCKS.setdefault(collection, Lock())


@cache
def _hash_of_trawl() -> str:
    [package] = sys.modules["trawl"].__path__
    return hash_of_code([os.path.join(package, part) for part in _DECIDING], (".py", ".toml", ".txt"))


@cache
def _hash_of_plugin(kind: str) -> str:
    """A hash of the plug-in's module, or of the whole package that has it. Empty if the job is no plug-in."""
    if kind in kinds.BUILT_IN or not kinds.find(kind):
        return ""
    top = sys.modules[kinds.modules()[kind].partition(".")[0]]
    paths = getattr(top, "__path__", None) or [str(top.__file__)]
    return hash_of_code(list({*map(os.path.realpath, paths)}))  # PYTHONPATH may list a namespace package again


def hash_of_code(paths: list[str], suffixes: tuple[str, ...] = (".py",)) -> str:
    """Hash these files and folders. Only content counts, so that all machines with the same code agree."""
    digest = hashlib.sha256()
    for file in sorted(file for path in paths for file in _files(path) if file.endswith(suffixes)):
        with open(file, "rb") as stream:
            digest.update(stream.read())
            if kinds.STARTED < os.fstat(stream.fileno()).st_mtime <= time.time():
                digest.update(str(kinds.STARTED).encode())  # this process may still run the code from before the edit
    return digest.hexdigest()


def _files(path: str) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names if not name.startswith("."))
