"""A distinct header, as the summary shows it to each detector."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol, runtime_checkable

from trawl.analysis import decoding, masking, messages
from trawl.core.store.connections import Document


class Line(NamedTuple):
    name: str  # in lower case
    value: str  # masked
    raw: str  # never to be shown
    encoding: str = ""  # what the name or the value was decoded from


def read(name: str, raw: str) -> tuple[Line, Line]:
    """A header as it was sent, and with what it says spelt out. Mostly they are one and the same.

    Only what masking has left is decoded, and the outcome is masked again.
    """
    sent = Line(masking.mask_name(name), masking.mask(raw, name), raw)
    spelt, steps = sent, []
    if (repaired := decoding.repair(sent.value)) != sent.value:
        spelt, steps = spelt._replace(value=repaired), ["mojibake"]
    if found := messages.in_value(name, spelt.value):
        spelt = spelt._replace(value=decoding.repair(found.text))
        steps += found.steps
    if steps and (masked := masking.mask(spelt.value)) != spelt.value:
        sent, spelt = sent._replace(value=masking.MASK), spelt._replace(value=masked)
    if found := messages.in_name(sent.name):
        spelt = spelt._replace(name="-".join(masking.mask(found.text).lower().split()))
        steps += [step for step in found.steps if step not in steps]
    return sent, spelt._replace(encoding=", ".join(steps)) if steps else sent


@runtime_checkable
class Detects(Protocol):
    decodes: bool

    def detect(self, line: Line) -> Iterable[Document]: ...

    def hint(self) -> str: ...

    def __hash__(self) -> int: ...
