"""Makes the summary of a census. Secrets are masked on the way in, so nothing that reads it can show one."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, islice
from multiprocessing.pool import ThreadPool

from pymongo.collection import Collection
from pymongo.command_cursor import CommandCursor

from analysis import masking
from analysis.base import Pipeline
from analysis.census.summary import cdns, lines, passes
from analysis.census.summary.lines import Detects
from analysis.census.summary.stages import EXAMPLES
from core.store.connections import Document, insert_new
from core.store.derived import BATCH, save

MAX_NAMES = 200_000  # the commonest names whose counts are held in memory
MAX_FINDS = 20  # of one detector in one value


def build(results: Collection[Document], summary: Collection[Document], detectors: Mapping[str, Detects]) -> Document:
    """Fill an empty collection, and return the facts about the whole."""
    count = results.estimated_document_count()
    hints = [detector.hint() for detector in detectors.values() if detector.hint()]
    name_sites: dict[str, int] = {}

    def save_counts(part: str, pipeline: Pipeline) -> list[Document]:
        rows = [{"part": part, **row["_id"], "sites": row["sites"]} for row in _run(results, pipeline)]
        save(summary, rows)
        return rows

    with ThreadPool(passes.SLICES + 1) as pool:  # unlike an executor, it lets Ctrl-C leave at once
        names = pool.apply_async(lambda: save(summary, _name_rows(_run(results, passes.names()), name_sites)))
        folded = passes.nearly_unique(results, count)
        slices = pool.map(lambda part: _run(results, passes.values(folded, hints, part)), range(passes.SLICES))
        names.get()
        # MongoDB counts the CDNs while the detectors work.
        behind_cdns = pool.apply_async(lambda: save(summary, cdns.rows(_run(results, cdns.pipeline()))))
        _save_meanwhile(pool, summary, _value_rows(_added_up(slices), detectors, name_sites))
        indexed = pool.apply_async(summary.create_index, ([("part", 1), ("name", 1)],))
        summary.aggregate(_totals_by_name(summary.name), allowDiskUse=True)
        behind_cdns.get()
        outcomes = save_counts("outcome", passes.outcomes())  # last, to keep a growing run's shares under the whole
        indexed.get()
    total = sum(row["sites"] for row in outcomes)
    answered = sum(row["sites"] for row in outcomes if row["outcome"] == "ok")
    return {"covered": min(count, total), "results": total, "answered": answered, "folded": folded}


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
        yield {"_id": f"name {name}", "part": "name", "name": name, "sites": group["sites"]}


def _added_up(slices: Iterable[Iterable[Document]]) -> Iterator[Document]:
    def order(group: Document) -> tuple[str, bool, str]:  # as MongoDB sorts them
        key = group["_id"]
        return key["name"], key["value"] is not None, key["value"] or ""

    for _, (group, *others) in groupby(heapq.merge(*slices, key=order), order):
        for other in others:
            for field in ("sites", "hop_sites", "bytes", "examples"):
                group[field] += other[field]
        first = sorted(set(group["examples"]))[:EXAMPLES]
        yield group | {"examples": [site[passes.POSITION_DIGITS :] for site in first]}


def _value_rows(
    groups: Iterable[Document], detectors: Mapping[str, Detects], name_sites: dict[str, int]
) -> Iterator[Document]:
    for group in groups:
        name, raw = group["_id"]["name"].lower(), group["_id"]["value"]
        counts = {field: group[field] for field in ("sites", "hop_sites", "examples")}
        if raw is None:
            if group["sites"]:
                yield {
                    "part": "value",
                    "name": masking.mask_name(name),
                    "value": None,
                    **counts,
                    "bytes": group["bytes"],
                }
            continue
        sent, spelt = lines.read(name, raw, name_sites.get(name, min(1, group["sites"])))
        row = {"name": sent.name, "value": sent.value, **counts}
        if row["sites"]:
            yield {"part": "value", **row, "bytes": group["bytes"]}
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
