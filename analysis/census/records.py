"""A census result as users see it."""

from collections.abc import Iterator
from datetime import datetime

from core.store.connections import Document, Store
from core.store.runs import Run

_HEAD: Document = {"status": int, "reason": str, "headers": [[str]], "malformed": [str], "latin1": [str]}
_TLS = {"verified": bool, "error": str, "legacy": bool}
_FACTS: Document = dict.fromkeys(("version", "cipher", "issuer", "issuer_org", "subject"), str)
_FACTS |= {"names": [str], "not_before": datetime, "not_after": datetime, "key": str, "sha256": str}
FIELDS: Document = {
    "domain": str,
    "rank": int,
    "outcome": str,
    "url": str,
    "status": int,
    "reason": str,
    "headers": [[str]],
    "hops": [{"url": str, **_HEAD, "interim": [_HEAD], "ip": str, "tls": _TLS}],
    "ip": str,
    "tls": _TLS | _FACTS,
    "challenged": bool,
    "error": str,
    "attempts": int,
    "elapsed_ms": int,
    "fetched_at": datetime,
    "malformed": [str],
    "interim": [_HEAD],
    "latin1": [str],
    "cname": [str],
}
# What a field is when a stored result leaves it out.
_DEFAULTS: Document = {
    name: [] if isinstance(kind, list) else False if kind is bool else None for name, kind in FIELDS.items()
} | {"cname": None}  # not recorded


def complete(result: Document) -> Document:
    return {name: result.get(name, default) for name, default in _DEFAULTS.items()}


def records(store: Store, run: Run) -> Iterator[Document]:
    """In the order of the list."""
    return map(complete, run.collection(store).find({}, {"names": False}, batch_size=2000).sort("_id"))
