"""The records of a census, as they are exported."""

from collections.abc import Iterator

from trawl.analysis import masking
from trawl.analysis.slices import in_order
from trawl.core.jobs.census import FIELDS
from trawl.core.net.challenges import is_challenge
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run

# What a field is when a stored result leaves it out.
_DEFAULTS: Document = {
    name: [] if isinstance(kind, list) else False if kind is bool else None for name, kind in FIELDS.items()
} | {"cname": None}  # not recorded


def complete(result: Document) -> Document:
    record = {name: result.get(name, _DEFAULTS.get(name)) for name in FIELDS}
    record["target"] = record["target"] or record["domain"]
    return record


def as_stored(record: Document) -> Document:
    """The inverse of `complete`: a record as a crawl would have stored it."""
    result = {name: value for name, value in record.items() if value is not None and value != _DEFAULTS[name]}
    if result.get("target") == result["domain"]:
        del result["target"]
    if result["outcome"] == "ok":
        names = list(dict.fromkeys([name.lower() for name, _ in record["headers"]]))
        if record.get("challenged") is None and is_challenge(record["status"], record["headers"]):
            result["challenged"] = True
        result = {"headers": [], "ip": None, "tls": None} | result | {"names": names}
    return result


def masked(store: Store, run: Run) -> Iterator[Document]:
    """The stored results, masked as `export --public` masks the records."""
    results = run.collection(store).find().sort("_id")
    return ({"_id": each["_id"]} | as_stored(masking.public(complete(each))) for each in results)


def count(store: Store, run: Run) -> int:
    return run.collection(store).count_documents({}, hint="_id_")


def records(store: Store, run: Run) -> Iterator[Document]:
    """Stream the records in the order of the list."""
    return map(complete, in_order(store, run, {"names": False}))
