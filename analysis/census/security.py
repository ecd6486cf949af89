"""Adoption of security policies by rank band. Bot walls are left out."""

from analysis import lexicon
from analysis.base import Column, Pipeline, Query
from analysis.census.summary import Summarised, passes
from analysis.census.summary.stages import count_if, share, shown


def band_names() -> list[str]:
    firsts = [1, *(last + 1 for last in passes.BANDS)]
    return [
        "all",
        *(f"{first:,}-{last:,}" for first, last in zip(firsts, passes.BANDS, strict=False)),
        f"{firsts[-1]:,}+",
    ]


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

    def pipeline(self, query: Query) -> Pipeline:
        rules = lexicon.table("policies")["policies"]
        return [
            {"$match": {"part": "policy"}},
            {"$unwind": {"path": "$verdicts", "includeArrayIndex": "policy"}},
            {"$match": {"verdicts": {"$ne": None}}},
            {"$set": {"band": [0, {"$add": ["$band", 1]}]}},
            {"$unwind": "$band"},
            {
                "$group": {
                    "_id": {"band": "$band", "policy": "$policy"},
                    "of": {"$sum": "$sites"},
                    "present": count_if({"$gte": ["$verdicts", 1]}, "$sites"),
                    "valid": count_if({"$eq": ["$verdicts", 2]}, "$sites"),
                }
            },
            {"$sort": {"_id.band": 1, "_id.policy": 1}},
            *query.limit,
            shown(
                policy={"$arrayElemAt": [[rule["title"] for rule in rules], "$_id.policy"]},
                name={"$arrayElemAt": [[rule["name"] for rule in rules], "$_id.policy"]},
                band={"$arrayElemAt": [band_names(), "$_id.band"]},
                of="$of",
                sites="$present",
                present="$present",
                present_share=share("$present", "$of"),
                valid="$valid",
                valid_share=share("$valid", "$of"),
            ),
        ]


ANALYSIS = Security()
