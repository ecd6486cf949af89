"""The query terms of a warm run."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.base import Query
from analysis.query import common
from analysis.query.parser import Value
from analysis.query.selection import urls_meant
from analysis.query.terms import Term, all_of, any_of
from analysis.query.values import one_of, text_in
from analysis.warm.cold import UNEXPLAINED
from analysis.warm.failures import FAILED
from analysis.warm.users import using
from core.parse.caches import Cache
from core.store.connections import Document


def _in_last(field: str, condition: object) -> Document:
    """Of the second answer if there is one, and else of the first."""
    return any_of([{"verify": {"$ne": None}, f"verify.{field}": condition}, {"verify": None, field: condition}])


COLD = any_of([_in_last("causes", {"$ne": []}), _in_last("cache", "bypass"), {"verify.cache": "miss"}])
LAST_WAS_A_HIT = _in_last("cache", "hit")


def _cause(value: Value, _query: Query) -> Document:
    if value.text.removeprefix("=").lower() == UNEXPLAINED:
        return all_of([COLD, _in_last("causes", [])])
    return _in_last("causes", text_in(value))


def _unverified(_values: Sequence[Value], query: Query) -> str | None:
    return None if query.run.options.get("verify") else "No second answer is recorded without --verify"


TERMS = [
    common.STATUS,
    common.OUTCOME,
    common.URL,
    replace(common.TITLE, help="A warm run records no titles.", caveat=lambda *_: "A warm run records no titles"),
    common.ERROR,
    Term(
        "cache",
        "cache:miss",
        f"What the cache did with the first request: {', '.join(Cache)}.",
        lambda value, _: {"cache": one_of(value.text, Cache)},
    ),
    Term(
        "verify",
        "verify:miss",
        "What the cache did with the second request, that of --verify.",
        lambda value, _: {"verify.cache": one_of(value.text, Cache)},
        caveat=_unverified,
    ),
    Term("cause", "cause:set-cookie", "Text in a cause for which the URL stays cold.", _cause),
    Term("vary", "vary:cookie", "A header that Vary names.", lambda value, _: {"vary": value.text.lower()}),
    Term(
        "uses",
        "uses:/logo.png",
        "Pages that use this asset, also through style sheets and redirects. It needs --assets.",
        lambda value, query: using(query, urls_meant(value, query)),
    ),
    Term("variant", "variant:mobile", "The name of a --variant.", lambda value, _: {"variant": value.text}),
    common.choice_term(
        "is",
        "is:cold",
        "cold or failed, as the analyses cold and failures list them; page or asset.",
        {"cold": COLD, "failed": FAILED, "page": {"role": "page"}, "asset": {"role": "asset"}},
    ),
    common.TYPE,
    common.BYTES,
    common.MS,
]
