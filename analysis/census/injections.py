"""Headers that play at attacking whoever stores or shows them."""

import re
from collections.abc import Iterator

from trawl.analysis import language, lexicon
from trawl.analysis.base import Column, script
from trawl.analysis.census.detector import Finds
from trawl.analysis.census.summary.lines import Line
from trawl.analysis.lexicon import pattern
from trawl.core.store.connections import Document

_PUNCTUATED = re.compile(r"[ <%$({+/&'=]").search


class Injections(Finds):
    question = "Who sends SQL and script injection jokes?"
    part = "injections"
    decodes = True
    details = (Column("kind"),)

    def detect(self, line: Line) -> Iterator[Document]:
        text = f"{line.value[:4000]}\n{line.name}" if _PUNCTUATED(line.name) else line.value[:4000]
        if _PUNCTUATED(text) and not language.is_long_list(line.name, text):
            for kind in lexicon.table("finds")["injections"]:
                if pattern(f"finds.injections.{kind}").search(text):
                    yield {"kind": kind}
                    return


ANALYSIS = Injections("injections")

if __name__ == "__main__":
    script(ANALYSIS)
