"""Swearing in headers, by whole words."""

import re
from collections.abc import Iterator
from functools import cache

from trawl.analysis import language, lexicon
from trawl.analysis.base import Column, script
from trawl.analysis.census.detector import Finds
from trawl.analysis.census.summary.lines import Line
from trawl.core.store.connections import Document

# Letters next to a digit are part of an id.
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]+(?![^\W_])")
_HUMP = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_CODE = re.compile(r"\d|\w\.\w|\w/\w").search


def _words(text: str) -> Iterator[str]:
    """The words of a text, in lower case.

    Hosts, paths and ids are not read: three letters of base64 can spell anything.
    """
    for chunk in re.split(r"[\s;,=]+", text):
        if not _CODE(chunk):
            for word in _WORD.findall(chunk):
                humps = _HUMP.findall(word)
                if word.islower() or word.isupper() or word.istitle():
                    yield word.lower()
                elif min(map(len, humps), default=0) >= 2 and len(humps) <= 5:  # as in FuckOff
                    yield from (hump.lower() for hump in humps if len(hump) > 3)


@cache
def _anywhere() -> re.Pattern[str]:
    return re.compile("|".join(sorted(lexicon.words("profanity"))))


class Profanity(Finds):
    question = "Who swears?"
    part = "profanity"
    decodes = True
    details = (Column("words"),)

    def hint(self) -> str:
        return f"=(?=[a-zA-Z]++(?:[; ]|$))(?i:{_anywhere().pattern})"

    def detect(self, line: Line) -> Iterator[Document]:
        if language.is_long_list(line.name, line.value):
            return
        text = f"{line.name} {line.value[:4000]}"
        words = dict.fromkeys(_words(text)) if _anywhere().search(text.lower()) else ()
        if found := [word for word in words if word in lexicon.words("profanity")]:
            yield {"words": found}


ANALYSIS = Profanity("profanity")

if __name__ == "__main__":
    script(ANALYSIS)
