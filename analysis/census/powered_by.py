"""The stacks that sites say they run on, and the whimsical answers."""

import re
from collections.abc import Iterator

from trawl.analysis import language
from trawl.analysis.base import Column, Pipeline, Query, script
from trawl.analysis.census.counting import some_of_each
from trawl.analysis.census.detector import Finds
from trawl.analysis.census.summary.lines import Line
from trawl.analysis.lexicon import fits, pattern
from trawl.core.store.connections import Document


class PoweredBy(Finds):
    question = "What powers them: the usual stacks, and the whimsical ones?"
    part = "powered-by"
    decodes = True
    details = (Column("kind"), Column("stack"))

    def detect(self, line: Line) -> Iterator[Document]:
        claim = line.value[: language.MAX_LENGTH]
        if not fits("finds.powered_by.names", line.name):
            if "owered" not in claim.lower() or not (said := pattern("finds.powered_by.values").search(claim)):
                return
            claim = claim[said.end() :]
        if not claim.strip():
            return
        stacks = pattern("finds.powered_by.stacks")
        rest = stacks.sub(" ", claim)
        words = language.read(rest)
        # "Falcon/2.1" is a product, and "3 hamsters" is not.
        spoken = (words.everyday or words.personal or words.foreign) and (words.purity >= 0.5 or words.small)
        versioned = re.search(r"[/ v]\d+\.\d", rest) and words.human < 2
        if (
            language.pictures(claim)
            or pattern("eggs.faces").search(claim)
            or pattern("finds.powered_by.whims").search(rest)
            or pattern("eggs.relics").search(claim)
            or language.is_foreign_prose(rest.strip())
            or (spoken and not versioned)
        ):
            yield {"kind": "whimsical", "stack": None}
        else:
            known = stacks.search(claim)
            yield {"kind": "stack", "stack": known[0] if known else re.split(r"[/,;(<]| v?\d", claim)[0].strip()}

    def order(self, query: Query) -> Pipeline:
        return some_of_each(query, "kind", {"kind": -1, "sites": -1, "name": 1, "value": 1})


ANALYSIS = PoweredBy("powered-by")

if __name__ == "__main__":
    script(ANALYSIS)
