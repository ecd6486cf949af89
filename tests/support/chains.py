"""Census records of the listed host sso.corp.test, made from their responses."""

from datetime import UTC, datetime, timedelta

from tests.analyses.seeding import site

NOW = datetime.now(UTC).replace(microsecond=0)
HOST = "sso.corp.test"
OWN, WWW, IDP = f"https://{HOST}/", f"https://www.{HOST}/", "https://login.idp.test/"
HSTS = "Strict-Transport-Security: max-age=31536000"
VERDICT_ONLY = {"verified": True}  # as earlier releases kept a redirect's
BAD = {"verified": False, "error": "self-signed certificate"}
UNCHAINED = {"verified": False, "error": "the chain is incomplete"}
INCOMPLETE = UNCHAINED | {"incomplete": True}


def certificate(days=60, life=90, issuer="Otter", **facts):
    end = NOW + timedelta(days)
    dates = {"not_before": end - timedelta(life), "not_after": end}
    return {"verified": True, "version": "TLSv1.3", "cipher": "AES", "issuer_org": issuer, **dates} | facts


def response(url, *lines, **fields):
    tls = certificate() if url.startswith("https:") else None
    return site(*lines, **{"url": url, "tls": tls, "cname": [], "ip": "192.0.2.1"} | fields)


def chain(*responses, night=0, **fields):
    *hops, last = responses
    record = last | {"domain": HOST, "fetched_at": NOW + timedelta(night)} | fields
    for hop, following in zip(hops, responses[1:], strict=True):
        redirect = {"status": 302, "headers": [*hop["headers"], ["Location", following["url"]]]}
        kept = {name: hop[name] for name in ("url", "tls", "cname", "ip")}
        record.setdefault("hops", []).append(kept | redirect)
    return record


def unanswered(outcome, cname, **fields):
    return chain({"outcome": outcome, "error": "why", "cname": cname}, **fields)
