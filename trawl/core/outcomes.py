"""The closed vocabulary in which every input ends."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any


class Outcome(StrEnum):
    """Ordered from the least informative to the most."""

    FAILED = "failed"  # its batch gave up: Trawl's fault, not the site's
    DNS_ERROR = "dns_error"  # the name's servers failed or never answered
    DNS_NOT_FOUND = "dns_not_found"  # no such name, or no address
    BLOCKED = "blocked"  # the address guard or an exclusion forbade it
    UNREACHABLE = "unreachable"  # no route to the address
    TIMEOUT = "timeout"
    REFUSED = "refused"
    RESET = "reset"  # closed before a whole head arrived
    TLS_ERROR = "tls_error"  # no handshake, even with old protocols and any certificate
    NOT_HTTP = "not_http"
    TOO_LARGE = "too_large"
    OK = "ok"  # a final response head arrived, whatever its status


TRANSIENT = frozenset({Outcome.TIMEOUT, Outcome.RESET, Outcome.DNS_ERROR})
_ORDER = {outcome.value: place for place, outcome in enumerate(Outcome)}


def may_replace(new: Mapping[str, Any], old: Mapping[str, Any]) -> bool:
    """Whether a later result of an input takes the place of an earlier one. A worse never replaces a better."""
    return _merit(new) >= _merit(old)


def _merit(record: Mapping[str, Any]) -> tuple[int, bool, bool]:
    status = record.get("status") or 0
    turned_away = bool(record.get("challenged")) or status == 429 or 500 <= status < 600
    return _ORDER[record["outcome"]], not turned_away, not record.get("error")
