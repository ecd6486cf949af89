"""Adoption of security policies by rank band, among the sites that gave a successful answer of their own."""

from bisect import bisect_left

from pymongo.collection import Collection

from trawl.analysis.base import Analysis, Column, Pipeline, Query, script
from trawl.analysis.census import grading
from trawl.analysis.census.counting import ANSWERED, BANDS, among, share, shown
from trawl.analysis.census.flags import REFRESH
from trawl.analysis.census.grading.adoption import POLICIES
from trawl.analysis.derivation import LARGE, Derivation, EditionDraft
from trawl.core.store import derived
from trawl.core.store.connections import Document
from trawl.core.text import counted

BATCH = 5000
_FIELDS = ("domain", "outcome", "status", "challenged", "title", "url", "rank", *grading.TRUST_FIELDS)
_LEFT_OUT = {
    "offsite": "offsite redirect",
    "bot-wall": "bot wall",
    "error-status": "error or block page",
    "redirect": "unfollowed redirect",
}


def band_names() -> list[str]:
    firsts = [1, *(last + 1 for last in BANDS)]
    return [
        "all",
        *(f"{first:,}-{last:,}" for first, last in zip(firsts, BANDS, strict=False)),
        f"{firsts[-1]:,}+",
    ]


def own_answers(sites: int, left_out: dict[str, int]) -> str:
    """The sentence that states the base of grades and adoption.

    The keys of `left_out` are those of `why_not_graded`.
    """
    others = [counted(left_out[key], noun) for key, noun in _LEFT_OUT.items() if left_out.get(key)]
    base = f"Shares are of the {counted(sites, 'site')} with a successful answer of their own"
    return f"{base}; left out: {', '.join(others)}" if others else base


def band_of(record: Document) -> int:
    """The place of a record's rank in `band_names`."""
    return 1 + bisect_left(BANDS, record.get("rank") or 0)


def _to_document(adoption: grading.Adoption) -> Document:
    """The stored document for records that were added by `band_of`."""
    counts = [
        {"band": band, "policy": policy, **count._asdict()}
        for band in adoption.sites
        for policy, count in enumerate(adoption.counts(band))
        if count.of
    ]
    return {"_id": "policy", "part": "policy", "counts": counts}


def projection() -> Document:
    """What adoption reads of a result, for a pipeline."""
    names = sorted({"location", *(rule["name"] for rule in POLICIES)})
    headers = {"$filter": {"input": "$headers", "cond": among({"$toLower": {"$first": "$$this"}}, names)}}
    return {**dict.fromkeys(_FIELDS, 1), "headers": headers}


class PolicyCounts(Derivation):
    """The counts of adoption. They have a pass of their own, so they neither wait for the summary nor hold it up."""

    name = "policies"

    def build(self, query: Query, draft: EditionDraft) -> Document:
        pipeline: Pipeline = [ANSWERED, {"$project": {"_id": 0, **projection()}}]
        adoption, total = grading.Adoption(), draft.results
        with query.run.collection(query.store).aggregate(pipeline, batchSize=BATCH) as records:
            for done, record in enumerate(records):
                adoption.add(record, band_of(record))
                if total >= LARGE and done % BATCH == 0:
                    query.progress("Reading policies", done, max(done, total))
        if total >= LARGE:
            query.progress("Reading policies", total, total)
        derived.save(draft.collection, [_to_document(adoption)])
        return {
            "sites": adoption.sites.total(),
            "left_out": dict(adoption.left_out),
            "without_certificate": adoption.without_certificate,
        }


POLICY_COUNTS = PolicyCounts()


class Security(Analysis):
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
    options = (REFRESH,)
    top = 0

    def collection(self, query: Query) -> Collection[Document]:
        return POLICY_COUNTS.of(query).collection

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
        part = POLICY_COUNTS.of(query)
        base = own_answers(part["sites"], part["left_out"])
        if sites := part["without_certificate"]:
            base += f". For {counted(sites, 'site')} the certificate is not recorded, so HSTS goes by its header alone"
        return base

    def coverage(self, query: Query) -> str:
        return f"{super().coverage(query)}. {self.base(query)}"


ANALYSIS = Security("security")

if __name__ == "__main__":
    script(ANALYSIS)
