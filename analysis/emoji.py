"""Pictures in headers."""

from collections.abc import Iterator

from analysis.base import Column, script
from analysis.headers import language
from analysis.headers.finds import Finds, Line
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


CENSUS = Emoji()

if __name__ == "__main__":
    script("emoji")
