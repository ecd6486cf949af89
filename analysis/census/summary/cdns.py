"""Counts the sites behind each CDN. A site that shows several of a CDN's signs counts once."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from analysis import lexicon
from analysis.base import Pipeline
from analysis.census.counting import EXAMPLES, SITE
from analysis.census.summary.stages import ANSWERED, among
from analysis.query.parser import quote
from core.store.connections import Document


def signs() -> list[tuple[str, str, str]]:
    """Each as its CDN, a header's name, and a pattern for the value, which is empty if the name is enough."""
    return [(cdn, name, sign) for cdn, signs in lexicon.table("finds")["cdns"].items() for name, sign in signs.items()]


def pipeline() -> Pipeline:
    """Sites by the signs that they show. Only the telling part of a value is kept, so there are few groups."""
    name = {"$toLower": {"$first": "$$this"}}
    by_value = {"$filter": {"input": "$headers", "cond": among(name, sorted({n for _, n, sign in signs() if sign}))}}
    any_sign = "|".join(sign for _, _, sign in signs() if sign)
    found = {"$regexFindAll": {"input": {"$last": "$$this"}, "regex": any_sign, "options": "i"}}
    telling = {"$map": {"input": found, "as": "found", "in": "$$found.match"}}
    key = {
        "names": {"$filter": {"input": "$names", "cond": among("$$this", [n for _, n, sign in signs() if not sign])}},
        "values": {"$map": {"input": by_value, "in": [name, telling]}},
    }
    examples = {"$topN": {"sortBy": {"_id": 1}, "output": ["$_id", SITE], "n": EXAMPLES}}
    return [ANSWERED, {"$group": {"_id": key, "sites": {"$sum": 1}, "examples": examples}}]


def rows(groups: Iterable[Document]) -> Iterator[Document]:
    """A row of `servers` for each CDN, from the groups of the pipeline."""
    sites: Counter[str] = Counter()
    headers: defaultdict[str, Counter[str]] = defaultdict(Counter)
    examples: defaultdict[str, list[list[str]]] = defaultdict(list)
    for group in groups:
        shown = set(_shown(group["_id"]))
        for cdn, name in shown:
            headers[cdn][name] += group["sites"]
        for cdn in {cdn for cdn, _ in shown}:
            sites[cdn] += group["sites"]
            examples[cdn] = sorted(examples[cdn] + group["examples"])[:EXAMPLES]
    for cdn, count in sites.items():
        names = sorted(headers[cdn], key=lambda name: (-headers[cdn][name], name))
        row = {"part": "servers", "kind": "cdn", "product": cdn, "version": None, "name": names[0], "signs": names}
        yield row | {"sites": count, "examples": [domain for _, domain in examples[cdn]], "query": f"cdn:{quote(cdn)}"}


def _shown(key: Document) -> Iterator[tuple[str, str]]:
    for cdn, name, sign in signs():
        texts = (text for header, found in key.get("values") or () if header == name for text in found)
        if any(re.search(sign, text, re.IGNORECASE) for text in texts) if sign else name in (key.get("names") or ()):
            yield cdn, name
