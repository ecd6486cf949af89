"""Changes in how a site is reached: its scheme, and where it redirects."""

import re

from trawl.analysis import noise
from trawl.analysis.census import listed
from trawl.analysis.census.grading.inputs import is_https
from trawl.analysis.changes import NEUTRAL, Change, direction_of
from trawl.analysis.masking import MASK
from trawl.core.store.connections import Document

_ORIGIN = re.compile(r"^https?://([^/]*?)(?::\d+)?(?=/|$)")


def host_of(record: Document) -> str:
    """The host that gave the last answer, without `www.`."""
    found = _ORIGIN.match(noise.steady_url(record.get("url") or ""))
    return found[1].removeprefix("www.") if found else ""


def scheme_change(before: Document, after: Document) -> Change | None:
    """Of the last answers from within the listed host's domain."""
    old, new = listed.until_it_leaves(before), listed.until_it_leaves(after)
    if not (old.get("url") and new.get("url")) or is_https(old) == is_https(new):
        return None
    schemes = ("http", "https") if is_https(new) else ("https", "http")
    return Change("scheme", direction_of(is_https(old), is_https(new)), *schemes)


def redirect_change(before: Document, after: Document) -> Change | None:
    """Another scheme, with its port, is told as that."""
    old, new = listed.destination(before), listed.destination(after)
    if not (old and new) or MASK in old + new:
        return None
    steady = [noise.steady_url(url) for url in (old, new)]
    if scheme_change(before, after):
        steady = [_ORIGIN.sub(r"\1", url) for url in steady]
    if steady[0] == steady[1] or noise.is_same("location", [old], [new]):
        return None
    leaves = listed.is_offsite(after) and not listed.is_offsite(before)
    return Change("redirect", NEUTRAL, old, new, detail="it now leaves its domain" if leaves else None)
