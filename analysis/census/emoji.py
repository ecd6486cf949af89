"""Pictures in headers."""

from collections.abc import Iterator

from trawl.analysis import language
from trawl.analysis.base import Column, script
from trawl.analysis.census.detector import Finds
from trawl.analysis.census.summary.lines import Line
from trawl.core.store.connections import Document


class Emoji(Finds):
    question = "Who sends pictures?"
    part = "emoji"
    decodes = True
    details = (Column("emoji"), Column("called"))

    def hint(self) -> str:
        return "%(?i:F0%9F|E2%9[89A-E]|C3%B0)|=\\?(?i:utf-8)"

    def detect(self, line: Line) -> Iterator[Document]:
        if pictures := language.pictures(f"{line.name} {line.value}")[:20]:
            yield {"emoji": pictures, "called": list(map(language.picture_name, pictures))}


ANALYSIS = Emoji("emoji")

if __name__ == "__main__":
    script(ANALYSIS)
