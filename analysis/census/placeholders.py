"""Names and values that were pasted from a tutorial, or never filled in."""

from collections.abc import Iterator

from trawl.analysis.base import Column, script
from trawl.analysis.census.detector import Finds
from trawl.analysis.census.summary.lines import Line
from trawl.analysis.lexicon import fits, pattern
from trawl.core.store.connections import Document


class Placeholders(Finds):
    question = "What was pasted from a tutorial?"
    part = "placeholders"
    details = (Column("kind"),)

    def hint(self) -> str:
        return r"\.(?<=mple\.|main\.|site\.)(?:com|org|net|tld)|<(?<=[= ]<)[a-z][\w -]{2,30}>"

    def detect(self, line: Line) -> Iterator[Document]:
        value = line.value[:4000]
        if fits("finds.placeholders.names", line.name) and (
            line.name.removeprefix("x-") != "key" or "value" in value.lower()
        ):
            yield {"kind": "name"}
        elif (len(value) < 500 or "<" in value) and pattern("finds.placeholders.values").search(value):
            yield {"kind": "value"}
        elif ("example." in value or "domain" in value or "site" in value) and pattern(
            "finds.placeholders.domains"
        ).search(value):
            yield {"kind": "example domain"}
        elif pattern("finds.placeholders.unexpanded").match(value):
            yield {"kind": "unexpanded variable"}


ANALYSIS = Placeholders("placeholders")

if __name__ == "__main__":
    script(ANALYSIS)
