"""Changes in how a site is reached: its scheme, where it redirects, its certificate and its protocol."""

import re
from collections.abc import Iterator
from datetime import timedelta

from analysis import noise
from analysis.census.changes.heads import head_of
from analysis.census.grading.inputs import is_https
from analysis.changes import BETTER, NEUTRAL, WORSE, Change, direction_of
from analysis.masking import MASK
from core.net import urls
from core.store.connections import Document

EXPIRES_SOON = timedelta(days=14)
_ORIGIN = re.compile(r"^https?://([^/]*?)(?::\d+)?(?=/|$)")


def expires_soon(record: Document) -> bool:
    """As of the record's own time, so that a comparison never changes."""
    not_after, fetched_at = (record.get("tls") or {}).get("not_after"), record.get("fetched_at")
    return bool(not_after and fetched_at and not_after - fetched_at <= EXPIRES_SOON)


def host_of(record: Document) -> str:
    """The host that gave the last answer, without `www.`."""
    found = _ORIGIN.match(noise.steady_url(record.get("url") or ""))
    return found[1].removeprefix("www.") if found else ""


def changes(before: Document, after: Document) -> Iterator[Change]:
    """Of two records that both have an answer."""
    was_secure, is_secure = is_https(before), is_https(after)
    if was_secure != is_secure:
        schemes = ("http", "https") if is_secure else ("https", "http")
        yield Change("scheme", direction_of(was_secure, is_secure), *schemes)
    old, new = before.get("tls"), after.get("tls")
    if old and new:
        if change := _certificate(before, after):
            yield change
        if change := _protocol(old, new):
            yield change
    elif new and is_secure and not was_secure and not new.get("verified"):
        yield Change("certificate", WORSE, None, _described(new), detail="it does not verify")
    was_bad, is_bad = _bad_hop(before), _bad_hop(after)
    if bool(was_bad) != bool(is_bad) and (is_bad or (new or {}).get("verified")):
        hop = is_bad or was_bad or {}
        was, now = (each["tls"].get("error") or "not verified" if each else "valid" for each in (was_bad, is_bad))
        yield Change("certificate", WORSE if is_bad else BETTER, was, now, hop.get("url"), "of a redirect on the way")


def redirect_change(before: Document, after: Document) -> Change | None:
    """Another scheme, with its port, is told as that."""
    old, new = _destination(before), _destination(after)
    if not (old and new) or MASK in old + new:
        return None
    steady = [noise.steady_url(url) for url in (old, new)]
    if is_https(before) != is_https(after):
        steady = [_ORIGIN.sub(r"\1", url) for url in steady]
    if steady[0] == steady[1] or noise.is_same("location", [old], [new]):
        return None
    return Change("redirect", NEUTRAL, old, new)


def _destination(record: Document) -> str | None:
    url, location = record.get("url"), head_of(record).get("location")
    if url and location and 300 <= (record.get("status") or 0) < 400:
        return urls.resolve(location[0], url) or location[0]
    return url


def _bad_hop(record: Document) -> Document | None:
    """The first redirect with a bad certificate, unless that is the certificate of the last answer."""
    fault = (record.get("tls") or {}).get("error")
    secured = (hop for hop in record.get("hops") or () if hop.get("tls"))
    return next((hop for hop in secured if not hop["tls"].get("verified") and not fault), None)


def _certificate(before: Document, after: Document) -> Change | None:
    old, new = before["tls"], after["tls"]

    def change(direction: str, detail: str) -> Change:
        return Change("certificate", direction, _described(old), _described(new), detail=detail)

    if bool(old.get("verified")) != bool(new.get("verified")):
        return change(BETTER, "it verifies now") if new.get("verified") else change(WORSE, "it no longer verifies")
    if not (old.get("not_after") and new.get("not_after")):
        return None
    if expires_soon(after) and not expires_soon(before):
        days = (new["not_after"] - after["fetched_at"]).days
        return change(WORSE, "it has expired" if days < 0 else f"it expires in {days} day{'s' * (days != 1)}")
    if old.get("sha256") == new.get("sha256") or host_of(before) != host_of(after):
        return None
    if _authority(old) != _authority(new):
        return change(NEUTRAL, "another issuer")
    # During a renewal, some of a site's servers still show the older one.
    return change(NEUTRAL, "renewed") if new["not_after"] >= old["not_after"] else None


def _authority(tls: Document) -> str | None:
    return tls.get("issuer_org") or tls.get("issuer")


def _described(tls: Document) -> str:
    parts = ["valid" if tls.get("verified") else tls.get("error") or "not verified"]
    parts += [f"from {_authority(tls)}"] if _authority(tls) else []
    parts += [f"until {tls['not_after']:%Y-%m-%d}"] if tls.get("not_after") else []
    return ", ".join(parts)


def _protocol(old: Document, new: Document) -> Change | None:
    """The names of the versions sort by their age."""
    known = bool(old.get("version") and new.get("version"))
    was, now = ((not each.get("legacy"), each["version"] if known else "") for each in (old, new))
    if was == now:
        return None
    texts = (f"{version or 'TLS'}{'' if modern else ', legacy'}" for modern, version in (was, now))
    return Change("tls", WORSE if now < was else BETTER, *texts)
