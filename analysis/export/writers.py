"""Writes records, and the rows of an analysis, in each general format."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any, BinaryIO

from trawl.analysis import masking
from trawl.analysis.base import Column
from trawl.core.records import Schema
from trawl.core.records.provenance import CSV_MARK, JSON_KEY
from trawl.core.store.connections import Document
from trawl.core.text import printable, spreadsheet_cell, timestamp, to_json

ROWS_FOR_FIELDS = 1000  # the rows of an analysis that decide the columns of its CSV; later ones stream


def write_rows(columns: Sequence[Column], rows: Iterable[Document], stream: BinaryIO) -> int:
    """Write rows as CSV, masked, and return their number. The columns come first, and then any other field."""
    rows = iter(rows)
    first = list(islice(rows, ROWS_FOR_FIELDS))
    names = [*(column.key for column in columns), *(name for row in first for name in row)]
    return _write_csv(dict.fromkeys(names), map(masking.masked, chain(first, rows)), stream, None)


def _write_json_lines(_fields: Schema, records: Iterable[Document], stream: BinaryIO, noted: Document | None) -> int:
    if noted:
        stream.write(f"{to_json({JSON_KEY: noted})}\n".encode())
    written = 0
    for record in records:
        stream.write(f"{to_json(record)}\n".encode())
        written += 1
    return written


def _write_csv(fields: Schema, records: Iterable[Document], stream: BinaryIO, noted: Document | None) -> int:
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    try:
        writer = csv.writer(text)
        if noted:
            writer.writerow([CSV_MARK, to_json(noted)])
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


def _write_parquet(fields: Schema, records: Iterable[Document], stream: BinaryIO, noted: Document | None) -> int:
    from trawl.analysis.export import parquet

    return parquet.write(fields, records, stream, noted)


WRITERS = {"jsonl": _write_json_lines, "csv": _write_csv, "parquet": _write_parquet}
