"""The terms that ask which site a census's record is of, and how it was reached."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import replace

from analysis.base import Query
from analysis.query import common
from analysis.query.parser import Value
from analysis.query.terms import Term, any_of
from analysis.query.values import compared, text_in
from core.net.names import to_domain
from core.store.connections import Document


def _at_or_below(name: str) -> Document:
    return {"domain": {"$regex": f"(?:^|\\.){re.escape(name)}\\z"}}


def _domain(value: Value, _query: Query) -> Document:
    is_exact = value.plain.startswith("=")
    if not (domain := to_domain(value.text[is_exact:])):
        advice = "Use tld: for an ending, or a bare word for a part of a name"
        raise ValueError(f"'{value.text}' is not a domain, such as example.com. {advice}")
    return {"domain": domain} if is_exact else _at_or_below(domain)


def _tld(value: Value, _query: Query) -> Document:
    ending = value.text.removeprefix("*").removeprefix(".")
    if not re.fullmatch(r"[^\s/:?#\\]+", ending) or not (domain := to_domain(f"a.{ending}")):
        raise ValueError(f"'{value.text}' is not the ending of a domain, such as fr or co.uk")
    return _at_or_below(domain.removeprefix("a."))


def _target(value: Value, _query: Query) -> Document:
    return any_of([{"target": text_in(value)}, {"target": None, "domain": text_in(value)}])


def _ip(value: Value, _query: Query) -> Document:
    if re.fullmatch(r"(?:\d{1,3}\.){1,3}\*|(?:[0-9a-f]{1,4}:){1,7}\*", value.text, re.ASCII | re.IGNORECASE):
        return {"ip": {"$regex": f"^{re.escape(value.text[:-1].lower())}"}}
    try:
        return {"ip": str(ipaddress.ip_address(value.text.strip("[]")))}
    except ValueError:
        raise ValueError(f"'{value.text}' is not an address, such as 192.0.2.7, 192.0.2.* or 2001:db8::1") from None


def _redirects(value: Value, _query: Query) -> Document:
    hops = {"$size": {"$ifNull": ["$hops", []]}}
    tests = [{operator: [hops, number]} for operator, number in compared(value.text).items()]
    return {"outcome": "ok", "$expr": {"$and": tests}}


def _without_pages(_values: Sequence[Value], query: Query) -> str | None:
    return None if query.run.options.get("page") else "Titles are not recorded without the census's --page"


TERMS = [
    Term("domain", "domain:example.com", "A domain and all below it. domain:=NAME is that domain alone.", _domain),
    Term("tld", "tld:fr", "The ending of the domain, such as fr or co.uk.", _tld),
    common.number_term("rank", "rank", "rank:<=1000", "The rank in the list: 7, <=1000 or 100..200."),
    Term("target", "target::8443", "Text in what was asked for, with its port and path.", _target),
    replace(common.TITLE, help=f"{common.TITLE.help} It needs --page.", caveat=_without_pages),
    Term(
        "ip",
        "ip:192.0.2.*",
        "The address of the last response, or its beginning and *.",
        _ip,
        evidence=lambda _value, result, _query: filter(None, [result.get("ip")]),
    ),
    Term(
        "cname",
        "cname:cloudfront.net",
        "Text in a name that the last host is an alias for.",
        lambda value, _: {"cname": text_in(value)},
        unrecorded={"outcome": "ok", "cname": None},
        evidence=lambda _value, result, _query: result.get("cname") or (),
    ),
    Term("redirects", "redirects:>2", "The number of redirects before the last response.", _redirects),
    common.choice_term(
        "is",
        "is:challenged",
        "challenged, for a bot wall; https or http, for the scheme of the last response.",
        {"challenged": {"challenged": True}, **{each: {"url": {"$regex": f"^{each}:"}} for each in ("https", "http")}},
    ),
]
