"""Pictures in headers."""

from collections.abc import Iterator

from analysis import language
from analysis.base import Column
from analysis.census.detector import Finds
from analysis.census.summary.lines import Line
from core.store.connections import Document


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


ANALYSIS = Emoji()
