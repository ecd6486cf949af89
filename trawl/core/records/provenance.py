"""An export's provenance, and where each format keeps it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypedDict

FORMAT = 1  # rises only if an older Trawl would misread the file
JSON_KEY = "provenance"  # the one key of the first line
CSV_MARK = "# provenance"  # the first cell of a row above the header; the second holds JSON
PARQUET_KEY = b"trawl.provenance"  # in the file's metadata


class ListProvenance(TypedDict):
    name: str | None
    sha256: str | None
    column: str | None
    limit: int | None
    entries_sha256: str


class Provenance(TypedDict):
    """Where an export's records come from. Null stands for "not recorded", and an empty list for "none"."""

    format: int
    run: str | None
    kind: str
    state: str | None
    records: int
    total: int | None
    started_at: datetime
    finished_at: datetime | None
    crawled_with: str | None
    exported_with: str
    list: ListProvenance | None
    seeds: Sequence[str] | None
    options: dict[str, Any] | None
    where: Sequence[str] | None
    masked: Sequence[str] | None
