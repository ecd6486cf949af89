"""Links that lead to an error, with the pages that have them."""

from collections import defaultdict
from collections.abc import Iterator

from analysis.base import Analysis, Column, Pipeline, Query
from analysis.query.parser import quote
from analysis.spider.redirects import chain_from, redirects_of
from core.net.urls import NO_LINK
from core.outcomes import Outcome
from core.store.connections import Document

MAX_SOURCES = 100  # named for one URL; all are counted
_AT_ONCE = 1000
# These say nothing about whether the link works for a visitor.
_NO_VERDICT = [Outcome.OK.value, Outcome.FAILED.value, Outcome.BLOCKED.value, Outcome.TOO_LARGE.value]


class Broken(Analysis):
    question = "Which links lead to an error, and which pages have them?"
    columns = (
        Column("url", "url"),
        Column("problem"),
        Column("inlinks", "number"),
        Column("linked_from", "url"),
        Column("via", "url", "via redirect"),
    )

    def pipeline(self, query: Query) -> Pipeline:
        failing = [{"status": {"$gte": 400, "$ne": 429}}, {"outcome": {"$nin": _NO_VERDICT}}]
        fields = dict.fromkeys(("url", "status", "outcome", "error"), True)
        return [
            {"$match": {"challenged": False, "$or": failing, "url": {"$not": {"$regex": NO_LINK.pattern}}}},
            {"$project": fields | {"_id": False, "external": {"$eq": ["$role", "external"]}, "sitemap": True}},
        ]

    def finish(self, query: Query, rows: Iterator[Document]) -> list[Document]:
        broken: dict[str, Document] = {
            row["url"]: row | {"sitemap": row.get("sitemap"), "inlinks": 0, "linked_from": []} for row in rows
        }
        redirects = redirects_of(query) if broken else {}
        ends = {url: end for url in redirects if (end := chain_from(url, redirects)[-1]) in broken}
        via = defaultdict(list)
        for url, end in ends.items():
            via[end].append(url)
        ends |= {url: url for url in broken}
        for source, targets in _pages_linking(query, ends):
            for url in targets:
                row = broken[url]
                row["inlinks"] += 1
                if len(row["linked_from"]) < MAX_SOURCES:
                    row["linked_from"].append(source)
        for url, row in broken.items():
            row["linked_from"].sort()
            row["via"] = sorted(via[url])[:MAX_SOURCES]
            row["query"] = f"leads-to:{quote(url)}"
            row["problem"] = str(row["status"]) if row["outcome"] == Outcome.OK else row["outcome"]
        return sorted(broken.values(), key=lambda row: (-row["inlinks"], row["url"]))


def _pages_linking(query: Query, ends: dict[str, str]) -> Iterator[tuple[str, set[str]]]:
    """Each page that has one of these links, and where they end. A few links are quicker for MongoDB to find."""
    matching = {"$in": list(ends)} if len(ends) <= _AT_ONCE else {"$exists": True}
    either = {"$or": [{"links": matching}, {"checks": matching}]}  # `checks` holds an audited page's assets
    for page in query.run.collection(query.store).find(either, ["url", "links", "checks"]) if ends else ():
        yield page["url"], {ends[link] for link in (*page.get("links", ()), *page.get("checks", ())) if link in ends}


ANALYSIS = Broken()
