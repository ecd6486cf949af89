"""Server software, its versions, and CDNs."""

import re
from collections.abc import Iterator

from analysis import masking
from analysis.base import Column, Pipeline, Query
from analysis.census.detector import SHARE, SITES, Detector
from analysis.census.summary import about
from analysis.census.summary.lines import Line
from analysis.census.summary.stages import share, shown, some_of_each
from analysis.query.parser import quote
from core.store.connections import Document

PRODUCT = r"([^/(,]*?)(?:[/ ]v?(\d+(?:\.\d+)*)|\s*[/(,]|$)"  # and its version; also read by MongoDB, for server:
PRODUCT_LENGTH = 100
_PRODUCT = re.compile(PRODUCT, re.ASCII).match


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
        if line.name == "server" and (found := _PRODUCT(line.value[:PRODUCT_LENGTH])) and found[1]:
            asked = None if masking.MASK in found[1] else f"server:{quote(found[1])}"
            yield {"kind": "software", "product": found[1], "version": None, "query": asked}
            if found[2]:
                yield {
                    "kind": "version",
                    "product": found[1],
                    "version": found[2],
                    "query": asked and f"{asked}={found[2]}",
                }

    def pipeline(self, query: Query) -> Pipeline:
        """The rows of CDNs are counted site by site, in `summary.cdns`."""
        key = {"kind": "$kind", "product": {"$toLower": "$product"}, "version": "$version"}
        commonest = {"sortBy": {"sites": -1, "product": 1, "name": 1}, "output": "$$ROOT"}
        return [
            {"$match": {"part": "servers", "sites": {"$gt": 0}}},
            {"$group": {"_id": key, "sites": {"$sum": "$sites"}, "row": {"$top": commonest}}},
            {"$replaceWith": {"$mergeObjects": ["$row", {"sites": "$sites"}]}},
            {"$set": {"section": {"$indexOfArray": [["software", "version", "cdn"], "$kind"]}}},
            *some_of_each(query, "kind", {"section": 1, "sites": -1, "product": 1, "version": 1}),
            {"$set": {"share": share("$sites", about(query)["answered"])}},
            shown(
                "kind",
                "product",
                "version",
                "sites",
                "share",
                "name",
                "examples",
                "query",
                signs={"$ifNull": ["$signs", ["$name"]]},
            ),
        ]


ANALYSIS = Servers()
