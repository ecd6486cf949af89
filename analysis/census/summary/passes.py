"""The aggregations that read every result of a census, once, to make its summary."""

import re
from collections import Counter, defaultdict
from typing import Any

from pymongo.collection import Collection

from analysis import lexicon, masking
from analysis.base import Pipeline
from analysis.census.summary.screen import screen
from analysis.census.summary.stages import EXAMPLES, HOP_HEADERS, IS_HTTPS, among, count_if, lowered, matches
from core.store.connections import Document

KEPT_WHOLE = 20_000  # the summary of a run with no more results than this leaves nothing out
SAMPLE = 20_000
SLICES = 2  # an aggregation uses one core, so the main pass is cut into this many
BANDS = [100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000]
_FRAME = len(": \r\n")
POSITION_DIGITS = 13  # an example is its position and its domain in one string, which is cheap to compare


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
    last = results.find_one({}, ["_id"], sort=[("_id", -1)]) or {"_id": 0}
    positions = list(range(0, last["_id"] + 1, last["_id"] // SAMPLE + 1))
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


def values(folded: list[str], hints: list[str], part: int) -> Pipeline:
    """Each name with each of its values, in order, in one slice of the results.

    Values of the `folded` names become null, unless one of `hints` fits.
    """
    name, value = {"$toLower": {"$first": "$line"}}, {"$last": "$line"}
    rules = lexicon.table("headers")
    # The anchored patterns stay apart from the hints, which PCRE then tries only at their first characters.
    notable = matches(value, screen([rules["remarkable"], *hints], rules["dull"]))
    standard = among(name, [each for each in folded if each in lexicon.words("standard_headers")])
    wordy = {"$cond": [standard, matches(value, rules["words_in_standard"]), matches(value, rules["words_in_custom"])]}
    kept = {
        "$or": [
            {"$not": among(name, folded)},
            {"$cond": [matches(value, rules["ids"]), False, {"$or": [wordy, notable]}]},
        ]
    }
    final = {"$lt": ["$place", "$finals"]}
    return [
        {"$match": {"outcome": "ok", "$expr": {"$eq": [{"$mod": ["$_id", SLICES]}, part]}}},
        *_lines(),
        {
            "$group": {
                "_id": {"name": name, "value": {"$cond": [kept, value, None]}},
                "lines": {"$sum": 1},
                "finals": count_if(final),
                "sites": count_if({"$lt": ["$place", "$firsts"]}),
                "bytes": count_if(final, {"$strLenBytes": value}),
                "examples": {"$minN": {"input": "$site", "n": EXAMPLES}},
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
    repeats = _let(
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
    site = {"$concat": [{"$toString": {"$add": ["$_id", 10 ** (POSITION_DIGITS - 1)]}}, "$domain"]}
    head = {"site": site, "firsts": firsts, "finals": finals, "line": {"$concatArrays": parts}}
    lines = _let("all", lowered("$headers"), _let("distinct", distinct, head))
    as_stored = {"site": site, "firsts": count, "finals": count, "line": "$headers"}  # most heads, and far cheaper
    return [
        {"$replaceWith": {"$cond": [{"$and": [{"$not": "$hops"}, no_repeats]}, as_stored, lines]}},
        {"$unwind": {"path": "$line", "includeArrayIndex": "place"}},
    ]


def _let(name: str, value: Any, body: Any) -> Document:
    return {"$let": {"vars": {name: value}, "in": body}}


def policies() -> Pipeline:
    """Sites by rank band and by verdicts: one for each policy, 0 if absent, 1 if present, 2 if valid.

    Each policy line shrinks to a number. Many sites share their numbers, so verdicts come after grouping by them.
    """
    rules = lexicon.table("policies")["policies"]
    tests: dict[str, list[str]] = {}
    for rule in rules:
        patterns = [*tests.get(rule["name"], ()), *(rule[key] for key in ("present", "valid") if key in rule)]
        tests[rule["name"]] = patterns
    name = {"$toLower": {"$first": "$$this"}}
    relevant = {"$filter": {"input": "$headers", "cond": among(name, list(tests))}}
    bands = [{"case": {"$gt": ["$rank", last]}, "then": band} for band, last in enumerate(BANDS, 1)]
    alike = {
        "band": {"$switch": {"branches": bands[::-1], "default": 0}},
        "https": IS_HTTPS,
        "codes": {"$map": {"input": relevant, "in": _code(name, tests)}},
    }
    verdicts = [_verdict(rule, tests) for rule in rules]
    return [
        {"$match": {"outcome": "ok", "challenged": {"$ne": True}}},
        {"$group": {"_id": alike, "sites": {"$sum": 1}}},
        {"$group": {"_id": {"band": "$_id.band", "verdicts": verdicts}, "sites": {"$sum": "$sites"}}},
    ]


def _code(name: Document, tests: dict[str, list[str]]) -> Document:
    """A line as a number: a hundred times its name's place in `tests`, plus a bit for each pattern that it fits."""
    branches = []
    for place, patterns in enumerate(tests.values()):
        bits = [{"$cond": [matches({"$last": "$$this"}, each, "i"), 1 << bit, 0]} for bit, each in enumerate(patterns)]
        branches.append({"case": {"$eq": ["$$place", place]}, "then": {"$add": [100 * place, *bits]}})
    return _let("place", {"$indexOfArray": [list(tests), name]}, {"$switch": {"branches": branches}})


def _verdict(rule: Document, tests: dict[str, list[str]]) -> Document:
    """A cookie flag is null for a site that sets no cookie."""
    patterns, first = tests[rule["name"]], 100 * list(tests).index(rule["name"])
    codes = range(first, first + 2 ** len(patterns))

    def each(pattern: str, lines: Any = "$$own") -> Document:
        fitting = [code for code in codes if (code - first) >> patterns.index(pattern) & 1]
        return {"$map": {"input": lines, "in": {"$in": ["$$this", fitting]}}}

    judged = each(
        rule.get("valid") or rule["present"], {"$slice": ["$$own", 1]} if rule["rule"] == "first" else "$$own"
    )
    valid: Document = {"$anyElementTrue" if rule["rule"] == "any" else "$allElementsTrue": [judged]}
    verdict: Document = {"$cond": [{"$and": ["$_id.https", valid]} if rule.get("https_only") else valid, 2, 1]}
    if "present" in rule:
        verdict = {"$cond": [{"$anyElementTrue": [each(rule["present"])]}, verdict, 0]}
    own = {"$filter": {"input": "$_id.codes", "cond": {"$in": ["$$this", list(codes)]}}}
    return _let("own", own, {"$cond": [{"$size": "$$own"}, verdict, None if "present" in rule else 0]})


def outcomes() -> Pipeline:
    """Sites by everything that `outcomes` tells apart."""
    found = {"$regexFind": {"input": "$error", "regex": lexicon.table("headers")["reasons"]}}
    reason = _let("found", found, {"$ifNull": ["$$found.match", "other"]})
    key = {
        "outcome": "$outcome",
        "reason": {"$cond": ["$error", reason, None]},
        "status": "$status",
        "redirects": {"$size": {"$ifNull": ["$hops", []]}},
        "https": IS_HTTPS,
        "verified": "$tls.verified",
        "legacy": "$tls.legacy",
        "challenged": "$challenged",
    }
    return [{"$group": {"_id": key, "sites": {"$sum": 1}}}]
