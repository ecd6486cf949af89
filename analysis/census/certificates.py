"""Who issues the certificates, what connections use, what is wrong, and what expires soon. It reads every result."""

from collections.abc import Iterable, Iterator
from typing import Any

from analysis import masking
from analysis.base import Analysis, Column, Pipeline, Query
from analysis.census import detector
from analysis.census.counting import EXAMPLES, SITE
from analysis.census.summary.stages import count_if, share, shown, some_of_each
from analysis.query.parser import quote
from core.store.connections import Document

SOON = 30  # days
MAX_SOON = 1000  # sites that are listed one by one
NOT_RECORDED = "not recorded"
OVER_TLS = {"outcome": "ok", "tls": {"$type": "object"}}
_DAY = 24 * 3600 * 1000


def _within(days: int) -> Document:
    return {"$lt": ["$tls.not_after", {"$add": ["$$NOW", days * _DAY]}]}


def _fact(*choices: str) -> Document:
    """A result without a protocol version is from before the facts were kept."""
    return {"$ifNull": [*choices, {"$cond": ["$tls.version", "none given", NOT_RECORDED]}]}


_EXPIRY = {
    "$switch": {
        "branches": [
            {"case": {"$not": "$tls.not_after"}, "then": _fact("$tls.not_after")},
            {"case": {"$lt": ["$tls.not_after", "$fetched_at"]}, "then": "expired when fetched"},
            {"case": _within(0), "then": "expired since"},
            {"case": _within(7), "then": "in under 7 days"},
            {"case": _within(SOON), "then": f"in 7 to {SOON} days"},
            {"case": _within(90), "then": f"in {SOON} to 90 days"},
        ],
        "default": "in over 90 days",
    }
}
_BAD_HOP = {"$in": [False, {"$ifNull": ["$hops.tls.verified", []]}]}
# Each topic with a site's label. A site with a null label is not counted there.
TOPICS: list[tuple[str, Any]] = [
    ("authority", _fact("$tls.issuer_org", "$tls.issuer")),
    ("issuer", _fact("$tls.issuer", "$tls.issuer_org")),
    ("protocol", _fact("$tls.version")),
    ("key", _fact("$tls.key")),
    ("fault", {"$cond": ["$tls.verified", None, {"$ifNull": ["$tls.error", "not verified"]}]}),
    ("fault", {"$cond": ["$tls.legacy", "needs an old protocol or a rare cipher", None]}),
    ("fault", {"$cond": [_BAD_HOP, "a redirect on the way has a bad certificate", None]}),
    ("expiry", _EXPIRY),
]
_SECTIONS = [*dict.fromkeys(topic for topic, _ in TOPICS), "expires soon"]


class Certificates(Analysis):
    question = "Who issues the certificates, what is wrong with them, and which expire soon?"
    columns = (Column("topic"), Column("label"), detector.SITES, detector.SHARE, Column("expires"), detector.EXAMPLES)
    top = 60

    def pipeline(self, query: Query) -> Pipeline:
        expires = {"$dateToString": {"date": "$expires", "format": "%Y-%m-%dT%H:%M:%SZ"}}
        examples = {"$reduce": {"input": "$examples", "initialValue": [], "in": {"$setUnion": ["$$value", "$$this"]}}}
        return [
            *_alike_sites(),
            *_by_label(),
            {"$setWindowFields": {"output": {"whole": count_if({"$eq": ["$section", 0]}, "$sites")}}},
            {"$set": {"turn": {"expires": "$expires", "label": "$label"}}},
            {"$setWindowFields": {"partitionBy": "$section", "sortBy": {"turn": 1}, "output": {"nth": {"$rank": {}}}}},
            {"$match": {"$or": [{"expires": None}, {"nth": {"$lte": MAX_SOON}}]}},
            *some_of_each(query, "section", {"section": 1, "expires": 1, "sites": -1, "label": 1}),
            {"$set": {"examples": {"$slice": [{"$sortArray": {"input": examples, "sortBy": 1}}, EXAMPLES]}}},
            {"$set": {"topic": {"$arrayElemAt": [_SECTIONS, "$section"]}, "share": share("$sites", "$whole")}},
            shown("topic", "label", "sites", "share", expires=expires, examples="$examples.domain"),
        ]

    def finish(self, query: Query, rows: Iterator[Document]) -> Iterable[Document]:
        for row in rows:
            label = masking.mask(row["label"])
            if row["expires"]:
                asked = f"target:={quote(label)} expires:{row['expires'][:10]}"
            else:
                asked = f"cert:{row['topic']}={quote(label)}"
            yield row | {"label": label, "query": asked if label == row["label"] else None}

    def coverage(self, query: Query) -> str:
        return (
            f"{super().coverage(query)}. Shares are of the sites whose last response came over HTTPS; "
            f"at most {MAX_SOON:,} are listed as expiring soon"
        )


def _alike_sites() -> Pipeline:
    """Sites that share all their labels. There are few such groups, so the later stages have little to do."""
    site = {"position": "$_id", "domain": SITE}
    is_soon = {"$and": [_within(SOON), {"$gte": ["$tls.not_after", "$$NOW"]}]}
    soon = {"$cond": [is_soon, {"expires": "$tls.not_after", "site": site}, None]}
    return [
        {"$match": OVER_TLS},
        {
            "$group": {
                "_id": [label for _, label in TOPICS],
                "sites": {"$sum": 1},
                "examples": {"$minN": {"input": site, "n": EXAMPLES}},
                "soon": {"$minN": {"input": soon, "n": MAX_SOON}},
            }
        },
    ]


def _by_label() -> Pipeline:
    """A document for each label of each topic, and for each site that expires soon."""
    counted = [
        {
            "key": {"section": _SECTIONS.index(topic), "label": {"$arrayElemAt": ["$_id", place]}, "expires": None},
            "sites": "$sites",
            "examples": "$examples",
        }
        for place, (topic, _) in enumerate(TOPICS)
    ]
    listed = {
        "key": {"section": len(_SECTIONS) - 1, "label": "$$this.site.domain", "expires": "$$this.expires"},
        "sites": 1,
        "examples": ["$$this.site"],
    }
    return [
        {"$project": {"row": {"$concatArrays": [counted, {"$map": {"input": "$soon", "in": listed}}]}}},
        {"$unwind": "$row"},
        {"$match": {"row.key.label": {"$ne": None}}},
        {
            "$group": {
                "_id": "$row.key",
                "sites": {"$sum": "$row.sites"},
                "examples": {"$minN": {"input": "$row.examples", "n": EXAMPLES}},
            }
        },
        {"$replaceWith": {"$mergeObjects": ["$_id", {"sites": "$sites", "examples": "$examples"}]}},
    ]


ANALYSIS = Certificates()
