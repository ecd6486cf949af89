"""Links that lead to an error, with the pages that have them."""

from collections import defaultdict
from collections.abc import Iterator

from trawl.analysis.base import Analysis, Column, Pipeline, Query, script
from trawl.analysis.query.parser import quote
from trawl.analysis.slices import filter_of
from trawl.analysis.spider.redirects import chain_from, redirects_of
from trawl.core import links
from trawl.core.outcomes import Outcome
from trawl.core.spider_entries import ASSETS, EXTERNAL, Reference
from trawl.core.store.connections import Document
from trawl.core.store.crawl.packing import unpack_rows
from trawl.values.urls import NO_LINK

MAX_SOURCES = 100  # named for one URL; all are counted
_AT_ONCE = 1000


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
        fields = dict.fromkeys((*links.FIELDS, "url", "sitemap"), True)
        return [{"$match": links.SUSPECT | {"url": {"$not": {"$regex": NO_LINK.pattern}}}}, {"$project": fields}]

    def stages(self, query: Query) -> Pipeline:
        return self.pipeline(query)  # a slice's links may lead out of it

    def finish(self, query: Query, rows: Iterator[Document]) -> list[Document]:
        """Of a slice: its broken URLs, with all their pages; and the broken links on its pages."""
        judged = {row["url"]: (row, judgement) for row in rows if (judgement := links.judge(row)).problem}
        broken = {url: _to_row(row) for url, (row, _) in judged.items()}
        closed = {url for url, (_, judgement) in judged.items() if judgement.closed}
        results, sliced = query.run.collection(query.store), filter_of(query.run)
        inside = {each["url"] for each in results.find(sliced, ["url"])} if sliced else None
        redirects = redirects_of(query) if broken else {}
        ends = {url: end for url in redirects if (end := chain_from(url, redirects)[-1]) in broken}
        via = defaultdict(list)
        for url, end in ends.items():
            via[end].append(url)
        ends |= {url: url for url in broken}
        for source, targets in _pages_linking(query, ends, closed):
            for url in targets if inside is None or source in inside else targets & inside:
                row = broken[url]
                row["inlinks"] += 1
                if len(row["linked_from"]) < MAX_SOURCES:
                    row["linked_from"].append(source)
        for url, row in broken.items():
            row["linked_from"].sort()
            row["via"] = sorted(via[url])[:MAX_SOURCES]
            row["query"] = f"leads-to:{quote(url)}"
        # A seed, or a page that only a sitemap lists, is broken without any link.
        unlinked = broken.keys() - closed if inside is None else (broken.keys() - closed) & inside
        found = (row for url, row in broken.items() if row["inlinks"] or url in unlinked)
        return sorted(found, key=lambda row: (-row["inlinks"], row["url"]))


def _to_row(record: Document) -> Document:
    row = {name: record.get(name) for name in ("url", "status", "outcome", "error", "sitemap")}
    problem = str(record["status"]) if record["outcome"] == Outcome.OK else record["outcome"]
    return row | {"external": record["role"] == EXTERNAL, "problem": problem, "inlinks": 0, "linked_from": []}


def _pages_linking(query: Query, ends: dict[str, str], closed: set[str]) -> Iterator[tuple[str, set[str]]]:
    """Each page that has one of these links, and where they end. One that is `closed` counts only as an asset."""
    matching = {"$in": list(ends)} if len(ends) <= _AT_ONCE else {"$exists": True}  # MongoDB finds a few sooner
    either = {"$or": [{"links": matching}, {"checks": matching}]}  # `checks` holds an audited page's assets
    fields = ["url", "links", "checks", *(["references"] if closed else [])]
    for page in query.run.collection(query.store).find(either, fields) if ends else ():
        reached = {ends[link] for link in (*page.get("links", ()), *page.get("checks", ())) if link in ends}
        if reached & closed:
            named = map(Reference._make, unpack_rows(page["references"])) if "references" in page else ()
            reached -= closed - {ends.get(each.url) for each in named if each.use in ASSETS}
        yield page["url"], reached


ANALYSIS = Broken("broken")

if __name__ == "__main__":
    script(ANALYSIS)
