"""The records of a spider run that a query selects."""

from trawl.analysis.base import Column
from trawl.analysis.query.selection import Selection
from trawl.analysis.spider.audit import stored
from trawl.analysis.spider.broken import MAX_SOURCES
from trawl.analysis.spider.redirects import referring_to
from trawl.core.store.connections import Document


class SpiderSelection(Selection):
    columns = (Column("url", "url"), *map(Column, ("outcome", "status")), Column("depth", "number"), Column("title"))

    def details(self, record: Document) -> Document:
        """The other pages that link here or load it, also by way of redirects; and its findings."""
        linking = referring_to(self.query, [record["url"]]) | {"url": {"$ne": record["url"]}}
        sources = {"_id": None, "count": {"$sum": 1}, "first": {"$minN": {"input": "$url", "n": MAX_SOURCES}}}
        found = next(self.results.aggregate([{"$match": linking}, {"$group": sources}]), {"count": 0, "first": []})
        findings = stored.of_url(self.query, record["url"])
        return {"inlinks": found["count"], "linked_from": found["first"], "findings": findings}
