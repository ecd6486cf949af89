"""`X-Clacks-Overhead` and its like, and whom they remember."""

import re
from collections.abc import Iterator

from trawl.analysis.base import Column, script
from trawl.analysis.census.detector import Finds
from trawl.analysis.census.summary.lines import Line
from trawl.analysis.lexicon import fits, pattern
from trawl.core.store.connections import Document

_BETWEEN_NAMES = re.compile(r"[,;|&]|\band\b|\bGNU\b[ :_-]*", re.IGNORECASE)


def remembered(name: str, value: str) -> list[str]:
    value = value[:4000]
    said = pattern("finds.memorials.phrases").search(value) if " " in value else None
    if said and "GNU" not in value:
        value = said["whom"] or said["short"]
    elif not fits("finds.memorials.names", name) and not (
        "GNU" in value and pattern("finds.memorials.clacks").search(value)
    ):
        return []
    people = (" ".join(part.strip("\"'. \t!").split()) for part in _BETWEEN_NAMES.split(value))
    return list(dict.fromkeys(each.title() if each.islower() or each.isupper() else each for each in people if each))


class Memorials(Finds):
    question = "Whom does X-Clacks-Overhead remember?"
    part = "memorials"
    decodes = True
    details = (Column("remembers"),)

    def hint(self) -> str:
        return "GNU "

    def detect(self, line: Line) -> Iterator[Document]:
        if people := remembered(line.name, line.value):
            yield {"remembers": people}


ANALYSIS = Memorials("memorials")

if __name__ == "__main__":
    script(ANALYSIS)
