"""Observatory's test of subresource integrity, on the scripts that `--page` found."""

import re

from trawl.analysis.census.grading.inputs import Head
from trawl.analysis.census.grading.scores import NOT_CHECKED
from trawl.analysis.memo import memoized
from trawl.core.store.connections import Document
from trawl.values.names import registrable_domain

_HTML = ("", "text/html", "application/xhtml+xml")
_HASH = re.compile(r"(?:^|\s)sha(?:256|384|512)-[A-Za-z0-9+/_-]", re.IGNORECASE).search
_ORIGIN = re.compile(r"\s*(https?:)?[/\\]{2,}(?:[^/\\?#]*@)?(\[[^\]]*\]|[^/\\:?#]+)", re.IGNORECASE).match
# For a script from another site: by whether it has a hash and whether it comes over HTTPS. The worst comes first.
_EXTERNAL = {
    (False, False): "sri-not-implemented-and-external-scripts-not-loaded-securely",
    (True, False): "sri-implemented-but-external-scripts-not-loaded-securely",
    (False, True): "sri-not-implemented-but-external-scripts-loaded-securely",
    (True, True): "sri-implemented-and-external-scripts-loaded-securely",
}
_site_of = memoized(registrable_domain)


def subresource_integrity(record: Document, head: Head) -> str:
    page = record.get("page")
    if page is None:
        return NOT_CHECKED
    if head.get("content-type", [""])[-1].partition(";")[0].strip().lower() not in _HTML:
        return "sri-not-implemented-response-not-html"
    scripts = [script for script in page.get("scripts") or () if script.get("src")]
    if not scripts:
        return NOT_CHECKED if page.get("error") else "sri-not-implemented-but-no-scripts-loaded"
    if not (own := _ORIGIN(record.get("url") or "")):
        return NOT_CHECKED
    external, own_with_hash = set(), False
    for script in scripts:
        origin = _ORIGIN(script["src"]) or own
        hashed, secure = bool(_HASH(script.get("integrity") or "")), (origin[1] or own[1]).lower() == "https:"
        if origin[2] != own[2] and _site_of(origin[2].lower()) != _site_of(own[2].lower()):
            external.add((hashed, secure))
        elif hashed and secure:
            own_with_hash = True
    if own_with_hash and external <= {(True, True)}:
        return "sri-implemented-and-all-scripts-loaded-securely"
    worst = (result for case, result in _EXTERNAL.items() if case in external)
    return next(worst, "sri-not-implemented-but-all-scripts-loaded-from-secure-origin")
