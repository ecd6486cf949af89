"""Makes the summary of a census. Secrets are masked on the way in, so nothing that reads it can show one."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, islice
from multiprocessing.pool import ThreadPool

from pymongo.collection import Collection
from pymongo.command_cursor import CommandCursor

from trawl.analysis import masking
from trawl.analysis.base import Pipeline, Query
from trawl.analysis.census import references
from trawl.analysis.census.counting import EXAMPLES
from trawl.analysis.census.index import STORED, value_counts
from trawl.analysis.census.summary import lines, passes
from trawl.analysis.census.summary.lines import Detects
from trawl.analysis.derivation import LARGE
from trawl.core.chunks import chunked
from trawl.core.store.connections import Document, insert_new
from trawl.core.store.derived import BATCH, index, save

MAX_NAMES = 200_000  # the commonest names whose counts are held in memory
MAX_FINDS = 20  # of one detector in one value
_COUNTING, _DETECTING = "Counting values", "Looking for finds"


def build(query: Query, summary: Collection[Document], count: int, detectors: Mapping[str, Detects]) -> Document:
    """Fill an empty collection from `count` results, and return the facts about the whole."""
    results = query.run.collection(query.store)
    hints = [detector.hint() for detector in detectors.values() if detector.hint()]
    name_sites: dict[str, int] = {}
    progress = query.progress if count >= LARGE else lambda *_: None

    # Unlike an executor, a pool lets Ctrl-C leave at once.
    with ThreadPool(2) as pool, ThreadPool(passes.AT_ONCE) as counters:
        names = pool.apply_async(lambda: save(summary, _name_rows(_names(query), name_sites)))
        stretches = passes.stretches(results, count)
        progress(_COUNTING, 0, len(stretches))
        folded = passes.nearly_unique(results, count)
        counted = []
        for groups in counters.imap_unordered(
            lambda each: _run(results, passes.values(folded, hints, each)), stretches
        ):
            counted.append(groups)
            progress(_COUNTING, len(counted), len(stretches))
        names.get()
        rest = pool.apply_async(_count_the_rest, (query, summary))
        lines_in_all = sum(name_sites.values())
        added_up = _reporting(_added_up(counted), lambda done: progress(_DETECTING, done, max(done + 1, lines_in_all)))
        _save_meanwhile(pool, summary, _value_rows(added_up, detectors, name_sites, references.secret_of(query)))
        indexed = pool.apply_async(index, (summary, "part", "name"))
        summary.aggregate(_totals_by_name(summary.name), allowDiskUse=True)
        outcomes = rest.get()
        indexed.get()
    progress(_DETECTING, 1, 1)
    total = sum(row["sites"] for row in outcomes)
    answered = sum(row["sites"] for row in outcomes if row["outcome"] == "ok")
    return {"covered": min(count, total), "results": total, "answered": answered, "folded": folded}


def _names(query: Query) -> Iterable[Document]:
    """Each name's sites, the commonest first. A large run's are counted by making the index that queries need."""
    results = query.run.collection(query.store)
    if not STORED.serves(query):
        return _run(results, passes.names())
    by_name: Pipeline = [
        *value_counts("names"),
        {"$project": {"_id": "$value", "sites": True}},
        {"$sort": {"sites": -1}},
    ]
    return _run(STORED.collection(replace(query, progress=lambda *_: None)), by_name)


def _count_the_rest(query: Query, summary: Collection[Document]) -> list[Document]:
    """What MongoDB does on its own core while the detectors work. Returns the rows of outcomes."""
    results = query.run.collection(query.store)
    if STORED.serves(query):
        index(results, "domain")
    # Last, to keep a growing run's shares under the whole.
    outcomes = [{"part": "outcome", **row["_id"], "sites": row["sites"]} for row in _run(results, passes.outcomes())]
    save(summary, outcomes)
    return outcomes


def _reporting(groups: Iterable[Document], report: Callable[[int], None]) -> Iterator[Document]:
    done = 0
    for piece in chunked(groups, BATCH):
        report(done)
        yield from piece
        done += sum(group["sites"] for group in piece)


def _run(results: Collection[Document], pipeline: Pipeline) -> CommandCursor[Document]:
    """Returns when MongoDB has read every result."""
    return results.aggregate(pipeline, allowDiskUse=True, batchSize=5000)


def _save_meanwhile(pool: ThreadPool, summary: Collection[Document], rows: Iterator[Document]) -> None:
    """Each batch is written while the next is made."""
    batch = list(islice(rows, BATCH))
    while batch:
        written = pool.apply_async(insert_new, (summary, batch))
        batch = list(islice(rows, BATCH))
        written.get()


def _name_rows(groups: Iterable[Document], name_sites: dict[str, int]) -> Iterator[Document]:
    for group in groups:
        name = masking.mask_name(group["_id"])
        if group["sites"] > 1 and len(name_sites) < MAX_NAMES and len(name) < 200:
            name_sites[name] = group["sites"]
        yield {
            "_id": f"name {name}",
            "part": "name",
            "name": name,
            "sites": group["sites"],
            "query": references.name_query(name),
        }


def _added_up(stretches: Iterable[Iterable[Document]]) -> Iterator[Document]:
    def order(group: Document) -> tuple[str, bool, str]:  # as MongoDB sorts them
        key = group["_id"]
        return key["name"], key["value"] is not None, key["value"] or ""

    for _, (group, *others) in groupby(heapq.merge(*stretches, key=order), order):
        for other in others:
            for field in ("sites", "hop_sites", "bytes", "examples"):
                group[field] += other[field]
        yield group | {"examples": sorted(set(group["examples"]))[:EXAMPLES]}


def _value_rows(
    groups: Iterable[Document], detectors: Mapping[str, Detects], name_sites: dict[str, int], key: bytes
) -> Iterator[Document]:
    for group in groups:
        name, raw = group["_id"]["name"].lower(), group["_id"]["value"]
        finals = [site[passes.POSITION_DIGITS :] for site in group["examples"] if site[0] == passes.FINAL]
        examples = finals
        if group["hop_sites"]:
            examples = [site[passes.POSITION_DIGITS - 1 :] for site in sorted(each[1:] for each in group["examples"])]
        tally = {"sites": group["sites"], "hop_sites": group["hop_sites"], "examples": examples}
        # The row of a value is of last responses only.
        as_value = {"part": "value", "bytes": group["bytes"], "examples": finals}
        if raw is None:
            if group["sites"]:
                yield {"name": masking.mask_name(name), "value": None, **tally, **as_value}
            continue
        sent, spelt = lines.read(name, raw, name_sites.get(name, min(1, group["sites"])))
        position = int(group["examples"][0][1 : passes.POSITION_DIGITS])
        line_named = references.line(key, (name, raw), (sent.name, sent.value), position)
        row = {"name": sent.name, "value": sent.value, **tally}
        row["query"] = f"{'sent' if group['hop_sites'] else 'header'}:{line_named}"
        if row["sites"]:
            yield row | as_value | {"query": f"header:{line_named}"}
        decoded = row
        if spelt.encoding:
            text = spelt.value if spelt.name == sent.name else f"{spelt.name}: {spelt.value}"
            decoded = row | {"decoded": text, "encoding": spelt.encoding}
        for part, detector in detectors.items():
            line, fields = (spelt, decoded) if detector.decodes else (sent, row)
            for find in islice(detector.detect(line), MAX_FINDS):
                yield {"part": part, **fields, **find}


def _totals_by_name(summary: str) -> Pipeline:
    commonest = {
        "sortBy": {"folded": 1, "sites": -1, "value": 1},
        "output": {"value": "$value", "examples": "$examples"},
    }
    return [
        {"$match": {"part": "value"}},
        {"$set": {"folded": {"$eq": ["$value", None]}}},
        {
            "$group": {
                "_id": {"$concat": ["name ", "$name"]},
                "bytes": {"$sum": "$bytes"},
                "values": {"$sum": 1},
                "folded": {"$max": "$folded"},
                "commonest": {"$top": commonest},
            }
        },
        {
            "$project": {
                "bytes": 1,
                "values": {"$cond": ["$folded", None, "$values"]},
                "value": {"$cond": ["$folded", None, "$commonest.value"]},
                "examples": "$commonest.examples",
            }
        },
        {"$merge": {"into": summary, "whenNotMatched": "discard"}},
    ]
