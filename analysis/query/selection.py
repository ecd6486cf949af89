"""The records that a query selects: their number, their pages, and the slice that they make."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property
from itertools import islice
from typing import Any

from analysis.base import Column, Query, coverage
from analysis.query.parser import Value
from analysis.query.terms import Compiled, all_of
from analysis.slices import Slice
from core.chunks import chunked
from core.entries import key_of
from core.errors import InputError
from core.net import urls
from core.store import derived
from core.store.connections import Document
from core.store.runs import Run

INDEXED_FROM = 20_000  # results; a smaller run is not worth another open file
AT_ONCE = 500


class Selection:
    """Has MongoDB run the filter on a run's results. A kind of job may have a subclass, as `SELECTION` in `selection`.

    A record's key is its `_id`. Records come in the order of the list, or else of their URLs.
    """

    columns: Sequence[Column] = (
        Column("domain"),
        Column("url", "url"),
        *map(Column, ("outcome", "status", "title")),
    )

    def __init__(self, query: Query, compiled: Compiled) -> None:
        self.query, self.compiled = query, compiled
        self.store, self.run = query.store, query.run
        self.results = self.run.collection(self.store)

    @cached_property
    def count(self) -> int:
        return self.results.count_documents(self.compiled.filter) if self.compiled.conditions else self.whole

    @cached_property
    def whole(self) -> int:
        """The number of records that the query is asked of."""
        return self.results.estimated_document_count()

    def keys(self, *, after: int | None = None, skip: int = 0, top: int = 0) -> Iterator[int]:
        """A page of keys; with `top` 0, all. `after`, the last key of the page before, costs nothing however deep."""
        conditions, order = [self.compiled.filter], ["_id"]
        if not self._is_of_a_list:
            order = ["url", "_id"]
            self._index(*order)
        if after is not None:
            conditions.append(self._following(after))
        cursor = self.results.find(all_of(conditions), ["_id"], skip=skip, limit=top, allow_disk_use=True)
        return (each["_id"] for each in cursor.sort([(field, 1) for field in order]))

    def rows(self, keys: Iterator[int]) -> Iterator[Document]:
        """A brief row for each key, with the fields of `columns`."""
        for piece in chunked(keys, AT_ONCE):
            found = {each["_id"]: each for each in self.results.find({"_id": {"$in": piece}}, self.projection())}
            yield from (self.row(found[key]) for key in piece if key in found)

    def projection(self) -> Document:
        return {column.key: True for column in self.columns}

    def row(self, result: Document) -> Document:
        return {column.key: result.get(column.key) for column in self.columns}

    def notes(self) -> list[str]:
        """What the query could not check."""
        notes = [
            f"What {term.name}: asks is not recorded for {count:,} of the results, so they match neither way"
            for term in self.compiled.terms
            if term.unrecorded and (count := self.results.count_documents(term.unrecorded))
        ]
        caveats = (term.caveat(clause.values, self.query) for clause, term in self.compiled.clauses if term.caveat)
        return list(dict.fromkeys([*notes, *filter(None, caveats)]))

    def coverage(self) -> str:
        return coverage(self.store, self.run)

    def slice(self) -> Slice:
        """For reading the records."""
        return self._slice(filter=self.compiled.filter)

    @contextmanager
    def for_analyses(self, *, keep: bool = False) -> Iterator[Slice]:
        """A slice that can be analysed within the block; with `keep`, for a day after it too."""
        yield self.slice()

    def only(self, keys: Sequence[int]) -> Slice:
        """The slice of some keys, for reading their records."""
        return self._as_slice(size=len(keys), whole=len(keys), keys=keys, filter={"_id": {"$in": list(keys)}})

    def look_up(self, subject: str) -> list[int]:
        """The keys of the records that a domain or a URL names, the likeliest first."""
        if self._is_of_a_list:
            self._index("domain")
            return self._keys_where({"domain": domain_of(subject)})
        self._index("url", "_id")
        for url in spellings(subject, self.run):
            if keys := self._keys_where({"url": url}):
                return sorted(keys, key=lambda key: key != key_of(url))
        return []

    def details(self, record: Document) -> Document:
        """What `show` adds to an exported record."""
        return {}

    @property
    def _is_of_a_list(self) -> bool:
        return "seeds" not in self.run.source

    def _keys_where(self, matching: Document) -> list[int]:
        return sorted(each["_id"] for each in self.results.find(matching, ["_id"]))

    def _index(self, *names: str) -> None:
        if self.whole >= INDEXED_FROM:
            derived.index(self.results, *names)

    def _following(self, key: int) -> Document:
        if self._is_of_a_list:
            return {"_id": {"$gt": key}}
        last = self.results.find_one({"_id": key}, ["url"])
        if last is None:
            raise no_such_key(key)
        return {"url": {"$gte": last["url"]}, "$nor": [{"url": last["url"], "_id": {"$lte": key}}]}

    def _slice(self, **given: Any) -> Slice:
        return self._as_slice(size=self.count, whole=self.whole, notes=tuple(self.notes()), **given)

    def _as_slice(self, **given: Any) -> Slice:
        run = {each.name: getattr(self.run, each.name) for each in fields(Run)}
        return Slice(**run, where=self.compiled.text.strip(), **given)


def page(keys: Iterator[int], skip: int, top: int) -> Iterator[int]:
    return islice(keys, skip, skip + top if top else None)


def no_such_key(key: int) -> InputError:
    return InputError(f"no page follows {key}, which is not the key of a record")


def domain_of(subject: str) -> str:
    from core.net.names import to_domain

    return to_domain(subject.strip()) or subject.strip().lower()


def spellings(typed: str, run: Run) -> list[str]:
    """The URLs that a user may mean, the likeliest first. A path is on the site of a seed."""
    typed = typed.strip().strip("<>")
    if typed.startswith("/"):
        moved = [move["to"] for move in run.details.get("moved", {}).values()]
        meant = [urls.resolve(typed, start) for start in (*moved, *run.source.get("seeds", ()))]
    else:
        meant = [
            urls.resolve(each) for each in ([typed] if "://" in typed else [f"https://{typed}", f"http://{typed}"])
        ]
    return list(dict.fromkeys(filter(None, meant)))


def urls_meant(value: Value, query: Query) -> list[str]:
    """The `spellings` of a term's value. Raises ValueError if there are none."""
    if meant := spellings(value.text, query.run):
        return meant
    raise ValueError(f"'{value.text}' is neither a URL nor a path that begins with /")
