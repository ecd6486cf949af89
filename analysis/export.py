"""Writes a run's records in each format."""

import csv
import io
from collections.abc import Iterable
from datetime import datetime
from importlib import import_module
from typing import Any, BinaryIO

from core.store.connections import Document, Store
from core.store.runs import Run
from core.text import printable, spreadsheet_cell, timestamp, to_json

# By kind, a module with FIELDS and records(store, run).
RECORDS = {
    "census": "analysis.census_records",
    "spider": "analysis.spider_records",
}


def export(store: Store, run: Run, format_name: str, stream: BinaryIO) -> int:
    """Returns the number of records."""
    module = import_module(RECORDS[run.kind])
    return WRITERS[format_name](list(module.FIELDS), module.records(store, run), stream)


def _write_json_lines(_fields: list[str], records: Iterable[Document], stream: BinaryIO) -> int:
    written = 0
    for record in records:
        stream.write(f"{to_json(record)}\n".encode())
        written += 1
    return written


def _write_csv(fields: list[str], records: Iterable[Document], stream: BinaryIO) -> int:
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    try:
        writer = csv.writer(text)
        writer.writerow(fields)
        written = 0
        for record in records:
            writer.writerow([_cell(record[name]) for name in fields])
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


WRITERS = {"jsonl": _write_json_lines, "csv": _write_csv}
