"""What appeared, vanished or changed between two censuses. It reads every result of both."""

from collections.abc import Iterable, Iterator

import click

from analysis import lexicon, masking
from analysis.base import Analysis, Column, Pipeline, Query, coverage
from analysis.census.counting import SITE
from analysis.census.detector import EXAMPLES, NAME, SITES
from analysis.census.references import name_query
from analysis.census.summary.stages import ANSWERED, count_if, lowered, matches, shown
from analysis.query.parser import quote
from analysis.slices import Slice
from core.errors import InputError
from core.store import runs
from core.store.connections import Document

EVENTS = ("gained", "lost", "changed")  # counted on the domains that answered in both runs


def differing(query: Query, name: str) -> list[int]:
    """The positions of the sites that gained, lost or changed a header since the run of the option `against`."""
    events: Pipeline = [{"$match": {"name": name, "event": {"$ne": None}}}, {"$project": {"position": True}}]
    rows = query.run.collection(query.store).aggregate([*_by_domain(query), *events], allowDiskUse=True)
    return [row["position"] for row in rows]


def _earlier(query: Query) -> runs.Run:
    other = query.named(query.store, query.options["against"])
    if other.kind != query.run.kind:
        raise InputError(f"{other.name} is a {other.kind} run, and only a {query.run.kind} can be compared")
    return other


def _heads(side: str) -> Pipeline:
    """Each target's names, and the lines that do not change by themselves."""
    rules = lexicon.table("headers")
    changing = [
        matches({"$first": "$$this"}, rules["changing_names"]),
        matches({"$last": "$$this"}, rules["changing_values"]),
    ]
    steady = {"$filter": {"input": lowered("$headers"), "cond": {"$not": {"$or": changing}}}}
    return [
        ANSWERED,
        {"$project": {"_id": 0, "domain": SITE, side: {"names": "$names", "lines": steady, "position": "$_id"}}},
    ]


def _names_of(lines: str) -> Document:
    return {"$map": {"input": lines, "in": {"$first": "$$this"}}}


def _value_in(lines: str) -> Document:
    own = {"$filter": {"input": lines, "cond": {"$eq": [{"$first": "$$this"}, "$name"]}, "limit": 1}}
    return {"$last": {"$first": own}}


def _by_domain(query: Query) -> Pipeline:
    """A document for each name that a domain has on either side, with what became of it there."""
    now, before = {"$ifNull": ["$now.names", []]}, {"$ifNull": ["$before.names", []]}
    event = {
        "branches": [
            {"case": {"$not": "$both"}, "then": None},
            {"case": {"$not": "$had"}, "then": "gained"},
            {"case": {"$not": "$has"}, "then": "lost"},
            {"case": {"$in": ["$name", "$altered"]}, "then": "changed"},
        ],
        "default": None,
    }
    return [
        *_heads("now"),
        {"$unionWith": {"coll": _earlier(query).collection_name("results"), "pipeline": _heads("before")}},
        {"$group": {"_id": "$domain", "now": {"$max": "$now"}, "before": {"$max": "$before"}}},
        # The other run is whole, and its sites outside the slice have not vanished.
        *([{"$match": {"now": {"$ne": None}}}] if isinstance(query.run, Slice) else []),
        {
            "$project": {
                "position": "$now.position",
                "both": {"$and": ["$now", "$before"]},
                "now": now,
                "before": before,
                "name": {"$setUnion": [now, before]},
                "new": {"$setDifference": [{"$ifNull": ["$now.lines", []]}, {"$ifNull": ["$before.lines", []]}]},
                "old": {"$setDifference": [{"$ifNull": ["$before.lines", []]}, {"$ifNull": ["$now.lines", []]}]},
            }
        },
        {"$set": {"altered": {"$setIntersection": [_names_of("$new"), _names_of("$old")]}}},
        {"$unwind": "$name"},
        {"$set": {"has": {"$in": ["$name", "$now"]}, "had": {"$in": ["$name", "$before"]}}},
        {"$set": {"event": {"$switch": event}}},
    ]


class Diff(Analysis):
    question = "What appeared, vanished or changed since another run?"
    columns = (
        NAME,
        Column("change"),
        Column("sites_before", "number", "before"),
        SITES,
        *(Column(event, "number") for event in EVENTS),
        Column("value_before", "code", "was"),
        Column("value", "code", "is"),
        EXAMPLES,
    )
    options = (click.Option(["--against"], metavar="RUN", help="diff: the earlier census."),)
    required = ("against",)

    def pipeline(self, query: Query) -> Pipeline:
        # Domains with an event come first, and then those that only one run has.
        case = {
            "order": {"$cond": ["$event", 0, 1]},
            "domain": "$_id",
            "value": _value_in("$new"),
            "value_before": _value_in("$old"),
        }
        change = {"$cond": [{"$eq": ["$sites_before", 0]}, "appeared", {"$cond": ["$sites", "changed", "vanished"]}]}
        events = {"$add": [f"${event}" for event in EVENTS]}
        return [
            *_by_domain(query),
            {
                "$group": {
                    "_id": "$name",
                    "sites": count_if("$has"),
                    "sites_before": count_if("$had"),
                    **{event: count_if({"$eq": ["$event", event]}) for event in EVENTS},
                    "cases": {
                        "$minN": {"n": 3, "input": {"$cond": [{"$or": ["$event", {"$not": "$both"}]}, case, None]}}
                    },
                }
            },
            {"$set": {"name": "$_id", "change": change}},
            {
                "$set": {
                    "size": {"$cond": [{"$eq": ["$change", "changed"]}, events, {"$add": ["$sites", "$sites_before"]}]}
                }
            },
            {"$match": {"size": {"$gt": 0}}},
            {"$sort": {"size": -1, "name": 1}},
            *query.limit,
            {"$set": {"case": {"$first": "$cases"}}},
            shown(
                "name",
                "change",
                "sites",
                "sites_before",
                *EVENTS,
                value={"$ifNull": ["$case.value", None]},
                value_before={"$ifNull": ["$case.value_before", None]},
                examples={"$slice": ["$cases.domain", {"$max": [1, "$size"]}]},
            ),
        ]

    def finish(self, query: Query, rows: Iterator[Document]) -> Iterable[Document]:
        for row in map(masking.mask_row, rows):
            asked = name_query(row["name"])
            if asked and any(row[event] for event in EVENTS):
                asked = f"diff:{quote(row['name'] + '@' + query.options['against'])}"
            yield row | {"query": asked if row["sites"] or row["lost"] else None}

    def coverage(self, query: Query) -> str:
        return f"{super().coverage(query)}. {coverage(query.store, _earlier(query))}"


ANALYSIS = Diff()
