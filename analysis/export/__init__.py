"""Writes a run's records in each format.

A kind's `records` module has `FIELDS`, its schema from trawl.core.jobs, and `records(store, run)`, which streams them.
If it also has `HTML_FIELDS`, `--html` adds those, and calls `records(store, run, html=True)`.
It may have `count(store, run)`, which saves a pass over the records.
A kind's `details` module has the `FIELDS` that `--details` adds, and `added(records, fingerprints, public)`.
"""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice
from types import ModuleType
from typing import TYPE_CHECKING, Any, BinaryIO

from trawl.analysis import masking
from trawl.analysis.base import Column
from trawl.analysis.export import provenance, stored_records
from trawl.analysis.registry import OWN_FORMATS, module_of
from trawl.analysis.slices import Slice
from trawl.core.errors import InputError, StateError
from trawl.core.jobs import Fields
from trawl.core.jobs.provenance import CSV_MARK, JSON_KEY
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run
from trawl.core.text import printable, spreadsheet_cell, timestamp, to_json

if TYPE_CHECKING:
    from trawl.analysis.census.fingerprinting.fingerprints import Fingerprints

ROWS_FOR_FIELDS = 1000  # the rows of an analysis that decide the columns of its CSV; later ones stream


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
    with_provenance: bool = False,
) -> int:
    """Write a run's records to the stream, and return their number. Parquet has its provenance unasked."""
    deriving = _deriving(run) if details else None
    if format_name in OWN_FORMATS:
        kind, module = OWN_FORMATS[format_name], module_of(run.kind, format_name)
        if module is None:
            raise InputError(f"only a {kind} run can be written as {format_name}, and {run.name} is a {run.kind} run")
        if html or with_provenance:
            raise InputError(f"{format_name} has no place for {'--html' if html else '--provenance'}")
        written: int = module.write(store, run, stream, masking.mask if public else str)
        return written
    fields, records = read(store, run, html)
    if deriving:
        fields, records = fields | deriving.FIELDS, deriving.added(records, fingerprints, public)
    elif public:
        records = map(masking.public, records)
    if absent := run.imported and run.imported["absent"]:  # it gives back what it was given
        fields = _without(fields, absent)
        records = ({name: each for name, each in record.items() if name not in absent} for record in records)
    noted = None
    if with_provenance or (format_name == "parquet" and provenance.is_recorded(run)):
        where = run.where if isinstance(run, Slice) else None
        noted = provenance.describe(store, run, _count(store, run), public=public, where=where)
        records = _exactly(noted["records"], records)
    return _WRITERS[format_name](fields, records, stream, noted)


def read(store: Store, run: Run, html: bool = False) -> tuple[Fields, Iterable[Document]]:
    """The schema of a run's records, and the records."""
    module = module_of(run.kind, "records")
    if module is None:
        return stored_records.fields(store, run), stored_records.records(store, run)
    if html and hasattr(module, "HTML_FIELDS"):
        return module.FIELDS | module.HTML_FIELDS, module.records(store, run, html=True)
    if html and "html" not in module.FIELDS:
        raise InputError(f"a {run.kind} run stores no HTML, so --html does not apply")
    return module.FIELDS, module.records(store, run)


def write_rows(columns: Sequence[Column], rows: Iterable[Document], stream: BinaryIO) -> int:
    """Write rows as CSV, masked, and return their number. The columns come first, and then any other field."""
    rows = iter(rows)
    first = list(islice(rows, ROWS_FOR_FIELDS))
    names = [*(column.key for column in columns), *(name for row in first for name in row)]
    return _write_csv(dict.fromkeys(names), map(masking.masked, chain(first, rows)), stream, None)


def with_details(run: Run, records: Iterable[Document]) -> Iterator[Document]:
    added: Iterator[Document] = _deriving(run).added(records, None, False)
    return added


def _deriving(run: Run) -> ModuleType:
    if module := module_of(run.kind, "details"):
        return module
    raise InputError(f"a {run.kind} run has no grades or technologies, so --details does not apply")


def _without(kind: Any, paths: list[str], prefix: str = "") -> Any:
    """A schema less the fields with these paths, such as `tls.version`."""
    if isinstance(kind, dict):
        kept = ((name, each) for name, each in kind.items() if prefix + name not in paths)
        return {name: _without(each, paths, f"{prefix}{name}.") for name, each in kept}
    return [_without(kind[0], paths, prefix)] if isinstance(kind, list) else kind


def _count(store: Store, run: Run) -> int:
    if isinstance(run, Slice):
        return run.size
    count = getattr(module_of(run.kind, "records"), "count", None)
    return int(count(store, run)) if count else sum(1 for _ in read(store, run, html=False)[1])


def _exactly(count: int, records: Iterable[Document]) -> Iterator[Document]:
    """The provenance comes first and states their number, while the run may still be growing."""
    for record in islice(records, count):
        count -= 1
        yield record
    if count:
        raise StateError("the run changed while it was being exported; export it again")


def _write_json_lines(_fields: Fields, records: Iterable[Document], stream: BinaryIO, noted: Document | None) -> int:
    if noted:
        stream.write(f"{to_json({JSON_KEY: noted})}\n".encode())
    written = 0
    for record in records:
        stream.write(f"{to_json(record)}\n".encode())
        written += 1
    return written


def _write_csv(fields: Fields, records: Iterable[Document], stream: BinaryIO, noted: Document | None) -> int:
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


def _write_parquet(fields: Fields, records: Iterable[Document], stream: BinaryIO, noted: Document | None) -> int:
    from trawl.analysis.export import parquet

    return parquet.write(fields, records, stream, noted)


_WRITERS = {"jsonl": _write_json_lines, "csv": _write_csv, "parquet": _write_parquet}
FORMATS = [*_WRITERS, *OWN_FORMATS]
