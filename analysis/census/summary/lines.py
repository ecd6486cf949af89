"""A distinct header, as the summary shows it to each detector."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol, runtime_checkable

from core.store.connections import Document


class Line(NamedTuple):
    name: str  # in lower case
    value: str  # masked
    raw: str  # never to be shown
    name_sites: int = 1  # with this name, whatever the value


@runtime_checkable
class Detects(Protocol):
    def detect(self, line: Line) -> Iterable[Document]: ...

    def hint(self) -> str: ...
