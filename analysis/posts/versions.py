"""Asks a query of posts as they once were. No index holds their revisions, so these are read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from trawl.analysis.base import Query
from trawl.analysis.posts import terms
from trawl.analysis.posts.records import to_record
from trawl.analysis.posts.selection import keys_matching
from trawl.analysis.query.parser import Value
from trawl.analysis.query.terms import compile_query
from trawl.core.store.connections import Document
from trawl.core.store.posts import search_index


def matching(query: Query, where: str, versions: Sequence[Document]) -> set[int]:
    """The keys of the posts of which a version matches. A version is a post with the fields of a revision."""

    @cache
    def indexed(place: int) -> Document:
        return search_index.field_of(versions[place])

    def words(value: Value, _query: Query) -> Document:
        phrases = terms.phrases_of(value)
        places = [place for place in range(len(versions)) if any(each.is_in(indexed(place)) for each in phrases)]
        return {"_id": {"$in": places}}

    authors = {version.get("author") for version in versions}
    categories = {name for version in versions for name in version["categories"]}
    conditions = {
        "": words,
        "author": lambda value, _: terms.by_author(value, authors),
        "category": lambda value, query: terms.in_category(value, query, categories),
    }
    asked = [replace(term, condition=conditions.get(term.name, term.condition)) for term in terms.TERMS]
    records = ((place, to_record({}, version) | {"feed": version["feed"]}) for place, version in enumerate(versions))
    places = keys_matching(query.store, compile_query(where, asked, query).filter, records)
    return {versions[place]["_id"] for place in places}
