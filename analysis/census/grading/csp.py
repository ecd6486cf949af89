"""Sums up a site's content security policies: Observatory's result, protection against framing, and the findings."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from trawl.analysis.census.grading.csp_findings import Finding, findings_of
from trawl.analysis.census.grading.csp_parser import RESTRICTING, Policy, parse
from trawl.analysis.memo import memoized

_NONCE = re.compile(r"'nonce-[A-Za-z0-9+/_-]{8,}={0,2}'")
_UNSAFE = frozenset({"unsafe-inline", "scripts-unrestricted", "scripts-from-anywhere", "objects-unrestricted"})


class Csp(NamedTuple):
    restricts: bool  # browsers know some directive of it that forbids something
    forbids_framing: bool | None  # None without frame-ancestors, which leaves the matter to X-Frame-Options
    limits_framing: bool  # if only to pages on HTTPS, which is enough for Observatory
    result_over_https: str
    result_over_http: str
    findings: tuple[Finding, ...]


def csp_of(lines: Sequence[str], metas: Sequence[str] = ()) -> Csp:
    """From the lines of the header, and the contents of meta elements."""
    text = ",".join(lines)
    if metas:
        text += "\n" + ",".join(metas)
    if "'nonce-" in text:  # a nonce differs in each response, and would defeat the cache
        text = _NONCE.sub("'nonce-whatever'", text)
    return _judged(text)


def _judge(text: str) -> Csp:
    header, _, meta = text.partition("\n")
    policies = (parse(header) if header or not meta else []) + (parse(meta, in_meta=True) if meta else [])
    findings = findings_of(policies)
    directives = {name for policy in policies for name in policy.sources}
    codes = {finding.code for finding in findings}
    # Observatory does not count data: against object-src.
    if any(each.code == "objects-from-anywhere" and each.sources != ("data:",) for each in findings):
        codes.add("objects-unrestricted")
    if directives:
        results = _result(policies, codes), _result(policies, codes - {"http-source", "http-media"})
    else:
        only_misplaced = not header and "ignored-in-meta" in codes
        results = ("csp-not-implemented" if only_misplaced else "csp-header-invalid",) * 2
    framing = "framing-unrestricted" not in codes if "frame-ancestors" in directives else None
    parents = [source for each in findings if each.code == "framing-unrestricted" for source in each.sources]
    limits = framing is not None and all(source.startswith("https:") for source in parents)
    return Csp(not directives.isdisjoint(RESTRICTING), framing, limits, results[0], results[1], findings)


def _result(policies: Sequence[Policy], codes: set[str]) -> str:
    if not codes.isdisjoint(_UNSAFE):
        return "csp-implemented-with-unsafe-inline"
    if "http-source" in codes:
        return "csp-implemented-with-insecure-scheme"
    if "unsafe-eval" in codes:
        return "csp-implemented-with-unsafe-eval"
    if "http-media" in codes:
        return "csp-implemented-with-insecure-scheme-in-passive-content-only"
    if "repeated-directive" in codes:
        return "csp-implemented-but-duplicate-directives"
    if "unsafe-styles" in codes:
        return "csp-implemented-with-unsafe-inline-in-style-src-only"
    if any(policy.sources.get("default-src") in (frozenset({"'none'"}), frozenset()) for policy in policies):
        return "csp-implemented-with-no-unsafe-default-src-none"
    return "csp-implemented-with-no-unsafe"


_judged = memoized(_judge, 16_000_000)
