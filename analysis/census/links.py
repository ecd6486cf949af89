"""URLs and videos in custom headers."""

from collections.abc import Iterator

from trawl.analysis import lexicon
from trawl.analysis.base import Column, Pipeline, Query, script
from trawl.analysis.census.detector import Finds
from trawl.analysis.census.summary.lines import Line
from trawl.analysis.lexicon import fits, pattern
from trawl.core.store.connections import Document


class CustomLinks(Finds):
    question = "Which URLs and videos do custom headers point to?"
    part = "links"
    decodes = True
    details = (Column("link", "url"), Column("kind"))

    def detect(self, line: Line) -> Iterator[Document]:
        if "/" not in line.value or line.name in lexicon.words("standard_headers"):
            return
        if fits("finds.links.policy_names", line.name):
            return
        bare = [f"https://{link}" for link in pattern("finds.links.bare").findall(line.value)]
        for link in dict.fromkeys(url.rstrip(".,;:!?)]}") for url in pattern("finds.url").findall(line.value) + bare):
            if pattern("finds.links.video").search(link):
                yield {"link": link, "kind": "video", "interest": 2}
            elif fits("finds.links.machine_names", line.name):
                yield {"link": link, "kind": "plumbing", "interest": 0}
            else:
                yield {"link": link, "kind": "page", "interest": 1}

    def order(self, query: Query) -> Pipeline:
        return [{"$sort": {"interest": -1, "sites": -1, "name": 1, "value": 1, "link": 1}}, *query.limit]


ANALYSIS = CustomLinks("links")

if __name__ == "__main__":
    script(ANALYSIS)
