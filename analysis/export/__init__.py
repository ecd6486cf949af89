"""Writes a run's records in each format.

A kind's `records` module has `FIELDS`, its schema from core.jobs, and `records(store, run)`, which streams them.
If it also has `HTML_FIELDS`, `--html` adds those, and calls `records(store, run, html=True)`.
A kind's `details` module has the `FIELDS` that `--details` adds, and `added(records, fingerprints, public)`.
"""

import csv
import io
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any, BinaryIO

from analysis import masking
from analysis.export import stored_records
from analysis.registry import OWN_FORMATS, module_of
from core.errors import InputError
from core.jobs import Fields
from core.store.connections import Document, Store
from core.store.runs import Run
from core.text import printable, spreadsheet_cell, timestamp, to_json

if TYPE_CHECKING:
    from analysis.census.fingerprinting import Fingerprints


def export(
    store: Store,
    run: Run,
    format_name: str,
    stream: BinaryIO,
    *,
    public: bool = False,
    html: bool = False,
    details: bool = False,
    fingerprints: "Fingerprints | None" = None,
) -> int:
    """Write a run's records to the stream, and return their number."""
    deriving = module_of(run.kind, "details") if details else None
    if details and deriving is None:
        raise InputError(f"a {run.kind} run has no grades or technologies, so --details does not apply")
    if format_name in OWN_FORMATS:
        kind, module = OWN_FORMATS[format_name], module_of(run.kind, format_name)
        if module is None:
            raise InputError(f"only a {kind} run can be written as {format_name}, and {run.name} is a {run.kind} run")
        if html:
            raise InputError(f"{format_name} has no place for --html")
        written: int = module.write(store, run, stream, masking.mask if public else str)
        return written
    fields, records = _read(store, run, html)
    if deriving:
        return _WRITERS[format_name](fields | deriving.FIELDS, deriving.added(records, fingerprints, public), stream)
    return _WRITERS[format_name](fields, map(masking.public, records) if public else records, stream)


def _read(store: Store, run: Run, html: bool) -> tuple[Fields, Iterable[Document]]:
    module = module_of(run.kind, "records")
    if module is None:
        return stored_records.fields(store, run), stored_records.records(store, run)
    if html and hasattr(module, "HTML_FIELDS"):
        return module.FIELDS | module.HTML_FIELDS, module.records(store, run, html=True)
    if html and "html" not in module.FIELDS:
        raise InputError(f"a {run.kind} run stores no HTML, so --html does not apply")
    return module.FIELDS, module.records(store, run)


def _write_json_lines(_fields: Fields, records: Iterable[Document], stream: BinaryIO) -> int:
    written = 0
    for record in records:
        stream.write(f"{to_json(record)}\n".encode())
        written += 1
    return written


def _write_csv(fields: Fields, records: Iterable[Document], stream: BinaryIO) -> int:
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    try:
        writer = csv.writer(text)
        writer.writerow(fields)
        written = 0
        for record in records:
            writer.writerow([_cell(record.get(name)) for name in fields])
            written += 1
        return written
    finally:
        text.detach()


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return spreadsheet_cell("\n".join(map(printable, value.split("\n"))))
    if isinstance(value, datetime):
        return timestamp(value)
    return "" if value is None else to_json(value)


def _write_parquet(fields: Fields, records: Iterable[Document], stream: BinaryIO) -> int:
    from analysis.export import parquet

    return parquet.write(fields, records, stream)


_WRITERS = {"jsonl": _write_json_lines, "csv": _write_csv, "parquet": _write_parquet}
FORMATS = [*_WRITERS, *OWN_FORMATS]
