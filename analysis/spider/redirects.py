"""Redirects, their chains and their loops."""

from collections.abc import Iterator, Mapping

from trawl.analysis.base import Analysis, Column, Pipeline, Query, script
from trawl.core.entries import key_of
from trawl.core.spider_entries import ROLES
from trawl.core.store.connections import Document

_REDIRECTS = {"location": {"$exists": True}}


def redirects_of(query: Query) -> dict[str, str]:
    return {
        row["url"]: row["location"] for row in query.run.collection(query.store).find(_REDIRECTS, ["url", "location"])
    }


def chain_from(url: str, redirects: Mapping[str, str]) -> list[str]:
    """Every URL on the way, from the first. A loop ends with the URL that comes round again."""
    chain = {url: None}
    while url in redirects:
        url = redirects[url]
        if url in chain:
            return [*chain, url]
        chain[url] = None
    return list(chain)


def referring_to(query: Query, ends: list[str]) -> Document:
    """The filter for records that link to one of these URLs or load it, also by way of redirects."""
    redirects, wanted = redirects_of(query), set(ends)
    starts = [*ends, *(url for url in redirects if not wanted.isdisjoint(chain_from(url, redirects)))]
    return {"$or": [{"links": {"$in": starts}}, {"checks": {"$in": starts}}]}


class Redirects(Analysis):
    question = "Which URLs redirect, in how many hops, and which go round in a loop?"
    columns = (
        Column("url", "url"),
        Column("status"),
        Column("hops", "number"),
        Column("loop"),
        Column("chain", "url", "then"),
        Column("final_status"),
    )

    def pipeline(self, query: Query) -> Pipeline:
        return [{"$match": _REDIRECTS}, {"$project": {"_id": False, "url": True, "status": True, "location": True}}]

    def finish(self, query: Query, rows: Iterator[Document]) -> list[Document]:
        from trawl.analysis.spider.graph import described

        found = list(rows)
        redirects = redirects_of(query)  # a chain may leave a slice
        for row in found:
            _, *chain = whole = chain_from(row["url"], redirects)
            loop = whole[-1] in whole[:-1]
            row |= {"hops": len(chain), "loop": loop, "chain": chain, "final": None if loop else chain[-1]}
        keys = [key_of(url, role) for url in {row["final"] for row in found} - {None} for role in ROLES]
        statuses = {end["url"]: end["status"] for end in described(query.store, query.run, keys, ["url", "status"])}
        for row in found:
            row["final_status"] = statuses.get(row["final"])
        return sorted(found, key=lambda row: (not row["loop"], -row["hops"], row["url"]))


ANALYSIS = Redirects("redirects")

if __name__ == "__main__":
    script(ANALYSIS)
