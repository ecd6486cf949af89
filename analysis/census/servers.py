"""Server software, its versions, and CDNs."""

import re
from collections.abc import Iterator
from functools import cache

from analysis import lexicon
from analysis.base import Column, Pipeline, Query
from analysis.census.detector import SHARE, SITES, Detector
from analysis.census.summary import about
from analysis.census.summary.lines import Line
from analysis.census.summary.stages import share, shown, some_of_each
from core.store.connections import Document

_PRODUCT = re.compile(r"([^/(,]*?)(?:[/ ]v?(\d+(?:\.\d+)*)|\s*[/(,]|$)").match


@cache
def _signs() -> list[tuple[str, str, str]]:
    return [(cdn, name, sign) for cdn, signs in lexicon.table("finds")["cdns"].items() for name, sign in signs.items()]


class Servers(Detector):
    question = "Which server software, versions and CDNs do they use?"
    columns = (
        Column("kind"),
        Column("product"),
        Column("version", "code"),
        SITES,
        SHARE,
        Column("name", "code", "seen in"),
    )
    top = 45

    def detect(self, line: Line) -> Iterator[Document]:
        if line.name not in ("server", "via", "x-cdn"):
            return
        if line.name == "server" and (found := _PRODUCT(line.value[:100])) and found[1]:
            yield {"kind": "software", "product": found[1], "version": None}
            if found[2]:
                yield {"kind": "version", "product": found[1], "version": found[2]}
        for cdn, name, sign in _signs():
            if sign and name == line.name and re.search(sign, line.value, re.IGNORECASE):
                yield {"kind": "cdn", "product": cdn, "version": None}

    def pipeline(self, query: Query) -> Pipeline:
        by_name = {name: cdn for cdn, name, sign in _signs() if not sign}
        named = {"$arrayElemAt": [list(by_name.values()), {"$indexOfArray": [list(by_name), "$name"]}]}
        key = {"kind": "$kind", "product": {"$toLower": "$product"}, "version": "$version"}
        commonest = {"sortBy": {"sites": -1, "product": 1, "name": 1}}
        return [
            {
                "$match": {
                    "$or": [{"part": "servers", "sites": {"$gt": 0}}, {"part": "name", "name": {"$in": list(by_name)}}]
                }
            },
            {
                "$set": {
                    "kind": {"$ifNull": ["$kind", "cdn"]},
                    "product": {"$ifNull": ["$product", named]},
                    "version": {"$ifNull": ["$version", None]},
                }
            },
            {
                "$group": {
                    "_id": key | {"name": "$name"},
                    "sites": {"$sum": "$sites"},
                    "row": {"$top": commonest | {"output": "$$ROOT"}},
                }
            },
            {"$replaceWith": {"$mergeObjects": ["$row", {"sites": "$sites"}]}},
            # A site shows several signs of its CDN, so the commonest one stands for them all.
            {"$group": {"_id": key, "row": {"$top": commonest | {"output": "$$ROOT"}}}},
            {"$replaceWith": "$row"},
            {"$set": {"section": {"$indexOfArray": [["software", "version", "cdn"], "$kind"]}}},
            *some_of_each(query, "kind", {"section": 1, "sites": -1, "product": 1, "version": 1}),
            {"$set": {"share": share("$sites", about(query)["answered"])}},
            shown("kind", "product", "version", "sites", "share", "name", "examples"),
        ]


ANALYSIS = Servers()
