"""The aggregations that read every result of a census, once, to make its summary."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from pymongo.collection import Collection

from trawl.analysis import lexicon, masking
from trawl.analysis.base import Pipeline
from trawl.analysis.census.counting import EXAMPLES, HOP_HEADERS, IS_HTTPS, SITE, among, count_if, let, lowered, matches
from trawl.core.store.connections import Document

KEPT_WHOLE = 20_000  # the summary of a run with no more results than this leaves nothing out
SAMPLE = 20_000
AT_ONCE = 2  # an aggregation uses one core, so the main pass is cut into stretches, of which this many run together
STRETCH, MAX_STRETCHES = 50_000, 8  # more would show progress more finely, but each holds memory until the end
_FRAME = len(": \r\n")
# An example is one string, which is cheap to compare: FINAL or IN_HOP, then its position, then its domain.
FINAL, IN_HOP, POSITION_DIGITS = "1", "2", 13


def names() -> Pipeline:
    return [
        {"$project": {"_id": 0, "names": 1}},
        {"$unwind": "$names"},
        {"$group": {"_id": "$names", "sites": {"$sum": 1}}},
        {"$sort": {"sites": -1}},
    ]


def nearly_unique(results: Collection[Document], count: int) -> list[str]:
    """The names whose values are mostly ids or dates, by a sample that is the same each time."""
    if count <= KEPT_WHOLE:
        return []
    lines: Counter[str] = Counter()
    distinct = defaultdict(set)
    last = _last_position(results)
    if count <= last // 2:  # as in a slice, where evenly spaced positions would mostly be missing
        positions = [each["_id"] for each in results.find({}, ["_id"]).sort("_id")][:: count // SAMPLE + 1]
    else:
        positions = list(range(0, last + 1, last // SAMPLE + 1))
    for result in results.find({"_id": {"$in": positions}}, ["headers", "hops.headers"], batch_size=200):
        for head in (result, *result.get("hops", ())):
            for name, value in {(name.lower(), value) for name, value in head.get("headers", ())}:
                lines[name] += 1
                distinct[name].add(hash(value))
    kept = re.compile(lexicon.table("headers")["always_kept"]).search
    return sorted(
        name
        for name, seen in lines.items()
        if len(distinct[name]) > max(4, 0.3 * seen) and not kept(name) and not masking.names_a_secret(name)
    )


def stretches(results: Collection[Document], count: int) -> list[Document]:
    """Conditions on `_id` that cut the results into equal parts. The last is open, for a run that is still going."""
    parts = min(MAX_STRETCHES, AT_ONCE * (1 + count // (AT_ONCE * STRETCH)))
    starts = [_last_position(results) * part // parts for part in range(parts)]
    return [*({"$gte": start, "$lt": stop} for start, stop in pairwise(starts)), {"$gte": starts[-1]}]


def _last_position(results: Collection[Document]) -> int:
    return int((results.find_one({}, ["_id"], sort=[("_id", -1)]) or {"_id": 0})["_id"])


def values(folded: list[str], hints: list[str], stretch: Document) -> Pipeline:
    """Each name with each of its values, in order, in one stretch of the results.

    Values of the `folded` names become null, unless one of `hints` fits.
    """
    name, value = {"$toLower": {"$first": "$line"}}, {"$last": "$line"}
    rules = lexicon.table("headers")
    # The anchored patterns stay apart from the hints, which PCRE then tries only at their first characters.
    notable = matches(value, screen([rules["remarkable"], *hints], rules["dull"]))
    standard = among(name, [each for each in folded if each in lexicon.words("standard_headers")])
    in_standard, in_custom = (
        matches(value, "|".join(rules[key] for key in (words, "encoded", "machine")))
        for words in ("words_in_standard", "words_in_custom")
    )
    wordy = {"$cond": [standard, in_standard, in_custom]}
    kept = {
        "$or": [
            {"$not": among(name, folded)},
            {"$cond": [matches(value, rules["ids"]), False, {"$or": [wordy, notable]}]},
        ]
    }
    final = {"$lt": ["$place", "$finals"]}
    in_hop = {"$concat": [IN_HOP, {"$substrBytes": ["$site", 1, -1]}]}
    return [
        {"$match": {"outcome": "ok", "_id": stretch}},
        *_lines(),
        {
            "$group": {
                "_id": {"name": name, "value": {"$cond": [kept, value, None]}},
                "lines": {"$sum": 1},
                "finals": count_if(final),
                "sites": count_if({"$lt": ["$place", "$firsts"]}),
                "bytes": count_if(final, {"$strLenBytes": value}),
                "examples": {"$minN": {"input": {"$cond": [final, "$site", in_hop]}, "n": EXAMPLES}},
            }
        },
        {
            "$project": {
                "sites": 1,
                "hop_sites": {"$subtract": ["$lines", "$finals"]},
                "bytes": {
                    "$add": ["$bytes", {"$multiply": ["$finals", {"$add": [{"$strLenBytes": "$_id.name"}, _FRAME]}]}]
                },
                "examples": 1,
            }
        },
        {"$sort": {"_id": 1}},
    ]


def _lines() -> Pipeline:
    """A document a line: first the final head's distinct lines, then its repeats, then what only the hops have.

    So a line's `place` says whether it counts a site, and whether it counts bytes.
    """
    # Only a head with fewer names than lines can repeat one.
    count = {"$size": "$headers"}
    no_repeats = {"$eq": [{"$size": "$names"}, count]}
    distinct = {"$cond": [no_repeats, "$$all", {"$setUnion": "$$all"}]}
    neighbours = {"$zip": {"inputs": ["$$sorted", {"$concatArrays": [[None], "$$sorted"]}]}}
    twins = {"$filter": {"input": neighbours, "cond": {"$eq": [{"$first": "$$this"}, {"$last": "$$this"}]}}}
    repeats = let(
        "sorted",
        {"$sortArray": {"input": "$$all", "sortBy": 1}},
        {"$map": {"input": twins, "in": {"$first": "$$this"}}},
    )
    firsts, finals = {"$size": "$$distinct"}, {"$size": "$$all"}
    parts = [
        "$$distinct",
        {"$cond": [{"$lt": [firsts, finals]}, repeats, []]},
        {"$cond": ["$hops", {"$setDifference": [lowered(HOP_HEADERS), "$$all"]}, []]},
    ]
    site = {"$concat": [{"$toString": {"$add": ["$_id", 10 ** (POSITION_DIGITS - 1)]}}, SITE]}
    head = {"site": site, "firsts": firsts, "finals": finals, "line": {"$concatArrays": parts}}
    lines = let("all", lowered("$headers"), let("distinct", distinct, head))
    as_stored = {"site": site, "firsts": count, "finals": count, "line": "$headers"}  # most heads, and far cheaper
    return [
        {"$replaceWith": {"$cond": [{"$and": [{"$not": "$hops"}, no_repeats]}, as_stored, lines]}},
        {"$unwind": {"path": "$line", "includeArrayIndex": "place"}},
    ]


def outcomes() -> Pipeline:
    """Sites by everything that `outcomes` tells apart."""
    found = {"$regexFind": {"input": "$error", "regex": lexicon.table("headers")["reasons"]}}
    reason = let("found", found, {"$ifNull": ["$$found.match", "other"]})
    key = {
        "outcome": "$outcome",
        "reason": {"$cond": ["$error", reason, None]},
        "status": "$status",
        "redirects": {"$size": {"$ifNull": ["$hops", []]}},
        "https": IS_HTTPS,
        "verified": "$tls.verified",
        "incomplete": "$tls.incomplete",
        "legacy": "$tls.legacy",
        "challenged": "$challenged",
    }
    return [{"$group": {"_id": key, "sites": {"$sum": 1}}}]


_ATOMS = re.compile(r"\\.|\[(?:\\.|[^]])+]|.").findall
_COMMONEST = [" ", r"\.", "h", "-", "=", "/", ":", "_"]  # in header values


def screen(hints: list[str], dull: str) -> str:
    """Matches where one of the hints does, outside the stretches that `dull` matches.

    PCRE tries branches in turn. So those that begin alike share that beginning, the commonest ones come first, and
    (*PRUNE) saves trying the others. No two beginnings may therefore overlap; a class such as [=:] is taken apart.
    """
    rests = defaultdict(list)
    for first, rest in _branches(dull):
        rests[first].append(f"{rest}(*SKIP)(*FAIL)")
    for first, rest in _branches("|".join(hints)):
        rests[first].append(rest)
    firsts = [first for first in dict.fromkeys([*_COMMONEST, *sorted(rests)]) if first in rests]
    return "|".join(f"{first}(*PRUNE)(?:{'|'.join(dict.fromkeys(rests[first]))})" for first in firsts)


def _branches(pattern: str) -> Iterator[tuple[str, str]]:
    """Each one's first character, and its rest."""
    depth = 0
    branches: list[list[str]] = [[]]
    for atom in _ATOMS(pattern):
        depth += {"(": 1, ")": -1}.get(atom, 0)
        if atom == "|" and not depth:
            branches.append([])
        else:
            branches[-1].append(atom)
    for first, *rest in branches:
        listed = first.startswith("[") and not first.startswith("[^")
        for character in _ATOMS(first[1:-1]) if listed else [first]:
            yield character, "".join(rest)
