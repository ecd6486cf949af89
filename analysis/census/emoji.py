"""Pictures in headers."""

from collections.abc import Iterator

from analysis.base import Column
from analysis.census import language
from analysis.census.detector import Finds
from analysis.census.summary.lines import Line
from core.store.connections import Document


class Emoji(Finds):
    question = "Who sends pictures?"
    part = "emoji"
    details = (Column("emoji"), Column("called"))

    def hint(self) -> str:
        return "%F0%9F|%E2%9[89A-E]"

    def detect(self, line: Line) -> Iterator[Document]:
        if pictures := language.pictures(f"{line.name} {line.value}")[:20]:
            yield {"emoji": pictures, "called": list(map(language.picture_name, pictures))}


ANALYSIS = Emoji()
