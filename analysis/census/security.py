"""Adoption of security policies by rank band, among the sites that gave a successful answer of their own."""

from bisect import bisect_left

from pymongo.collection import Collection

from analysis.base import Column, Pipeline, Query
from analysis.census import grading
from analysis.census.counting import BANDS
from analysis.census.freshness import LARGE
from analysis.census.grading.adoption import POLICIES
from analysis.census.summary import Summarised, about
from analysis.census.summary.stages import ANSWERED, among, share, shown
from core.store.connections import Document
from core.text import counted

_FIELDS = ("outcome", "status", "challenged", "title", "url", "tls.verified", "rank")
_LEFT_OUT = {"bot-wall": "bot wall", "error-status": "error or block page", "redirect": "unfollowed redirect"}


def band_names() -> list[str]:
    firsts = [1, *(last + 1 for last in BANDS)]
    return [
        "all",
        *(f"{first:,}-{last:,}" for first, last in zip(firsts, BANDS, strict=False)),
        f"{firsts[-1]:,}+",
    ]


def own_answers(sites: int, left_out: dict[str, int]) -> str:
    """States the base of grades and adoption. The keys of `left_out` are those of `why_not_graded`."""
    others = [counted(left_out[key], noun) for key, noun in _LEFT_OUT.items() if left_out.get(key)]
    base = f"Shares are of the {counted(sites, 'site')} with a successful answer of their own"
    return f"{base}; left out: {', '.join(others)}" if others else base


def band_of(record: Document) -> int:
    """The place of a record's rank in `band_names`."""
    return 1 + bisect_left(BANDS, record.get("rank") or 0)


def summary_part(adoption: grading.Adoption) -> Document:
    """The summary's document for records that were added by `band_of`."""
    counts = [
        {"band": band, "policy": policy, **count._asdict()}
        for band in adoption.sites
        for policy, count in enumerate(adoption.counts(band))
        if count.of
    ]
    base = {"sites": adoption.sites.total(), "left_out": dict(adoption.left_out)}
    return {"_id": "policy", "part": "policy", "counts": counts, **base}


def projection() -> Document:
    """What adoption reads of a result, for a pipeline."""
    names = sorted({rule["name"] for rule in POLICIES})
    headers = {"$filter": {"input": "$headers", "cond": among({"$toLower": {"$first": "$$this"}}, names)}}
    return {**dict.fromkeys(_FIELDS, 1), "headers": headers}


def _count(results: Collection[Document]) -> Document:
    pipeline: Pipeline = [ANSWERED, {"$project": {"_id": 0, **projection()}}]
    adoption = grading.Adoption()
    with results.aggregate(pipeline, batchSize=5000) as records:
        for record in records:
            adoption.add(record, band_of(record))
    return summary_part(adoption)


def _counted(query: Query) -> Document:
    """This part of the summary is made when it is first asked for, so that no other analysis waits for it."""
    facts, summary = about(query), query.run.collection(query.store, "summary")
    stamp = {"summary": facts["stamp"], "grading": grading.rules_version()}
    part = summary.find_one({"_id": "policy"})
    if part is None or part.get("stamp") != stamp:
        if facts["answered"] >= LARGE:
            query.say(f"Reading the policies of {facts['answered']:,} sites. It is done once.")
        part = _count(query.run.collection(query.store)) | {"stamp": stamp}
        summary.replace_one({"_id": "policy"}, part, upsert=True)
    return part


class Security(Summarised):
    question = "Who sends HSTS, CSP and the other policies, and are they valid?"
    columns = (
        Column("policy"),
        Column("band", title="ranks"),
        Column("of", "number", "sites"),
        Column("present", "number"),
        Column("present_share", "share", "share"),
        Column("valid", "number"),
        Column("valid_share", "share", "share"),
    )
    top = 0

    def collection(self, query: Query) -> Collection[Document]:
        _counted(query)
        return super().collection(query)

    def pipeline(self, query: Query) -> Pipeline:
        return [
            {"$match": {"part": "policy"}},
            {"$unwind": "$counts"},
            {"$replaceWith": "$counts"},
            {"$set": {"band": [0, "$band"]}},
            {"$unwind": "$band"},
            {
                "$group": {
                    "_id": {"band": "$band", "policy": "$policy"},
                    **{field: {"$sum": f"${field}"} for field in ("of", "present", "valid")},
                }
            },
            {"$sort": {"_id.band": 1, "_id.policy": 1}},
            *query.limit,
            shown(
                policy={"$arrayElemAt": [[rule["title"] for rule in POLICIES], "$_id.policy"]},
                name={"$arrayElemAt": [[rule["name"] for rule in POLICIES], "$_id.policy"]},
                band={"$arrayElemAt": [band_names(), "$_id.band"]},
                of="$of",
                sites="$present",
                present="$present",
                present_share=share("$present", "$of"),
                valid="$valid",
                valid_share=share("$valid", "$of"),
            ),
        ]

    def base(self, query: Query) -> str:
        """Which sites the shares are of, in a sentence."""
        part = _counted(query)
        return own_answers(part["sites"], part["left_out"])

    def coverage(self, query: Query) -> str:
        return f"{super().coverage(query)}. {self.base(query)}"


ANALYSIS = Security()
