"""Keys, tokens and passwords that headers leak. They are shown masked, and never tried out."""

from collections.abc import Iterator

from trawl.analysis import masking
from trawl.analysis.base import Column, script
from trawl.analysis.census.detector import Finds
from trawl.analysis.census.summary.lines import Line
from trawl.core.store.connections import Document


class Secrets(Finds):
    question = "Which keys, tokens and passwords leak? Always masked."
    part = "secrets"
    needs_secrets = True
    details = (Column("kind"),)

    def hint(self) -> str:
        return masking.hint()

    def detect(self, line: Line) -> Iterator[Document]:
        if masking.MASK in line.name:
            yield {"kind": "key as a header's name"}
        if line.value == line.raw:
            return
        ends: set[int] = set()  # a secret that two rules know is one find
        kinds = []
        for secret in masking.secrets_in(line.raw, line.name):
            if secret.leaked and secret.end not in ends:
                ends.add(secret.end)
                kinds.append(secret.kind)
        yield from ({"kind": kind} for kind in dict.fromkeys(kinds))


ANALYSIS = Secrets("secrets")

if __name__ == "__main__":
    script(ANALYSIS)
