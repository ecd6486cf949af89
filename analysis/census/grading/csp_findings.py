"""Finds what a site's content security policies let through, and the slips in how they are written."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from trawl.analysis import lexicon
from trawl.analysis.census.grading.csp_parser import DIRECTIVES, RESTRICTING, Policy
from trawl.analysis.memo import memoized
from trawl.core.records.census import CspFindingDetails

SEVERITIES = ("high", "medium", "low")
MAX_SOURCES = 5  # named in one finding
MAX_QUOTED = 80  # characters of a source or a directive
MAX_SLIPS = 20

_RULES = lexicon.table("csp")
FINDINGS: dict[str, dict[str, str]] = _RULES["findings"]
_ORDER = {code: (SEVERITIES.index(kind["severity"]), place) for place, (code, kind) in enumerate(FINDINGS.items())}
ANY_HOST = frozenset(_RULES["any_host"])
_ANY_CONTENT = ANY_HOST | {"data:"}
_BARE_KEYWORDS = frozenset(_RULES["keywords"])
_SHORT_NONCE = re.compile(r"'nonce-[a-z0-9+/_-]{1,7}={0,2}'").search
_HOST_SOURCE = re.compile(r"(?:https?://)?([a-z0-9*.-]+)(?::(?:443|\*))?(/.*)?").fullmatch


class Finding(NamedTuple):
    code: str  # a key of `findings` in csp.toml
    directive: str
    sources: tuple[str, ...] = ()  # remote text, like an unknown directive

    @property
    def severity(self) -> str:
        return FINDINGS[self.code]["severity"]

    def details(self) -> CspFindingDetails:
        kind = FINDINGS[self.code]
        return {
            "severity": kind["severity"],
            "code": self.code,
            "directive": self.directive,
            "sources": list(self.sources),
            "explanation": kind["explanation"],
            "fix": kind["fix"],
        }


def _finding(code: str, directive: str, sources: frozenset[str] | Sequence[str]) -> Finding | None:
    if not sources:
        return None
    return Finding(code, directive, tuple(each[:MAX_QUOTED] for each in sorted(sources)[:MAX_SOURCES]))


Check = Callable[[Policy], Finding | None]


def _allows(load: str, risky: frozenset[str], code: str, if_missing: Finding) -> Check:
    def check(policy: Policy) -> Finding | None:
        if not (governing := policy.in_force(load)):
            return if_missing
        return _finding(code, governing[0], governing[1] & risky)

    return check


def _serves_anyones_code(source: str) -> bool:
    """Whether a source takes in a place that has JSONP endpoints, script gadgets or anybody's uploads."""
    if not (found := _HOST_SOURCE(source)):
        return False
    return any(known.startswith(found[2] or "/") for known in _BYPASS_PATHS.get(found[1], ()))


def _paths_by_host(places: list[str]) -> dict[str, list[str]]:
    """Each place's path, under its host and under every wildcard that takes that host in."""
    paths = defaultdict(list)
    for host, _, path in (place.partition("/") for place in places):
        labels = host.split(".")
        for name in (host, *(".".join(["*", *labels[start:]]) for start in range(1, len(labels)))):
            paths[name].append(f"/{path}")
    return paths


_BYPASS_PATHS = _paths_by_host(_RULES["bypasses"])
_is_bypass = memoized(_serves_anyones_code, 4_000_000)
_NO_SCRIPT_SRC = Finding("scripts-unrestricted", "script-src")
_INLINE = frozenset({"'unsafe-inline'"})
_inline_elements = _allows("script-src-elem", _INLINE, "unsafe-inline", _NO_SCRIPT_SRC)
_inline_handlers = _allows("script-src-attr", _INLINE, "unsafe-inline", _NO_SCRIPT_SRC)
_any_script = _allows("script-src-elem", _ANY_CONTENT, "scripts-from-anywhere", _NO_SCRIPT_SRC)
_eval = _allows("script-src", frozenset({"'unsafe-eval'"}), "unsafe-eval", _NO_SCRIPT_SRC)
_any_object = _allows(
    "object-src", _ANY_CONTENT, "objects-from-anywhere", Finding("objects-unrestricted", "object-src")
)
_NO_STYLE_SRC = Finding("unsafe-styles", "style-src")
_any_style = _allows("style-src-elem", _ANY_CONTENT | _INLINE, "unsafe-styles", _NO_STYLE_SRC)
_inline_styles = _allows("style-src-attr", _INLINE, "unsafe-styles", _NO_STYLE_SRC)
_any_form = _allows("form-action", ANY_HOST, "forms-unrestricted", Finding("forms-unrestricted", "form-action"))
_any_parent = _allows(
    "frame-ancestors", ANY_HOST, "framing-unrestricted", Finding("framing-unrestricted", "frame-ancestors")
)


def _bypass(policy: Policy) -> Finding | None:
    directive, sources = policy.in_force("script-src-elem") or ("", frozenset())
    return _finding("allowlist-bypass", directive, list(filter(_is_bypass, sources))) or _any_script(policy)


def _base(policy: Policy) -> Finding | None:
    """An injected <base> sends a script with a relative URL elsewhere, and its nonce goes along."""
    if "base-uri" in policy.sources and policy.sources["base-uri"].isdisjoint(_ANY_CONTENT):
        return None
    directive, sources = policy.in_force("script-src-elem") or ("", frozenset())
    trusts_elements = directive and (
        "'nonce-" in policy.written[directive]
        or ("'strict-dynamic'" in sources and policy.has_nonce_or_hash(directive))
    )
    return Finding("base-uri-hijack" if trusts_elements else "base-uri-unrestricted", "base-uri")


def _plain_http(policy: Policy, load: str) -> Finding | None:
    directive, sources = policy.in_force(load) or (load, frozenset())
    code = "http-media" if load in ("img-src", "media-src") else "http-source"
    # Only the scheme and host are quoted: the path of a reporting address can hold a key.
    plain = {"/".join(each.split("/")[:3]) for each in sources if each.startswith(("http:", "ftp:"))}
    return _finding(code, directive, list(plain))


def _insecure_sources(policies: Sequence[Policy]) -> Iterator[Finding]:
    loads = {name for each in policies for name, text in each.written.items() if "http:" in text or "ftp:" in text}
    for load in sorted(loads):
        found = [_plain_http(policy, load) for policy in policies]
        governing = (policy.in_force(load) for policy, finding in zip(policies, found, strict=True) if not finding)
        if all(each is None or "*" in each[1] for each in governing):
            yield from filter(None, found)


def _slips(policy: Policy) -> Iterator[Finding | None]:
    for name, sources in policy.sources.items():
        if name in RESTRICTING:
            if not sources.isdisjoint(DIRECTIVES):
                yield _finding("missing-semicolon", name, sources & DIRECTIVES)
            if not sources.isdisjoint(_BARE_KEYWORDS):
                yield _finding("unquoted-keyword", name, sources & _BARE_KEYWORDS)
            if _SHORT_NONCE(policy.written[name]):
                yield Finding("short-nonce", name)
            if "'strict-dynamic'" in sources and not policy.has_nonce_or_hash(name):
                yield Finding("strict-dynamic-alone", name)
    yield from (Finding("repeated-directive", name) for name in policy.repeated[:MAX_SLIPS])
    yield from (Finding("ignored-in-meta", name) for name in policy.misplaced[:MAX_SLIPS])
    yield from (Finding("unknown-directive", name[:MAX_QUOTED]) for name in policy.unknown[:MAX_SLIPS])


_CHECKS = (
    _inline_elements,
    _inline_handlers,
    _any_script,
    _bypass,
    _any_object,
    _base,
    _eval,
    _any_style,
    _inline_styles,
    _any_form,
    _any_parent,
)


def findings_of(policies: Sequence[Policy]) -> tuple[Finding, ...]:
    """The gravest first. A load must pass every policy, so a gap counts only if all of them have it."""
    findings = list(_insecure_sources(policies))
    for check in _CHECKS:
        gaps = [gap for policy in policies if (gap := check(policy))]
        if len(gaps) == len(policies):
            # A policy that is silent on the matter says less about it than one that names a source.
            clearest = min(gaps, key=lambda gap: (not gap.sources, _ORDER[gap.code]))
            if not any((each.code, each.directive) == (clearest.code, clearest.directive) for each in findings):
                findings.append(clearest)
    findings += [slip for policy in policies for slip in _slips(policy) if slip][:MAX_SLIPS]
    return tuple(sorted(dict.fromkeys(findings), key=lambda finding: _ORDER[finding.code]))
