"""Server software, its versions, and CDNs."""

from collections.abc import Iterable, Iterator

from trawl.analysis import masking
from trawl.analysis.base import Column, Pipeline, Query, script
from trawl.analysis.census.counting import share, shown, some_of_each
from trawl.analysis.census.detector import SHARE, SITES, Detector
from trawl.analysis.census.index import value_counts, with_examples
from trawl.analysis.census.index.details import DETAILS
from trawl.analysis.census.summary import SUMMARY
from trawl.analysis.census.summary.lines import Line
from trawl.analysis.census.technologies import ANALYSIS as TECHNOLOGIES
from trawl.analysis.query.parser import quote
from trawl.analysis.query.versions import product_of
from trawl.core.store.connections import Document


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
        product, version = product_of(line.value) if line.name == "server" else ("", None)
        if product:
            asked = (
                None if masking.MASK in product else f"server:{quote(product, always=':' in product or '@' in product)}"
            )
            yield {"kind": "software", "product": product, "version": None, "query": asked}
            if version:
                yield {
                    "kind": "version",
                    "product": product,
                    "version": version,
                    "query": asked and f"{asked}={version}",
                }

    def pipeline(self, query: Query) -> Pipeline:
        key = {"kind": "$kind", "product": {"$toLower": "$product"}, "version": "$version"}
        commonest = {"sortBy": {"sites": -1, "product": 1, "name": 1}, "output": "$$ROOT"}
        cdns = [
            {"$match": {"value": {"$in": DETAILS.fingerprints.cdns}}},
            *value_counts("tech"),
            *with_examples(query),
            {"$set": {"kind": "cdn", "product": "$value", "version": None}},
        ]
        return [
            {"$match": {"part": "servers", "sites": {"$gt": 0}}},
            {"$group": {"_id": key, "sites": {"$sum": "$sites"}, "row": {"$top": commonest}}},
            {"$replaceWith": {"$mergeObjects": ["$row", {"sites": "$sites"}]}},
            {"$unionWith": {"coll": DETAILS.collection(query).name, "pipeline": cdns}},
            {"$set": {"section": {"$indexOfArray": [["software", "version", "cdn"], "$kind"]}}},
            *some_of_each(query, "kind", {"section": 1, "sites": -1, "product": 1, "version": 1}),
            {"$set": {"share": share("$sites", SUMMARY.of(query)["answered"]), "signs": ["$name"]}},
            shown("kind", "product", "version", "sites", "share", "name", "examples", "query", "signs"),
        ]

    def finish(self, query: Query, rows: Iterator[Document]) -> Iterable[Document]:
        """Give each CDN the figures that the analysis `technologies` has."""
        tally = TECHNOLOGIES.tally(query, "cdn_sign")
        signs = [str(value).partition("=") for value in sorted(tally, key=lambda value: (-tally[value][0], value))]
        for row in rows:
            if row["kind"] == "cdn":
                cdn = row["product"]
                own = [sign for name, _, sign in signs if name == cdn]
                known = TECHNOLOGIES.known(query, cdn)[0]
                row |= {"share": round(row["sites"] / known, 8) if known else None}
                row |= {"name": own[0], "signs": own, "query": f"cdn:{quote(cdn)}"}
            yield row

    def coverage(self, query: Query) -> str:
        return (
            f"{super().coverage(query)}. Software is what the Server header names first; "
            "the analysis technologies also counts where other signs show it"
        )


ANALYSIS = Servers("servers")

if __name__ == "__main__":
    script(ANALYSIS)
