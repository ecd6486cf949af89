"""What the reader of each format gives."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class Source(NamedTuple):
    provenance: Any  # parsed JSON that is not checked yet; None if the file has none
    rows: Iterator[tuple[int, dict[str, Any]]]  # each with its number in the file
    unit: str = "line"  # what those numbers count
    absent: tuple[str, ...] = ()  # paths, such as `tls.version`, for which the file has no place


class Unusable(ValueError):
    """Completes a sentence that begins with the file's name."""
