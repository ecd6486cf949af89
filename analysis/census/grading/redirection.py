"""Observatory's test of the way from http://HOST/ to HTTPS, on the evidence of `--check-http`."""

from trawl.analysis.census import listed, trust
from trawl.analysis.census.grading.scores import NOT_CHECKED
from trawl.core.store.connections import Document

_NO_HTTP = frozenset({"refused", "timeout", "reset", "not_http"})  # other failures say nothing of port 80


def _host(url: str) -> str:
    return listed.origin_of(url.lower()).host


def redirection(record: Document) -> str:
    if not (http := record.get("http")):
        return NOT_CHECKED
    chain, status = http.get("chain") or [], http.get("status")
    if len(chain) < 2:
        if not status:
            return "redirection-not-needed-no-http" if http.get("outcome") in _NO_HTTP else NOT_CHECKED
        # A redirect to HTTPS that the guard or an opt-out kept us from following: where it leads is not known.
        return NOT_CHECKED if http.get("to_https") else "redirection-missing"
    if not chain[-1].startswith("https:"):
        return "redirection-not-to-https"
    untrusted = {origin.host for origin, each in listed.responses(record) if trust.is_trusted(each.get("tls")) is False}
    if any(url.startswith("https:") and _host(url) in untrusted for url in chain):
        return "redirection-invalid-cert"
    if not chain[1].startswith("https:"):
        return "redirection-not-to-https-on-initial-redirection"
    return "redirection-to-https" if _host(chain[0]) == _host(chain[1]) else "redirection-off-host-from-http"
