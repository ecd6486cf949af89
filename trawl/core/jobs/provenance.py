"""The schema of an export's provenance, and where each format keeps it."""

from datetime import datetime

from trawl.core.jobs import Fields

FORMAT = 1  # rises only if an older Trawl would misread the file
JSON_KEY = "provenance"  # the one key of the first line
CSV_MARK = "# provenance"  # the first cell of a row above the header; the second holds JSON
PARQUET_KEY = b"trawl.provenance"  # in the file's metadata

FIELDS: Fields = {
    "format": int,
    "run": str,
    "kind": str,
    "state": str,
    "records": int,
    "total": int,
    "started_at": datetime,
    "finished_at": datetime,
    "crawled_with": str,
    "exported_with": str,
    "list": {"name": str, "sha256": str, "column": str, "limit": int, "entries_sha256": str},
    "seeds": [str],
    "options": object,
    "where": [str],
    "masked": [str],
}
